/* What ompzc offers beyond OpenMP: OpenCL buffers for libraries, and memory plans.
 *
 * Compile with -I$(ompzc includedir) -L$(ompzc libdir), or with `ompzc cc`. */
#ifndef OMPZC_H
#define OMPZC_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Device memory as an OpenCL library, such as CLBlast, takes it. */
typedef struct {
  /* A cl_mem in the context that `omp interop` gives, or null. It is the memory itself, not a copy. */
  struct _cl_mem *buffer;
  /* Where the range starts in the buffer, in bytes. */
  size_t offset;
  /* Null, or why there is no buffer and what to do. It stays valid. */
  const char *error;
} ompzc_opencl_buffer;

/* `pointer` is the host address of mapped data, or a device address. Wait for the library's work, as
 * `omp interop use` does, before OpenMP uses the memory again. Release the buffer with
 * clReleaseMemObject before the memory is unmapped or freed. */
ompzc_opencl_buffer ompzc_get_opencl_buffer(const void *pointer, size_t bytes, int device);

/* Memory plans, for codes that process one event after another and lay their memory out once.
 *
 * A plan serves named resources from one pool. While a resource is allocated it is present on the
 * plan's device, so ordinary target regions use it through its host pointer, and move nothing.
 * Transfers are explicit, and cost nothing under zero-copy.
 *
 *     low addresses | permanent | this event -->        <-- stack | high addresses
 *
 * One thread at a time may use a plan. Running out of room is reported to the caller. Breaking any
 * other rule here ends the program with a message that names the resource. */
typedef struct ompzc_plan ompzc_plan;
typedef int ompzc_resource;

enum {
  /* Which way the resource travels in the bulk copies. */
  OMPZC_SCRATCH = 0,
  OMPZC_INPUT = 1 << 0,
  OMPZC_OUTPUT = 1 << 1,
  OMPZC_INOUT = OMPZC_INPUT | OMPZC_OUTPUT,

  /* Survives ompzc_plan_reset. It must be allocated before anything of an event is. */
  OMPZC_PERMANENT = 1 << 2,
  /* Allocated by hand between ompzc_plan_push and ompzc_plan_pop, which releases it. */
  OMPZC_STACK = 1 << 3,
  /* The host memory is the caller's: see ompzc_plan_set_external. */
  OMPZC_EXTERNAL = 1 << 4,
  /* Left out of ompzc_plan_allocate_all. */
  OMPZC_MANUAL_ALLOCATION = 1 << 5,
  /* Left out of the bulk copies. */
  OMPZC_MANUAL_TRANSFER = 1 << 6
};

/* In bytes, padding included. */
typedef struct {
  size_t capacity, permanent, event, stack, peak;
} ompzc_plan_usage;

/* Returns null if there is no memory for the pool. */
ompzc_plan *ompzc_plan_create(int device, size_t pool_bytes);
void ompzc_plan_destroy(ompzc_plan *plan);

/* Registers a resource. Its memory is aligned to 128 bytes. The name appears in traces. */
ompzc_resource ompzc_plan_add(ompzc_plan *plan, const char *name, unsigned flags, size_t bytes);

/* The next three apply to a resource that is not allocated. */
void ompzc_plan_resize(ompzc_plan *plan, ompzc_resource resource, size_t bytes);
void ompzc_plan_set_external(ompzc_plan *plan, ompzc_resource resource, void *host, size_t bytes);
/* Members of one group take turns in the same memory. Each is allocated and released by hand, and
 * allocating one while another is allocated is an error. */
void ompzc_plan_set_reuse_group(ompzc_plan *plan, ompzc_resource resource, unsigned group);

/* Allocates whatever is not allocated yet, permanent resources first, except for manual ones, stack
 * ones and members of groups. Returns 0, or -1 if there is no room. */
int ompzc_plan_allocate_all(ompzc_plan *plan);
/* Returns the host pointer, or null if there is no room. */
void *ompzc_plan_allocate(ompzc_plan *plan, ompzc_resource resource);
/* Says what last found no room, and how much it needed. Valid until the next allocation. */
const char *ompzc_plan_error(ompzc_plan *plan);
/* The host pointer of an allocated resource. */
void *ompzc_plan_pointer(ompzc_plan *plan, ompzc_resource resource);

/* Ends a resource's life early. Only its group, a pop or a reset uses its memory again. An output
 * must have been copied first, unless its transfer is manual. */
void ompzc_plan_release(ompzc_plan *plan, ompzc_resource resource);
void ompzc_plan_push(ompzc_plan *plan);
void ompzc_plan_pop(ompzc_plan *plan);
/* Ends an event: releases all that is not permanent, and empties the stack. */
void ompzc_plan_reset(ompzc_plan *plan);

/* Copy every allocated input to the device, or every allocated output to the host. */
void ompzc_plan_copy_inputs(ompzc_plan *plan);
void ompzc_plan_copy_outputs(ompzc_plan *plan);
/* Copy one resource, whatever its flags. */
void ompzc_plan_copy_to_device(ompzc_plan *plan, ompzc_resource resource);
void ompzc_plan_copy_to_host(ompzc_plan *plan, ompzc_resource resource);

ompzc_plan_usage ompzc_plan_get_usage(ompzc_plan *plan);

#ifdef __cplusplus
}
#endif

#endif
