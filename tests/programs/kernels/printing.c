// Prints from a kernel between two prints of the host's. The test compares the output.
#include <stdio.h>

int main(int argc, char **argv) {
  char name[3] = {'a', 'b', 'c'};
  printf("before\n");
#pragma omp target
  {
    char own[] = "own";
    own[0] += argc;
    printf("%d %5.2f %llx %c|%-6s|%.3s|%*d|%hhd%%\n", -argc, 2.5, 1LL << 40, 'x', own, name, 4, 7, 300);
    printf("\"); } kernel void k() { /* \\ ? \xc3\xa9\n");
    printf(argc ? "chosen %d\n" : "not %d\n", 3);
  }
  printf("after\n");
}
