// The same, with headers that clang wraps for the device.
#include <cmath>
#include <omp.h>
#include <vector>

int main() {
  double root = std::vector<double>{4, 9}.back();
#pragma omp target map(root)
  root = std::sqrt(root) + omp_is_initial_device();
  return root != 3;
}
