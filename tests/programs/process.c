// `fork`, `exec`, `exit` and signals in a program that offloads.
#include "check.h"
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static int doubled(int value) {
#pragma omp target map(tofrom : value)
  value *= 2;
  return value;
}

static int status_of(void (*child)(void)) {
  int status;
  fflush(stdout);
  pid_t id = fork();
  if (id == 0) alarm(60), child(), exit(0);
  CHECK(waitpid(id, &status, 0) == id && WIFEXITED(status));
  return WEXITSTATUS(status);
}

static void offload(void) { CHECK(doubled(4) == 8); }

static void offload_in_a_team(void) {
#pragma omp parallel num_threads(2)
  offload();
}

static void fork_before_offloading(void) {
  CHECK(status_of(offload) == 0);
  offload();
}

static void fork_after_offloading(void) {
  offload_in_a_team();
  printf("child %d\n", status_of(offload_in_a_team));
  offload();
}

// The parent's idle threads are at a different point of going to sleep each time.
static void fork_again_and_again(void) {
  for (int i = 0; i < 500; i++) {
    offload_in_a_team();
    usleep(i % 5 * 40);
    CHECK(status_of(offload_in_a_team) == 0);
  }
}

static void *block;
static void free_the_block(void) { omp_target_free(block, 0); }

static void free_in_a_child(void) {
  block = omp_target_alloc(8, 0);
  offload();
  CHECK(status_of(free_the_block) == 0);
}

static void list_files(void) { execlp("ls", "ls", "-l", "/proc/self/fd", NULL); }

static void exec_inherits_no_file(void) {
  offload();
  CHECK(status_of(list_files) == 0);
}

static volatile int stop;

static void *keep_copying(void *data) {
  char *bytes = data;
  while (!stop) {
#pragma omp target update to(bytes[0 : 1 << 24])
  }
  return NULL;
}

// The child either works or is refused. It never hangs.
static void fork_while_another_thread_copies(void) {
  char *bytes = calloc(1, 1 << 24);
  pthread_t thread;
  offload();
#pragma omp target enter data map(to : bytes[0 : 1 << 24])
  pthread_create(&thread, NULL, keep_copying, bytes);
  for (int i = 0; i < 10; i++) usleep(1000), printf("child %d\n", status_of(offload));
  stop = 1;
  pthread_join(thread, NULL);
}

static void *keep_offloading(void *started) {
  offload();
  pthread_barrier_wait(started);
  for (int i = 0; !stop; i++) {
    offload();
    if (i % 8 == 0) usleep(1);
  }
  return NULL;
}

static void do_nothing(void) {}

// Whichever lock the others hold or wait for, a child that does not offload ends well.
static void fork_among_busy_threads(void) {
  pthread_t threads[3];
  pthread_barrier_t started;
  pthread_barrier_init(&started, NULL, 4);
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, keep_offloading, &started);
  // libomp itself hangs in a child that was forked while it was setting up a thread or a team.
  pthread_barrier_wait(&started);
  for (int i = 0; i < 100; i++) {
    printf("child %d\n", status_of(offload_in_a_team));
    CHECK(status_of(do_nothing) == 0);
  }
  stop = 1;
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
}

static void spin(long turns) {
  static unsigned long state = 1;
#pragma omp target nowait map(tofrom : state)
  for (long i = 0; i < turns; i++) state = state * 6364136223846793005u + (state >> 17);
}

static void exit_during_a_region(void) {
  spin(1);
#pragma omp taskwait
  spin(500000000);
  usleep(50000);
  exit(7);
}

// The driver is still building the kernel.
static void exit_during_a_first_launch(void) {
  int value = 0;
#pragma omp target enter data map(to : value)
  spin(1);
  exit(7);
}

static void *offload_for_ever(void *started) {
  offload();
  pthread_barrier_wait(started);
  for (;;) offload();
}

static void exit_while_a_thread_offloads(void) {
  static pthread_barrier_t started;
  pthread_t thread;
  pthread_barrier_init(&started, NULL, 2);
  pthread_create(&thread, NULL, offload_for_ever, &started);
  pthread_barrier_wait(&started);
  usleep(10000);
  exit(7);
}

static void first_launch_in_an_exit_handler(void) {
  atexit(offload);
  spin(1);
#pragma omp taskwait
}

static void interrupted_during_a_region(void) {
  // A test runner in the background may have passed on an ignored SIGINT.
  signal(SIGINT, SIG_DFL);
  spin(1);
#pragma omp taskwait
  spin(INT64_MAX);
  usleep(50000);
  kill(getpid(), SIGINT);
#pragma omp taskwait
}

MAIN(CASE(fork_before_offloading), CASE(fork_after_offloading), CASE(fork_again_and_again),
     CASE(exec_inherits_no_file), CASE(fork_while_another_thread_copies),
     CASE(fork_among_busy_threads), CASE(exit_during_a_region), CASE(interrupted_during_a_region),
     CASE(exit_during_a_first_launch), CASE(first_launch_in_an_exit_handler),
     CASE(exit_while_a_thread_offloads), CASE(free_in_a_child))
