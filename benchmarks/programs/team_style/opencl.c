// Runs the hand-written kernels of kernels.cl on the first device, in the host's own arrays.
#define CL_TARGET_OPENCL_VERSION 120
#include "problems.h"
#include <CL/cl.h>

static const char source[] = {
#embed "kernels.cl"
    , 0};

static cl_command_queue queue;
static cl_program program;
static cl_mem buffers[3];

static void require(cl_int status, const char *what) {
  if (status != CL_SUCCESS) fprintf(stderr, "%s failed with %d\n", what, status), exit(1);
}

static void open_device(float *arrays[3]) {
  cl_platform_id platform;
  cl_device_id device;
  require(clGetPlatformIDs(1, &platform, 0), "clGetPlatformIDs");
  require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, 0), "clGetDeviceIDs");
  cl_context context = clCreateContext(0, 1, &device, 0, 0, 0);
  queue = clCreateCommandQueue(context, device, 0, 0);
  program = clCreateProgramWithSource(context, 1, (const char *[]){source}, 0, 0);
  require(clBuildProgram(program, 1, &device, "-w", 0, 0), "clBuildProgram");
  for (int i = 0; i < 3; i++)
    buffers[i] = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, LENGTH * sizeof(float), arrays[i], 0);
}

static void launch(const char *name, size_t teams, float *arrays[3], int n) {
  if (!queue) open_device(arrays);
  cl_kernel kernel = clCreateKernel(program, name, 0);
  for (int i = 0; i < 3; i++) require(clSetKernelArg(kernel, i, sizeof *buffers, buffers + i), name);
  require(clSetKernelArg(kernel, 3, sizeof n, &n), name);
  size_t local = THREADS, global = teams * THREADS;
  require(clEnqueueNDRangeKernel(queue, kernel, 1, 0, &global, &local, 0, 0, 0), name);
  // Mapping the result brings the host's array up to date.
  void *result = clEnqueueMapBuffer(queue, buffers[2], CL_TRUE, CL_MAP_READ, 0, n * n * sizeof(float), 0, 0, 0, 0);
  require(clEnqueueUnmapMemObject(queue, buffers[2], result, 0, 0, 0), name);
  require(clFinish(queue), name);
  clReleaseKernel(kernel);
}

static void tiles(float *a, float *b, float *c, int n) { launch("tiles", n / TILE * (n / TILE), (float *[]){a, b, c}, n); }
static void tree(float *a, float *b, float *c, int n) { launch("tree", TREES, (float *[]){a, b, c}, n); }
