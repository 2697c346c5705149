#include <omp.h>
#include <stdio.h>

// Runs a statement several times, and prints its name and its least seconds.
#define PRINT_LEAST_TIME(name, rounds, statement) \
  do { \
    double least = 1e9; \
    for (int round = 0; round < (rounds); round++) { \
      double start = omp_get_wtime(); \
      statement; \
      double seconds = omp_get_wtime() - start; \
      if (seconds < least) least = seconds; \
    } \
    printf("%s %.9f\n", name, least); \
  } while (0)
