// Globals that both a library (-DLIBRARY) and its user define.
#include "../check.h"

#pragma omp declare target
struct Table {
  int values[1000];
  constexpr Table() : values() {
    for (int i = 0; i < 1000; i++) values[i] = i;
  }
};
inline constexpr Table table;
#ifdef WRITABLE
inline int counter;
#endif
#pragma omp end declare target

// Regions of one name would be one kernel.
#ifdef LIBRARY
#define look_up look_up_in_library
#define twice twice_in_library
#endif

static int look_up(int index) {
  int value;
#pragma omp target map(from : value)
  {
    value = table.values[index];
#ifdef WRITABLE
    counter++;
#endif
  }
  return value;
}

static int twice(int value) {
#pragma omp target map(tofrom : value)
  value *= 2;
  return value;
}

#ifdef LIBRARY
int in_library(int index) { return twice(look_up(index)); }
#else
int in_library(int index);

int main() {
  for (int i = 0; i < 3; i++) CHECK(twice(look_up(i)) == 2 * i && in_library(i) == 2 * i);
#ifdef WRITABLE
#pragma omp target update from(counter)
  CHECK(counter == 6);
#endif
}
#endif
