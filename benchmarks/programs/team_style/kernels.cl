// The same algorithms as openmp.c, line for line.
#define TILE 16
#define THREADS (TILE * TILE)

kernel void tiles(global const float *a, global const float *b, global float *c, int n) {
  local float left[TILE][TILE], right[TILE][TILE];
  int x = get_local_id(0) % TILE, y = get_local_id(0) / TILE, team = get_group_id(0);
  int row = team / (n / TILE) * TILE + y, column = team % (n / TILE) * TILE + x;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    left[y][x] = a[row * n + start + x], right[y][x] = b[(start + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}

kernel void tree(global const float *a, global const float *b, global float *c, int n) {
  local float sums[THREADS];
  int self = get_local_id(0);
  sums[self] = a[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int apart = THREADS / 2; apart; apart /= 2) {
    if (self < apart) sums[self] += sums[self + apart];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (self == 0) c[get_group_id(0)] = sums[0];
}
