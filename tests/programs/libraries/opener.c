// A program with no device code that opens and closes offload libraries.
// Usage: opener FOLDER ROUNDS
#include "../usage.h"
#include <dlfcn.h>

// The host instance that all three libraries bind to. It outlives their images.
int everywhere = 100;
static const char *folder;

static void *open_library(const char *name) {
  char path[4096];
  snprintf(path, sizeof path, "%s/lib%s.so", folder, name);
  void *library = dlopen(path, RTLD_NOW);
  if (!library) puts(dlerror());
  CHECK(library);
  return library;
}

static int call(void *library, const char *function) { return ((int (*)(void))dlsym(library, function))(); }

static void one_round(int round) {
  void *libraries[] = {open_library("counter"), open_library("other"), open_library("user")};
  CHECK(omp_get_num_devices() == 1);
  CHECK(call(libraries[0], "counter_is_fresh") && call(libraries[1], "counter_is_fresh"));
  CHECK(call(libraries[1], "counter_step") == 52 && call(libraries[2], "user_step") == 12);
  for (int i = 0; i < 3; i++) {
    int closing = (round + (round & 1 ? i : 3 - i)) % 3;
    CHECK(!dlclose(libraries[closing]));
    libraries[closing] = NULL;
    if (libraries[1]) CHECK(call(libraries[1], "counter_step") == 53 + i);
  }
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  folder = argv[1];
  // libomp starts before any offload library is there.
  CHECK(omp_get_max_threads() > 0);
  for (int round = 0, rounds = atoi(argv[2]); round < rounds; round++) {
    one_round(round);
    if (round == rounds / 10 || round == rounds - 1) report_usage();
  }
  // Its destructor offloads after the exit handler that unregisters it.
  open_library("counter");
}
