// Under unified shared memory a declare-target global is present from the start, in place.
// With an argument the program is stripped, so a global's size is known only from its maps.
#include "check.h"
#pragma omp requires unified_shared_memory

int table[4] = {1, 2, 3, 4}, linked[4] = {5, 6, 7, 8}, ordinary[4];
#pragma omp declare target(table)
#pragma omp declare target link(linked)

int main(int argc, char **argv) {
  int got = 0, is_stripped = argc > 1;
  CHECK(PRESENT(table) && PRESENT(linked) && !PRESENT(ordinary));
  CHECK(is_stripped || (PRESENT(&table[3]) && omp_get_mapped_ptr(&table[3], DEVICE) == &table[3]));
#pragma omp target update to(present : table[1 : 1])
#pragma omp target data map(present, alloc : table[2 : 1])
#pragma omp target map(present, to : table, linked) map(from : got)
  got = table[2] + linked[3];
  CHECK(got == 11);
#pragma omp target exit data map(present, delete : table)
  CHECK(PRESENT(&table[3]) && !SEPARATE(table) && !PRESENT(ordinary));
}
