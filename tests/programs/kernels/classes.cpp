// C++ on the device: constructed globals, templates, lambdas, containers and virtual calls.
#include "check.h"
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>

#pragma omp begin declare target
struct Squares {
  int of[8];
  Squares(double power) {
    for (int i = 0; i < 8; i++) of[i] = std::lround(std::pow(i, power));
  }
};
double power = 2;
Squares squares(power);

struct Shape { virtual int sides() const { return 0; } };
struct Triangle : Shape { int sides() const override { return 3; } };
#pragma omp end declare target

template <class Body> void for_each_index(int count, Body body) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < count; i++) body(i);
}

struct Scaler {
  int count = 8, factor = 3, values[8];
  void run() {
#pragma omp target teams distribute parallel for map(this[0:1])
    for (int i = 0; i < count; i++) values[i] = factor * squares.of[i];
  }
};

int main() {
  Scaler scaler;
  scaler.run();
  CHECK(scaler.values[7] == 147);

  int results[4], *out = results;
#pragma omp target data map(from : out[0:4])
  for_each_index(4, [=](int i) {
    std::array<int, 5> some{4, i, 9, -i, 2};
    const Shape &shape = Triangle();
    out[i] = *std::min_element(some.begin(), some.end()) + shape.sides();
  });
  CHECK(results[0] == 3 && results[3] == 0);

  std::complex<double> sum;
#pragma omp declare reduction(+ : std::complex<double> : omp_out += omp_in)
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < 10; i++) sum += std::complex<double>(i, 1) * std::complex<double>(0, 2);
  CHECK(sum == std::complex<double>(-20, 90));
}
