// Times the hand-written kernels, in each style and at each work-group size worth trying on the device.
// Usage: opencl KERNELS.cl [PROBLEM DEVICE_NAME]. A line is named "problem_style/size".
#include "opencl.h"
#include "problems.h"

enum { BLOCKS = 64, TREES = 1024 };

static Handle context, queue, program, kernel;
static int is_cpu;
static const char *wanted;
static size_t global[2], local[2];
static double sums[TREES];

static void require(int status, const char *what) {
  if (status) fprintf(stderr, "%s failed with %d\n", what, status), exit(1);
}

// The first with this name, or the very first.
static Handle find_device(const char *name) {
  Handle platforms[16] = {0};
  require(!load_opencl() || clGetPlatformIDs(15, platforms, 0), "finding a driver");
  for (Handle *platform = platforms; *platform; platform++) {
    Handle devices[65] = {0};
    clGetDeviceIDs(*platform, TYPE_ALL, 64, devices, 0);
    for (Handle *device = devices; *device; device++) {
      char own[1024] = "";
      clGetDeviceInfo(*device, DEVICE_NAME, sizeof own, own, 0);
      for (size_t end = strlen(own); end && own[end - 1] == ' ';) own[--end] = 0;
      if (!name || strcmp(own + strspn(own, " "), name) == 0) return *device;
    }
  }
  return require(1, "finding the device"), NULL;
}

static void open_device(const char *path, Handle device) {
  static char text[1 << 16];
  const char *source = text;
  FILE *file = fopen(path, "r");
  require(!file || !fread(text, 1, sizeof text - 1, file), "reading the kernels");
  unsigned long floats, type;
  require(clGetDeviceInfo(device, DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, 0), "clGetDeviceInfo");
  require(clGetDeviceInfo(device, DEVICE_TYPE, sizeof type, &type, 0), "clGetDeviceInfo");
  is_cpu = type == TYPE_CPU;
  context = clCreateContext(0, 1, &device, 0, 0, 0);
  queue = clCreateCommandQueue(context, device, 0, 0);
  program = clCreateProgramWithSource(context, 1, &source, 0, 0);
  // C's accuracy, which ompzc asks for too.
  const char *options = floats & EXACT_DIVIDE_SQRT ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
  require(clBuildProgram(program, 1, &device, options, 0, 0), "clBuildProgram");
}

typedef struct {
  void *data;
  size_t bytes;
} Array;
#define ARRAY(name, count) {name, (count) * sizeof *name}

typedef struct {
  void (*run)(void);
  int (*check)(void);
  int n;
  Array arrays[6]; // the result first
} Problem;

// Of the kernel that is being timed. The CPU drivers take any host address, and need no buffers.
static const Array *result;
static Handle buffers[6];

static void run(void) {
  unsigned dimensions = global[1] > 1 ? 2 : 1;
  require(clEnqueueNDRangeKernel(queue, kernel, dimensions, 0, global, local, 0, 0, 0), "a launch");
  require(clFinish(queue), "clFinish");
}

static void fetch(void) {
  if (!is_cpu) require(clEnqueueReadBuffer(queue, buffers[0], 1, 0, result->bytes, result->data, 0, 0, 0), "a read");
}

static void run_dot(void) {
  run(), fetch();
  dot = 0;
  for (size_t group = 0; group < global[0] / local[0]; group++) dot += sums[group];
}

static void run_many(void) {
  for (int round = 0; round < LAUNCHES; round++) run();
}

static void time_kernel(const char *name, const Problem *problem, size_t width, size_t height, size_t size) {
  if (!is_wanted(name, wanted)) return;
  int status;
  kernel = clCreateKernel(program, name, &status), result = problem->arrays;
  require(status, name);
  unsigned count = 0;
  for (const Array *array = result; array->data; array++, count++) {
    if (!is_cpu) buffers[count] = clCreateBuffer(context, MEM_COPY_HOST_PTR, array->bytes, array->data, 0);
    require(is_cpu ? clSetKernelArgSVMPointer(kernel, count, array->data)
                   : !buffers[count] || clSetKernelArg(kernel, count, sizeof(Handle), &buffers[count]), name);
  }
  require(clSetKernelArg(kernel, count, sizeof problem->n, &problem->n), name);
  global[0] = (width + size - 1) / size * size, global[1] = height, local[0] = size, local[1] = 1;
  char label[64];
  snprintf(label, sizeof label, "%s/%zu", name, size);
  measure(label, problem->run, fetch, problem->check);
  while (!is_cpu && count) clReleaseMemObject(buffers[--count]);
}

int main(int argc, char **argv) {
  set_up();
  wanted = argv[2];
  open_device(argv[1], find_device(argc > 3 ? argv[3] : NULL));
  Problem triad = {run, check_triad, LENGTH, {ARRAY(a, LENGTH), ARRAY(b, LENGTH), ARRAY(c, LENGTH)}};
  Problem product = {run_dot, check_dot, LENGTH, {ARRAY(sums, TREES), ARRAY(b, LENGTH), ARRAY(c, LENGTH)}};
  Problem stencil = {run, check_stencil, SIDE, {ARRAY(smoothed, SIDE * SIDE), ARRAY(grid, SIDE * SIDE)}};
  Problem spmv = {run, check_spmv, ROWS, {ARRAY(y, ROWS), ARRAY(starts, ROWS + 1), ARRAY(columns, ENTRIES),
                                          ARRAY(values, ENTRIES), ARRAY(x, ROWS)}};
  Problem histogram = {run, check_histogram, SAMPLES, {ARRAY(bins, BINS), ARRAY(samples, SAMPLES)}};
  Problem nbody = {run, check_nbody, BODIES, {ARRAY(pulls, 3 * BODIES), ARRAY(bodies, 4 * BODIES)}};
  Problem launch = {run_many, check_launch, LAUNCH_WIDTH, {ARRAY(bins, BINS)}};
  time_kernel("launch_items", &launch, LAUNCH_WIDTH, 1, LAUNCH_WIDTH);
  for (int is_large = 0; is_large < 2; is_large++) {
    size_t size = !is_large ? 128 : is_cpu ? 1024 : 256;
    time_kernel("triad_items", &triad, LENGTH, 1, size);
    time_kernel("stencil_items", &stencil, SIDE - 2, SIDE - 2, size);
    time_kernel("spmv_items", &spmv, ROWS, 1, size);
    time_kernel("histogram_items", &histogram, SAMPLES, 1, size);
    time_kernel("nbody_items", &nbody, BODIES, 1, size / (is_large ? 4 : 1));
    if (is_cpu) continue;
    time_kernel("dot_tree", &product, TREES * size, 1, size);
    time_kernel("spmv_warps", &spmv, ROWS * 32, 1, size);
  }
  if (!is_cpu) return 0;
  time_kernel("triad_blocks", &triad, BLOCKS, 1, 1);
  time_kernel("dot_scalar", &product, BLOCKS, 1, 1);
  time_kernel("dot_vectors", &product, BLOCKS, 1, 1);
  time_kernel("stencil_rows", &stencil, SIDE - 2, 1, 1);
  time_kernel("spmv_pairs", &spmv, BLOCKS, 1, 1);
  time_kernel("spmv_vectors", &spmv, BLOCKS, 1, 1);
  time_kernel("histogram_blocks", &histogram, BLOCKS, 1, 1);
  time_kernel("nbody_vectors", &nbody, BODIES / 8, 1, 8);
  time_kernel("nbody_wide", &nbody, BODIES / 16, 1, 4);
}
