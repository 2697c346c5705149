// Succeeds only if its regions run on a device.
#include <omp.h>

int main(void) {
  double a[64];
  int on_host = 1;
#pragma omp target teams distribute parallel for simd map(from : a)
  for (int i = 0; i < 64; i++) a[i] = i;
#pragma omp target map(on_host)
  on_host = omp_is_initial_device();
  return on_host || a[63] != 63;
}
