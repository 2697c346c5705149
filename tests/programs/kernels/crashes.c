// Crashes in the way that its arguments name. The tests find each region by the comment on its line.
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void own_handler(int signal, siginfo_t *fault, void *context) {
  static const char text[] = "the program's handler\n";
  _exit(fault->si_addr && write(1, text, sizeof text - 1) > 0 ? 42 : 1);
}

static void store(char *data, long at) {
#pragma omp target teams distribute parallel for map(data[0:1]) // store
  for (long i = 0; i < 100000; i++) data[at + i] = 1;
}

// A native kernel faults inside the C library here.
static void clear(char *data, long at, long bytes) {
#pragma omp target map(data[0:1]) // clear
  memset(data + at, 0, bytes);
}

// The host faults while a kernel runs.
static void beside_a_kernel(char *wild, long bytes) {
  static volatile int has_started;
#pragma omp target nowait map(has_started)
  for (;;) has_started = 1;
  while (!has_started) usleep(1000);
  memset(wild, 0, bytes);
}

int main(int argc, char **argv) {
  static char data[1];
  const long far = 1L << 40;
  if (argc > 2) sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = own_handler, .sa_flags = SA_SIGINFO}, 0);
  clear(data, 0, 1);
  if (!strcmp(argv[1], "store")) store(data, far);
  if (!strcmp(argv[1], "clear")) clear(data, far, 999 * argc);
  if (!strcmp(argv[1], "host")) beside_a_kernel(data + far, 999 * argc);
  if (!strcmp(argv[1], "sent")) raise(SIGSEGV);
}
