// A kernel faults under a handler with SA_RESETHAND, as LLVM's and Open MPI's are. While that runs, a
// second thread faults too. The argument says how the handler ends.
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static const long far = 1L << 40;
static char data[1];
static const char *ending;
static atomic_int is_handling, is_faulting;

static void *second_thread(void *wild) {
  while (!is_handling) usleep(1000);
  is_faulting = 1;
  *(volatile char *)wild = 1;
  return 0;
}

static void next_handler(int number) { _exit(42); }

static void one_shot(int number) {
  is_handling = 1;
  while (!is_faulting) usleep(1000);
  usleep(100000);
  if (write(1, "handled\n", 8) < 0) _exit(1);
  if (!strcmp(ending, "hands_over")) signal(number, next_handler);
  if (!strcmp(ending, "raises")) raise(number);
}

int main(int argc, char **argv) {
  ending = argv[1];
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = one_shot, .sa_flags = SA_RESETHAND | SA_NODEFER}, 0);
  pthread_t thread;
  char *start = data;
  pthread_create(&thread, 0, second_thread, start + far);
#pragma omp target map(start[0:1])
  start[far] = 1;
}
