// The two problems as one would write them for a GPU in portable OpenCL C. Work-groups have 128 items.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define GROUP 128
#define WARP 32

// A grid-stride loop, then a tree in local memory. The host adds the groups' sums.
kernel void by_hand_dot(global double *sums, global const double *b, global const double *c, int n) {
  local double partial[GROUP];
  int self = get_local_id(0);
  double sum = 0;
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) sum += b[i] * c[i];
  partial[self] = sum;
  for (int apart = GROUP / 2; apart; apart /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (self < apart) partial[self] += partial[self + apart];
  }
  if (self == 0) sums[get_group_id(0)] = partial[0];
}

// 32 items share a row.
kernel void by_hand_spmv(global double *y, global const int *starts, global const int *columns,
                         global const double *values, global const double *x, int n) {
  local double partial[GROUP];
  int self = get_local_id(0), lane = self % WARP, row = get_global_id(0) / WARP;
  double sum = 0;
  if (row < n)
    for (int at = starts[row] + lane, end = starts[row + 1]; at < end; at += WARP) sum += values[at] * x[columns[at]];
  partial[self] = sum;
  for (int apart = WARP / 2; apart; apart /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < apart) partial[self] += partial[self + apart];
  }
  if (lane == 0 && row < n) y[row] = partial[self];
}
