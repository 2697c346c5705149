// Copies and fills between every two kinds of memory, at odd offsets, with a kernel in between.
// Prints how many kinds the device has.
#include "memory.h"

enum kind { ON_DEVICE, PINNED, SHARED, KINDS };
enum { MARGIN = 64 };

static unsigned char *allocate(enum kind kind, size_t bytes) {
  if (kind == ON_DEVICE) return omp_target_alloc(bytes, 0);
  return (kind == PINNED ? llvm_omp_target_alloc_host : llvm_omp_target_alloc_shared)(bytes, 0);
}

static void release(enum kind kind, void *block) {
  if (kind == ON_DEVICE) omp_target_free(block, 0);
  else (kind == PINNED ? llvm_omp_target_free_host : llvm_omp_target_free_shared)(block, 0);
}

// `as_host` names host-visible memory by the host's device number, as a program may.
static void relay(enum kind first, enum kind second, size_t bytes, int as_host) {
  int host = omp_get_initial_device();
  int side_a = as_host && first != ON_DEVICE ? host : 0, side_b = as_host && second != ON_DEVICE ? host : 0;
  unsigned char *a = allocate(first, bytes + MARGIN), *b = allocate(second, bytes + MARGIN);
  unsigned char *in = malloc(bytes), *out = malloc(bytes + MARGIN);
  CHECK(a && b);
  for (size_t i = 0; i < bytes; i++) in[i] = i % 251;

  CHECK(omp_target_memset(b, 0xEE, bytes + MARGIN, 0) == b);
  CHECK(omp_target_memcpy(a, in, bytes, 3, 0, side_a, host) == 0);
#pragma omp target is_device_ptr(a)
  a[3 + bytes - 1] += 1;
  in[bytes - 1] += 1;
  CHECK(omp_target_memcpy(b, a, bytes, 5, 3, side_b, side_a) == 0);
  CHECK(omp_target_memcpy(out, b, bytes + MARGIN, 0, 0, host, side_b) == 0);

  CHECK(memcmp(out + 5, in, bytes) == 0);
  CHECK(out[0] == 0xEE && out[4] == 0xEE && out[5 + bytes] == 0xEE && out[bytes + MARGIN - 1] == 0xEE);
  if (second != ON_DEVICE) CHECK(memcmp(b, out, bytes + MARGIN) == 0);
  release(first, a), release(second, b), free(in), free(out);
}

int main(void) {
  void *probe = allocate(SHARED, 1);
  int kinds = probe ? KINDS : 1;
  release(SHARED, probe);
  // The last is too large for one step of any staging.
  size_t sizes[] = {1, 4097, (5 << 20) + 3};
  for (int first = 0; first < kinds; first++)
    for (int second = 0; second < kinds; second++)
      for (int size = 0; size < 3; size++) relay(first, second, sizes[size], (first + second + size) % 2);
  relay(kinds - 1, ON_DEVICE, sizes[2], 1), relay(ON_DEVICE, kinds - 1, sizes[2], 1);
  printf("%d\n", kinds);
}
