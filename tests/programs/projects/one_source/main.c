// Each of the three parts must run its own kernels.
#include <stdio.h>
int part1(void), part2(void), part3(void);
int main(void) {
  int total = part1() + part2() + part3();
#pragma omp target map(tofrom : total)
  total += 1;
  if (total != 607) printf("total %d\n", total);
  return total != 607;
}
