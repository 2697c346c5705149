// Runs the kernels of by_hand.cl on the first device.
#define CL_TARGET_OPENCL_VERSION 120
#include "problems.h"
#include <CL/cl.h>

// 16 groups of 128 fill one of an H100's compute units.
enum { GROUP = 128, DOT_GROUPS = 16, WARP = 32 };

static const char source[] = {
#embed "by_hand.cl"
    , 0};

struct array { void *data; size_t bytes; };
#define ARRAY(name, count) {name, (count) * sizeof *name}

// The first array is the result, and a null one ends the list.
static void launch(const char *name, const struct array *arrays, int n, size_t items) {
  cl_platform_id platform;
  cl_device_id device;
  CHECK(!clGetPlatformIDs(1, &platform, 0) && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, 0));
  cl_context context = clCreateContext(0, 1, &device, 0, 0, 0);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, 0);
  cl_program program = clCreateProgramWithSource(context, 1, (const char *[]){source}, 0, 0);
  CHECK(!clBuildProgram(program, 1, &device, "", 0, 0));
  cl_kernel kernel = clCreateKernel(program, name, 0);
  cl_mem buffers[8];
  cl_uint at = 0;
  for (; arrays[at].data; at++) {
    buffers[at] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, arrays[at].bytes, arrays[at].data, 0);
    CHECK(!clSetKernelArg(kernel, at, sizeof *buffers, buffers + at));
  }
  CHECK(!clSetKernelArg(kernel, at, sizeof n, &n));
  CHECK(!clEnqueueNDRangeKernel(queue, kernel, 1, 0, &items, (size_t[]){GROUP}, 0, 0, 0));
  CHECK(!clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, 0, arrays[0].bytes, arrays[0].data, 0, 0, 0));
}

static void dot(void) {
  double sums[DOT_GROUPS] = {0}, sum = 0;
  set_up();
  struct array arrays[] = {ARRAY(sums, DOT_GROUPS), ARRAY(b, LENGTH), ARRAY(c, LENGTH), {0}};
  launch("by_hand_dot", arrays, LENGTH, DOT_GROUPS * GROUP);
  for (int group = 0; group < DOT_GROUPS; group++) sum += sums[group];
  check_dot(sum);
}

static void spmv(void) {
  set_up();
  struct array arrays[] = {ARRAY(y, ROWS),         ARRAY(starts, ROWS + 1), ARRAY(columns, ENTRIES),
                           ARRAY(values, ENTRIES), ARRAY(x, ROWS),          {0}};
  launch("by_hand_spmv", arrays, ROWS, ROWS * WARP);
  check_spmv();
}

MAIN(CASE(dot), CASE(spmv))
