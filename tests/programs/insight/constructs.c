// One of each construct and memory routine, with sizes that tell the variables apart.
#include <omp.h>
#include <stdio.h>

#pragma omp declare target
double scale = 1;
#pragma omp end declare target

int a[10], b[20], c[30], d[40], big[500];

int main(void) {
#pragma omp target map(from : a) map(to : b) map(tofrom : c)
  a[0] = b[0] + ++c[0];

  puts("# teams");
#pragma omp target teams num_teams(2) map(tofrom : a)
  if (omp_get_team_num() == 0) a[1] = 2;

  puts("# data constructs");
#pragma omp target enter data map(to : a) map(alloc : d)
#pragma omp target update to(a, scale)
#pragma omp target
  d[0] = a[1] * scale;
#pragma omp target update from(a, d)
#pragma omp target exit data map(from : a, d)

  puts("# attached pointer");
  struct { int *values; long count; } list = {b, 20};
#pragma omp target enter data map(to : list)
#pragma omp target enter data map(to : list.values[0:20])
#pragma omp target exit data map(release : list.values[0:20])
#pragma omp target exit data map(release : list)

  puts("# firstprivate");
#pragma omp target firstprivate(big) map(from : a)
  a[0] = big[7];

  puts("# nowait");
#pragma omp target map(tofrom : c) nowait
  c[0]++;
#pragma omp taskwait
#pragma omp target enter data map(to : b) nowait
#pragma omp taskwait
#pragma omp target exit data map(delete : b)

  puts("# routines");
  int host = omp_get_initial_device();
  void *block = omp_target_alloc(sizeof a, 0);
  omp_target_memcpy(block, a, sizeof a, 0, 0, 0, host);
  omp_target_memcpy(b, block, sizeof a, 0, 0, host, 0);
  omp_target_associate_ptr(d, block, sizeof a, 0, 0);
  omp_target_disassociate_ptr(d, 0);
  omp_target_free(block, 0);
  puts("# end");
  return c[0] != 2 || d[0] != 2;
}
