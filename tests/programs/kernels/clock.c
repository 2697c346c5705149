// The device's clock counts the same seconds as the host's.
#include "check.h"
#include <unistd.h>

static double device_time(void) {
  double now, tick;
#pragma omp target map(from : now, tick)
  now = omp_get_wtime(), tick = omp_get_wtick();
  CHECK(tick > 0 && tick < 1e-3);
  return now;
}

int main(void) {
  device_time();
  const double outer = omp_get_wtime(), first = device_time(), inner = omp_get_wtime();
  usleep(200000);
  const double least = omp_get_wtime() - inner, passed = device_time() - first, most = omp_get_wtime() - outer;
  CHECK(passed > least / 2 && passed < most * 2);
}
