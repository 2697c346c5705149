// Calls and records that clang does not emit for ordinary code.
#include "check.h"

enum { TO = 1, FROM = 2, ATTACH = 0x4000 };
void __tgt_target_data_begin(int64_t, int, void **, void **, int64_t *, int64_t *);
void __tgt_target_data_end(int64_t, int, void **, void **, int64_t *, int64_t *);
int __tgt_target_kernel(void *, int64_t, int, int, void *, void *);
int __tgt_target(int64_t, void *, int, void **, void **, int64_t *, int64_t *);
void __tgt_set_info_flag(uint32_t);
int __tgt_print_device_info(int64_t);

#if __clang_major__ == 19
// A table in the old layout that starts with a `requires` record starts with a zero word too.
__attribute__((used, retain, section("omp_offloading_entries"))) struct {
  void *address;
  const char *name;
  uint64_t size;
  int32_t flags, data;
} first_entry = {0, "requires", 0, 0x10, 1};
#endif

// A Fortran descriptor: all that follows the address comes from the host when it is attached.
static void old_calls_attach_a_descriptor(void) {
  int values[2] = {4, 5}, seen = 0;
  struct descriptor { int *data; long extent; } descriptor = {values, 1};
#pragma omp target enter data map(alloc : descriptor)
  void *bases[] = {values, &descriptor}, *begins[] = {values, values};
  int64_t sizes[] = {sizeof values, sizeof descriptor}, types[] = {TO | FROM, ATTACH};
  __tgt_target_data_begin(-1, 2, bases, begins, sizes, types);
#pragma omp target map(from : seen)
  seen = descriptor.data[descriptor.extent]++;
  __tgt_target_data_end(-1, 2, bases, begins, sizes, types);
  CHECK(seen == 5 && values[1] == 6 && !PRESENT(values));
}

static void a_newer_argument_version(void) {
  uint32_t arguments[32] = {4};
  __tgt_target_kernel(NULL, -1, -1, 0, arguments, arguments);
}

static void an_unknown_kernel(void) { __tgt_target(-1, (void *)16, 0, NULL, NULL, NULL, NULL); }

static void diagnostics(void) {
  int quiet = 0, loud = 0;
  CHECK(__tgt_print_device_info(0) == 0);
#pragma omp target enter data map(to : quiet)
  __tgt_set_info_flag(8);
#pragma omp target enter data map(to : loud)
  ompx_dump_mapping_tables();
}

MAIN(CASE(old_calls_attach_a_descriptor), CASE(a_newer_argument_version), CASE(an_unknown_kernel),
     CASE(diagnostics))
