// Opens the libraries built from answer.c at awkward moments. They lie beside it.
#include "../check.h"
#include <dlfcn.h>
#include <pthread.h>

#pragma omp begin declare target
int total;
#pragma omp end declare target

static int on_device(void) {
  int value;
  // libomp could not start its threads inside `dlopen`.
#pragma omp parallel num_threads(2)
  CHECK(omp_get_num_devices() == 1);
#pragma omp target map(from : value)
  value = total;
  return value;
}

static void *find(const char *library, const char *function) {
  void *handle = dlopen(library, RTLD_NOW);
  CHECK(handle);
  return dlsym(handle, function);
}

static int answer_once(const char *library) {
  void *handle = dlopen(library, RTLD_NOW);
  int value = ((int (*)(void))dlsym(handle, "answer"))();
  CHECK(!dlclose(handle));
  return value;
}

static void use_in_turn(void) { CHECK(answer_once("libone.so") == 1 && answer_once("libtwo.so") == 2); }

static void closed_in_an_exit_handler(void) {
  on_device();
  atexit(use_in_turn);
}

static int (*answer)(void);
static void ask(void) { CHECK(answer() == 3); }
static void *leave(void *unused) { exit(0); }

static void exit_from_another_thread(void) {
  pthread_t thread;
  on_device();
  atexit(ask);
  answer = find("libthree.so", "answer");
  pthread_create(&thread, NULL, leave, NULL);
  pthread_join(thread, NULL);
}

static void kernels_share_a_global_at_once(void) {
  on_device();
  void (*adders[])(void) = {find("libone.so", "add_slowly"), find("libtwo.so", "add_slowly")};
#pragma omp parallel for num_threads(3)
  for (int i = 0; i < 3; i++) {
    if (i < 2) adders[i]();
#pragma omp target
#pragma omp atomic
    total++;
  }
  CHECK(on_device() == 5);
}

static volatile int stop;

static void *keep_offloading(void *unused) {
  while (!stop) {
#pragma omp target update to(total)
  }
  return NULL;
}

// The library's constructor does not offload, since that could deadlock with the other thread.
static void closed_while_another_thread_offloads(void) {
  pthread_t thread;
  on_device();
  pthread_create(&thread, NULL, keep_offloading, NULL);
  for (int round = 0; round < 50; round++) CHECK(answer_once("libquiet.so") == 4);
  stop = 1;
  pthread_join(thread, NULL);
}

MAIN(CASE(closed_in_an_exit_handler), CASE(exit_from_another_thread),
     CASE(kernels_share_a_global_at_once), CASE(closed_while_another_thread_offloads))
