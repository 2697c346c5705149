// `interop` hands out real OpenCL objects, and its queue is ordered with OpenMP's tasks.
#define CL_TARGET_OPENCL_VERSION 200
#include "check.h"
#include <CL/cl.h>

static void opencl_objects_work(void) {
  omp_interop_t object = omp_interop_none;
  int code, *memory = omp_target_alloc(sizeof(int), DEVICE), pattern = 77, seen = 0;
#pragma omp interop init(targetsync : object)
  CHECK(omp_get_interop_int(object, omp_ipr_fr_id, &code) == omp_ifr_opencl && code == omp_irc_success);
  CHECK(!strcmp(omp_get_interop_str(object, omp_ipr_fr_name, NULL), "opencl"));
  cl_command_queue queue = omp_get_interop_ptr(object, omp_ipr_targetsync, NULL);
  cl_context context;
  cl_device_id device;
  cl_platform_id platform;
  CHECK(!clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL));
  CHECK(!clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL));
  CHECK(!clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL));
  CHECK(context == omp_get_interop_ptr(object, omp_ipr_device_context, NULL));
  CHECK(device == omp_get_interop_ptr(object, omp_ipr_device, NULL));
  CHECK(platform == omp_get_interop_ptr(object, omp_ipr_platform, NULL));

  CHECK(!clEnqueueSVMMemFill(queue, memory, &pattern, sizeof pattern, sizeof pattern, 0, NULL, NULL));
#pragma omp interop use(object) depend(out : seen)
#pragma omp target is_device_ptr(memory) map(from : seen) depend(inout : seen) nowait
  seen = *memory;
#pragma omp interop destroy(object) depend(in : seen)
  CHECK(seen == 77 && object == omp_interop_none);
}

static void wrong_questions_get_their_codes(void) {
  omp_interop_t object = omp_interop_none;
  int code;
  CHECK(!omp_get_interop_int(object, omp_ipr_device_num, &code) && code == omp_irc_empty);
#pragma omp interop init(target : object)
#pragma omp target
  {}
  CHECK(omp_get_interop_int(object, omp_ipr_device_num, &code) == DEVICE && code == omp_irc_success);
  CHECK(!omp_get_interop_ptr(object, omp_ipr_targetsync, &code) && code == omp_irc_no_value);
  CHECK(!omp_get_interop_int(object, omp_ipr_device, &code) && code == omp_irc_type_ptr);
  CHECK(!omp_get_interop_str(object, omp_ipr_vendor, &code) && code == omp_irc_type_int);
  CHECK(!omp_get_interop_ptr(object, 5, &code) && code == omp_irc_out_of_range);
  CHECK(!strcmp(omp_get_interop_name(object, omp_ipr_device_context), "device_context"));
  CHECK(omp_get_interop_type_desc(object, omp_ipr_device) && omp_get_interop_rc_desc(object, code));
#pragma omp interop destroy(object)
}

MAIN(CASE(opencl_objects_work), CASE(wrong_questions_get_their_codes))
