// `ompzc_get_opencl_buffer` gives the memory that kernels use, or says why it cannot.
#define CL_TARGET_OPENCL_VERSION 120
#include "check.h"
#include <CL/cl.h>
#include <ompzc.h>

enum { COUNT = 1 << 19, SKIPPED = 3 };

static void increment(int *on_device, int count) {
#pragma omp target is_device_ptr(on_device)
  for (int i = 0; i < count; i++) on_device[i]++;
}

// OpenCL and a kernel take turns on one buffer, so a copy on either side would show.
static void take_turns(const char *what, const void *pointer, int *on_device, int count) {
  ompzc_opencl_buffer found = ompzc_get_opencl_buffer(pointer, count * sizeof(int), DEVICE);
  CHECK(!found.buffer != !found.error);
  printf("%s: %s\n", what, found.error ? found.error : "ok");
  if (found.error) return;
  omp_interop_t interop = omp_interop_none;
#pragma omp interop init(targetsync : interop)
  cl_command_queue queue = omp_get_interop_ptr(interop, omp_ipr_targetsync, NULL);
  for (int value = 10; value <= 20; value += 10) {
    int first = 0, last = 0;
    size_t bytes = count * sizeof(int), last_at = found.offset + bytes - sizeof(int);
    CHECK(!clEnqueueFillBuffer(queue, found.buffer, &value, sizeof value, found.offset, bytes, 0, NULL, NULL));
#pragma omp interop use(interop)
    increment(on_device, count);
    CHECK(!clEnqueueReadBuffer(queue, found.buffer, CL_TRUE, found.offset, sizeof(int), &first, 0, NULL, NULL));
    CHECK(!clEnqueueReadBuffer(queue, found.buffer, CL_TRUE, last_at, sizeof(int), &last, 0, NULL, NULL));
    CHECK(first == value + 1 && last == value + 1);
  }
#pragma omp interop destroy(interop)
  CHECK(!clReleaseMemObject(found.buffer));
}

static const char *refusal(const void *pointer, size_t bytes, int device) {
  ompzc_opencl_buffer found = ompzc_get_opencl_buffer(pointer, bytes, device);
  CHECK(!found.buffer);
  return found.error;
}

int main(void) {
  int *data = calloc(COUNT, sizeof(int)), *part = data + SKIPPED;
#pragma omp target data map(data[:COUNT])
  {
    take_turns("mapped", part, omp_get_mapped_ptr(part, DEVICE), COUNT - SKIPPED - 1);
    CHECK(strstr(refusal(part, COUNT * sizeof(int), DEVICE), "past the end of the mapping of `data"));
    CHECK(strstr(refusal(data, 4, HOST), "is the host") && strstr(refusal(data, 0, DEVICE), "empty"));
  }
  printf("host sees %d %d %d %d\n", part[-1], part[0], data[COUNT - 2], data[COUNT - 1]);

  int *small = omp_target_alloc(8 * sizeof(int), DEVICE);
  take_turns("allocated", small + 1, small + 1, 7);
  omp_target_free(small, DEVICE);
}
