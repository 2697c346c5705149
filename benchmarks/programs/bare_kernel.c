// The peer of small_kernel.c: the same kernel on buffers that are on the device already, with only an
// enqueue and a finish in the loop. With no argument it starts the driver and runs the kernel once,
// from a program binary if an earlier run left one in $TMPDIR.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { WIDTH = 16 };
static const char *source = "kernel void add(global int *a, global int *b, global int *c) {"
                            "  size_t i = get_global_id(0); a[i] += b[i] + c[i]; }";

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static cl_program build(cl_context context, cl_device_id device) {
  static unsigned char binary[1 << 24];
  unsigned char *binaries[] = {binary};
  char path[4096];
  snprintf(path, sizeof path, "%s/bare_kernel.bin", getenv("TMPDIR"));
  FILE *file = fopen(path, "rb");
  size_t bytes = file ? fread(binary, 1, sizeof binary, file) : 0;
  cl_program program =
      bytes ? clCreateProgramWithBinary(context, 1, &device, &bytes, (void *)binaries, NULL, NULL)
            : clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  if (clBuildProgram(program, 1, &device, "", NULL, NULL)) exit(1);
  if (!file) {
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL);
    if (bytes > sizeof binary || !(file = fopen(path, "wb"))) exit(1);
    clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binaries, binaries, NULL);
    fwrite(binary, 1, bytes, file);
  }
  fclose(file);
  return program;
}

int main(int argc, char **argv) {
  int rounds = argc > 1 ? atoi(argv[1]) : 0, data[3][WIDTH] = {{0}, {1}, {0}};
  cl_platform_id platform;
  cl_device_id device;
  if (clGetPlatformIDs(1, &platform, NULL)) return 1;
  if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 1;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_kernel kernel = clCreateKernel(build(context, device), "add", NULL);
  cl_mem buffers[3];
  for (int i = 0; i < 3; i++) {
    buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof data[i], data[i], NULL);
    clSetKernelArg(kernel, i, sizeof buffers[i], &buffers[i]);
  }
  size_t width = WIDTH;
  double start = 0;
  for (int round = 0; round <= rounds; round++) {
    if (round == 1) start = now();
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &width, &width, 0, NULL, NULL);
    clFinish(queue);
  }
  if (rounds) printf("launch %.3f\n", (now() - start) * 1e6 / rounds);
  clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, 0, sizeof data[0], data[0], 0, NULL, NULL);
  return data[0][0] != rounds + 1;
}
