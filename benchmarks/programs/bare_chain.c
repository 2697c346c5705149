// The peer of chain.c: the driver's own cost for the same kernels, with one wait at the end.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <omp.h>
#include <stdio.h>

enum { N = 256, STEPS = 5000 };

int main(void) {
  const char *source = "kernel void step_once(global float *a) { a[get_global_id(0)] += 1; }";
  cl_platform_id platform;
  cl_device_id device;
  if (clGetPlatformIDs(1, &platform, NULL)) return 1;
  if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 1;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  if (clBuildProgram(program, 1, &device, "", NULL, NULL)) return 1;
  static float a[N];
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof a, a, NULL);
  cl_kernel kernel = clCreateKernel(program, "step_once", NULL);
  clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
  size_t size = N;
  double start = 0;
  for (int step = -1; step < STEPS; step++) {
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, &size, 0, NULL, NULL);
    if (step < 0) clFinish(queue), start = omp_get_wtime();
  }
  clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof a, a, 0, NULL, NULL);
  printf("launch %f\n", (omp_get_wtime() - start) * 1e6 / STEPS);
  return a[7] != STEPS + 1;
}
