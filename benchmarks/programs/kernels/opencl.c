// Times every hand-written kernel, at each work-group size worth trying, on the first CPU device.
// Usage: opencl KERNELS.cl. A line is named "problem_style/size".
#define CL_TARGET_OPENCL_VERSION 200
#include "problems.h"
#include <CL/cl.h>

enum { BLOCKS = 64 };

static cl_command_queue queue;
static cl_program program;
static cl_kernel kernel;
static size_t global[2], local[2];
static double sums[BLOCKS];

static void require(cl_int status, const char *what) {
  if (status != CL_SUCCESS) fprintf(stderr, "%s failed with %d\n", what, status), exit(1);
}

static void open_device(const char *path) {
  static char text[1 << 16];
  const char *source = text;
  FILE *file = fopen(path, "r");
  require(!file || !fread(text, 1, sizeof text - 1, file), "reading the kernels");
  cl_platform_id platform;
  cl_device_id device;
  cl_device_fp_config floats;
  require(clGetPlatformIDs(1, &platform, 0), "clGetPlatformIDs");
  require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, 0), "clGetDeviceIDs");
  require(clGetDeviceInfo(device, CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, 0), "clGetDeviceInfo");
  cl_context context = clCreateContext(0, 1, &device, 0, 0, 0);
  queue = clCreateCommandQueueWithProperties(context, device, 0, 0);
  program = clCreateProgramWithSource(context, 1, &source, 0, 0);
  // C's accuracy, which ompzc asks for too.
  int exact = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  const char *options = exact ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
  require(clBuildProgram(program, 1, &device, options, 0, 0), "clBuildProgram");
}

static void run(void) {
  cl_uint dimensions = global[1] > 1 ? 2 : 1;
  require(clEnqueueNDRangeKernel(queue, kernel, dimensions, 0, global, local, 0, 0, 0), "a launch");
  require(clFinish(queue), "clFinish");
}

static void run_dot(void) {
  run();
  dot = 0;
  for (int block = 0; block < BLOCKS; block++) dot += sums[block];
}

typedef struct {
  int (*check)(void);
  int n;
  void *arrays[6]; // the CPU drivers take any host address
} Problem;

static void time_kernel(const char *name, const Problem *problem, size_t width, size_t height, size_t size) {
  kernel = clCreateKernel(program, name, 0);
  cl_uint index = 0;
  for (; problem->arrays[index]; index++) require(clSetKernelArgSVMPointer(kernel, index, problem->arrays[index]), name);
  require(clSetKernelArg(kernel, index, sizeof problem->n, &problem->n), name);
  global[0] = (width + size - 1) / size * size, global[1] = height, local[0] = size, local[1] = 1;
  char label[64];
  snprintf(label, sizeof label, "%s/%zu", name, size);
  measure(label, problem->check == check_dot ? run_dot : run, problem->check);
}

int main(int argc, char **argv) {
  set_up();
  open_device(argv[1]);
  Problem triad = {check_triad, LENGTH, {a, b, c}}, product = {check_dot, LENGTH, {sums, b, c}};
  Problem stencil = {check_stencil, SIDE, {smoothed, grid}}, spmv = {check_spmv, ROWS, {y, starts, columns, values, x}};
  Problem histogram = {check_histogram, SAMPLES, {bins, samples}}, nbody = {check_nbody, BODIES, {pulls, bodies}};
  for (size_t size = 128; size <= 1024; size *= 8) {
    time_kernel("triad_items", &triad, LENGTH, 1, size);
    time_kernel("stencil_items", &stencil, SIDE - 2, SIDE - 2, size);
    time_kernel("spmv_items", &spmv, ROWS, 1, size);
  }
  time_kernel("triad_blocks", &triad, BLOCKS, 1, 1);
  time_kernel("dot_scalar", &product, BLOCKS, 1, 1);
  time_kernel("dot_vectors", &product, BLOCKS, 1, 1);
  time_kernel("stencil_rows", &stencil, SIDE - 2, 1, 1);
  time_kernel("spmv_pairs", &spmv, BLOCKS, 1, 1);
  time_kernel("spmv_vectors", &spmv, BLOCKS, 1, 1);
  time_kernel("histogram_items", &histogram, SAMPLES, 1, 1024);
  time_kernel("histogram_blocks", &histogram, BLOCKS, 1, 1);
  time_kernel("nbody_items", &nbody, BODIES, 1, 128);
  time_kernel("nbody_vectors", &nbody, BODIES / 8, 1, 8);
  time_kernel("nbody_wide", &nbody, BODIES / 16, 1, 4);
}
