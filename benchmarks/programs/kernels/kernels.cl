// Hand-written kernels for the six problems, in each of the styles that suits some driver.
#define IN(T) global const T *restrict
#define OUT(T) global T *restrict
#define ID get_global_id(0)
#define BLOCK(n) size_t each = n / get_global_size(0), first = ID * each, end = first + each

kernel void launch_items(global int *bins, int n) { bins[ID]++; }

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void triad_items(OUT(double) a, IN(double) b, IN(double) c, int n) { a[ID] = b[ID] + 3 * c[ID]; }
kernel void triad_blocks(OUT(double4) a, IN(double4) b, IN(double4) c, int n) {
  BLOCK(n / 4);
  for (size_t i = first; i < end; i++) a[i] = b[i] + 3 * c[i];
}

// The host adds the partial sums.
kernel void dot_scalar(OUT(double) sums, IN(double) b, IN(double) c, int n) {
  BLOCK(n);
  double sum = 0;
  for (size_t i = first; i < end; i++) sum += b[i] * c[i];
  sums[ID] = sum;
}
kernel void dot_vectors(OUT(double) sums, IN(double8) b, IN(double8) c, int n) {
  BLOCK(n / 8);
  double8 sum = 0;
  for (size_t i = first; i < end; i++) sum += b[i] * c[i];
  sums[ID] = dot(sum.lo + sum.hi, (double4)1);
}

// Sums `own` over each run of `width` work-items, into the first of them.
static double tree(local double *part, double own, int width) {
  *part = own;
  for (int apart = width / 2; apart > 0; apart /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) % width < apart) *part += part[apart];
  }
  return *part;
}
kernel void dot_tree(OUT(double) sums, IN(double) b, IN(double) c, int n) {
  local double parts[256];
  double sum = 0;
  for (size_t i = ID; i < n; i += get_global_size(0)) sum += b[i] * c[i];
  sum = tree(parts + get_local_id(0), sum, get_local_size(0));
  if (get_local_id(0) == 0) sums[get_group_id(0)] = sum;
}

#define SMOOTH(at) to[at] = (from[at - n] + from[at - 1] + from[at + 1] + from[at + n]) * 0.25
kernel void stencil_items(OUT(double) to, IN(double) from, int n) {
  size_t at = (get_global_id(1) + 1) * n + ID + 1;
  if (ID < n - 2) SMOOTH(at);
}
kernel void stencil_rows(OUT(double) to, IN(double) from, int n) {
  for (size_t at = (ID + 1) * n + 1; at < (ID + 2) * n - 1; at++) SMOOTH(at);
}

#define MATRIX OUT(double) y, IN(int) starts, IN(int) columns, IN(double) values, IN(double) x, int n
kernel void spmv_items(MATRIX) {
  double sum = 0;
  for (int at = starts[ID]; at < starts[ID + 1]; at++) sum += values[at] * x[columns[at]];
  y[ID] = sum;
}
kernel void spmv_pairs(MATRIX) {
  BLOCK(n);
  for (size_t row = first; row < end; row++) {
    long at = starts[row], stop = starts[row + 1];
    double even = 0, odd = 0;
    for (; at + 2 <= stop; at += 2) even += values[at] * x[columns[at]], odd += values[at + 1] * x[columns[at + 1]];
    y[row] = even + odd + (at < stop ? values[at] * x[columns[at]] : 0);
  }
}
kernel void spmv_vectors(MATRIX) {
  BLOCK(n);
  for (size_t row = first; row < end; row++) {
    long at = starts[row], stop = starts[row + 1];
    double4 sums = 0;
    for (; at + 4 <= stop; at += 4)
      sums += vload4(0, values + at) * (double4)(x[columns[at]], x[columns[at + 1]], x[columns[at + 2]], x[columns[at + 3]]);
    double sum = sums.x + sums.y + sums.z + sums.w;
    for (; at < stop; at++) sum += values[at] * x[columns[at]];
    y[row] = sum;
  }
}
kernel void spmv_warps(MATRIX) {
  local double parts[256];
  double sum = 0;
  for (int at = starts[ID / 32] + ID % 32; at < starts[ID / 32 + 1]; at += 32) sum += values[at] * x[columns[at]];
  sum = tree(parts + get_local_id(0), sum, 32);
  if (ID % 32 == 0) y[ID / 32] = sum;
}
#endif

// One atomic for each sample, as in the OpenMP source. Private bins would be another algorithm.
kernel void histogram_items(global int *bins, IN(int) samples, int n) { atomic_inc(bins + samples[ID]); }
kernel void histogram_blocks(global int *bins, IN(int) samples, int n) {
  BLOCK(n);
  for (size_t i = first; i < end; i++) atomic_inc(bins + samples[i]);
}

// A work-item takes as many bodies as `Real` has lanes.
#define NBODY(name, Real)                                                                          \
  kernel void name(OUT(Real) pulls, IN(float) bodies, int n) {                                     \
    size_t count = get_global_size(0);                                                             \
    global const Real *own = (global const Real *)bodies + ID;                                     \
    Real x = own[0], y = own[count], z = own[2 * count], sx = 0, sy = 0, sz = 0;                   \
    for (long j = 0; j < n; j++) {                                                                 \
      Real dx = bodies[j] - x, dy = bodies[n + j] - y, dz = bodies[2 * n + j] - z;                 \
      Real squared = dx * dx + dy * dy + dz * dz + 0.01f;                                          \
      Real pull = bodies[3 * n + j] / (squared * sqrt(squared));                                   \
      sx += dx * pull, sy += dy * pull, sz += dz * pull;                                           \
    }                                                                                              \
    pulls[ID] = sx, pulls[count + ID] = sy, pulls[2 * count + ID] = sz;                            \
  }
NBODY(nbody_items, float)
NBODY(nbody_vectors, float8)
NBODY(nbody_wide, float16)
