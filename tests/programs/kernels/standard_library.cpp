// The C++ library's templates, with the host as the reference. FAILURE picks a check that must fail.
#include "check.h"
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <random>
#include <string_view>
#include <vector>

enum { N = 40 };

template <class Function> static void agrees(Function function) {
  double got[N];
#pragma omp target teams distribute parallel for map(from : got)
  for (int i = 0; i < N; i++) got[i] = function(i);
  for (int i = 0; i < N; i++) CHECK(std::fabs(got[i] - function(i)) <= 1e-9 * std::fabs(got[i]));
}

static void sorting() {
  agrees([](int seed) {
    std::array<int, 50> all;
    for (int i = 0; i < 50; i++) all[i] = (seed + 3) * i * i % 101;
    std::sort(all.begin(), all.end(), std::greater<>());
    return double(std::accumulate(all.begin(), all.end(), 0L, [](long sum, int each) { return (sum * 3 + each) % 99991; }));
  });
}

static void vectors() {
  agrees([](int count) {
    std::vector<double> all;
    for (int i = 0; i <= count; i++) all.insert(all.begin() + i / 2, i);
    return all.at(count / 3) + all.size();
  });
}

static void random_numbers() {
  agrees([](int seed) {
    std::mt19937 engine(seed);
    std::normal_distribution<double> normal(10, 2);
    std::uniform_int_distribution<long> die(1, 6);
    const double first = normal(engine);
    return first + die(engine);
  });
}

static void checked_accessors() {
  const int failure = getenv("FAILURE") ? atoi(getenv("FAILURE")) : 0;
  int got = 0;
#pragma omp target map(got)
  {
    std::array<int, 4> cells{1, 2, 3, 4};
    std::optional<int> maybe;
    if (failure != 2) maybe = 10;
    got = cells.at(failure == 1 ? 9 : 1) + maybe.value() + cells[failure == 3 ? 4 : 2];
    got += std::string_view("offload").substr(failure + 3).size();
  }
  CHECK(got == 19);
}

MAIN(CASE(sorting), CASE(vectors), CASE(random_numbers), CASE(checked_accessors))
