// So many short constructs that the summary times only a sample, from several threads.
#include <omp.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int last[4];

__attribute__((destructor)) static void after_main(void) {
#pragma omp target map(from : last)
  last[0] = 1;
}

int main(void) {
#pragma omp parallel num_threads(4)
  for (int i = 0; i < 2048; i++) {
    char mine[128] = {0};
#pragma omp target enter data map(to : mine)
#pragma omp target exit data map(release : mine)
  }
  long count = 0;
  for (int i = 0; i < 4096; i++) {
#pragma omp target map(tofrom : count)
    count++;
  }
  // A child inherits the counters, and must not print them.
  if (fork() == 0) exit(0);
  wait(NULL);
  return count != 4096;
}
