// Loops whose bounds lie in memory. With DEVICE_BOUND, and copies, the device's is not the host's.
#include "../check.h"

enum { HOST_BOUND = 1 << 20, CAPACITY = 2 * HOST_BOUND };

static char hits[CAPACITY];

// Maps an object for as long as this lives, while its bound has the device's value.
template <class T> struct Mapped {
  T *object;
  int expected;

  Mapped(T *mapped, int &bound) : object(mapped) {
    const char *other = getenv("DEVICE_BOUND");
    bound = expected = other ? atoi(other) : HOST_BOUND;
#pragma omp target enter data map(to : mapped[0:1])
    bound = HOST_BOUND;
  }

  ~Mapped() {
    T *mapped = object;
#pragma omp target exit data map(release : mapped[0:1])
    for (int i = 0; i < CAPACITY; i++) CHECK(hits[i] == (i < expected));
    memset(hits, 0, sizeof hits);
  }
};

struct Inputs { double unused; int lookups; };

static void in_a_struct() {
  Inputs in;
  Mapped<Inputs> mapped(&in, in.lookups);
#pragma omp target teams distribute parallel for map(hits)
  for (int i = 0; i < in.lookups; i++) hits[i]++;
}

struct Grid {
  int rows = 1024, cells;

  void sweep() {
#pragma omp target teams distribute parallel for collapse(2) map(hits)
    for (int row = 0; row < rows; row++)
      for (int column = 0; column < cells / rows; column++) hits[row * (cells / rows) + column]++;
  }
};

static void behind_this() {
  Grid grid;
  Mapped<Grid> mapped(&grid, grid.cells);
  grid.sweep();
}

MAIN(CASE(in_a_struct), CASE(behind_this))
