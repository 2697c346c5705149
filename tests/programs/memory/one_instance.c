// Linked into a program: prints the process's largest resident size at exit, in KiB.
#include <stdio.h>
#include <sys/resource.h>

__attribute__((destructor)) static void report(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("peak %ld\n", usage.ru_maxrss);
}
