// The little of OpenCL that opencl.c uses, so that `ompzc selftest` can build it where OpenCL's headers
// and its link library are not installed.
#include <dlfcn.h>
#include <stddef.h>

enum { DEVICE_TYPE = 0x1000, DEVICE_SINGLE_FP_CONFIG = 0x101B, DEVICE_NAME = 0x102B };
enum { TYPE_CPU = 1 << 1, EXACT_DIVIDE_SQRT = 1 << 7, MEM_COPY_HOST_PTR = 1 << 5 };
static const unsigned long TYPE_ALL = 0xFFFFFFFF;

typedef void *Handle;
static int (*clGetPlatformIDs)(unsigned, Handle *, unsigned *);
static int (*clGetDeviceIDs)(Handle, unsigned long, unsigned, Handle *, unsigned *);
static int (*clGetDeviceInfo)(Handle, unsigned, size_t, void *, size_t *);
static Handle (*clCreateContext)(void *, unsigned, Handle *, void *, void *, int *);
static Handle (*clCreateCommandQueue)(Handle, Handle, unsigned long, int *);
static Handle (*clCreateProgramWithSource)(Handle, unsigned, const char **, size_t *, int *);
static int (*clBuildProgram)(Handle, unsigned, Handle *, const char *, void *, void *);
static Handle (*clCreateKernel)(Handle, const char *, int *);
static Handle (*clCreateBuffer)(Handle, unsigned long, size_t, void *, int *);
static int (*clReleaseMemObject)(Handle);
static int (*clSetKernelArg)(Handle, unsigned, size_t, const void *);
static int (*clSetKernelArgSVMPointer)(Handle, unsigned, const void *);
static int (*clEnqueueNDRangeKernel)(Handle, Handle, unsigned, size_t *, size_t *, size_t *, unsigned, void *, void *);
static int (*clEnqueueReadBuffer)(Handle, Handle, unsigned, size_t, size_t, void *, unsigned, void *, void *);
static int (*clFinish)(Handle);

static int load_opencl(void) {
  void *library = dlopen("libOpenCL.so.1", RTLD_NOW);
#define FIND(name) (name = dlsym(library, #name))
  return library && FIND(clGetPlatformIDs) && FIND(clGetDeviceIDs) && FIND(clGetDeviceInfo) &&
         FIND(clCreateContext) && FIND(clCreateCommandQueue) && FIND(clCreateProgramWithSource) &&
         FIND(clBuildProgram) && FIND(clCreateKernel) && FIND(clCreateBuffer) && FIND(clReleaseMemObject) &&
         FIND(clSetKernelArg) && FIND(clSetKernelArgSVMPointer) && FIND(clEnqueueNDRangeKernel) &&
         FIND(clEnqueueReadBuffer) && FIND(clFinish);
}
