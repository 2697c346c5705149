// What the test programs share: an assertion, and a `main` that runs named cases.
#ifndef CHECK_H
#define CHECK_H

#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// For a device that runs nothing, so that every kernel is still built and launched.
#ifndef IGNORE_ANSWERS
#define IGNORE_ANSWERS 0
#endif

#define CHECK(condition) \
  do { \
    if (!(condition) && !IGNORE_ANSWERS) { \
      printf("%s:%d: %s\n", __FILE__, __LINE__, #condition); \
      fflush(stdout); \
      _Exit(2); \
    } \
  } while (0)

#define DEVICE omp_get_default_device()
#define HOST omp_get_initial_device()
#define PRESENT(pointer) omp_target_is_present(pointer, DEVICE)
// For a mapped variable: whether the device has an instance of its own.
#define SEPARATE(pointer) (omp_get_mapped_ptr(pointer, DEVICE) != (void *)(pointer))

struct test_case {
  const char *name;
  void (*run)(void);
};

#define CASE(function) {#function, function}

// Runs the cases that the command line names, or else all of them.
#define MAIN(...) \
  int main(int argc, char **argv) { \
    const struct test_case cases[] = {__VA_ARGS__}; \
    int ran = 0; \
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) { \
      int wanted = argc == 1; \
      for (int j = 1; j < argc; j++) wanted |= !strcmp(argv[j], cases[i].name); \
      if (wanted) cases[i].run(), ran++; \
    } \
    CHECK(argc == 1 || ran == argc - 1); \
    return 0; \
  }

#endif
