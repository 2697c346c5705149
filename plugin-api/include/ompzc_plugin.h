/* The interface between the ompzc runtime and a device plugin, version 1. docs/plugins.md has the
 * rules that the types cannot say. */
#ifndef OMPZC_PLUGIN_H
#define OMPZC_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OMPZC_PLUGIN_VERSION 1
/* Every block from `allocate` starts at a multiple of this. */
#define OMPZC_BLOCK_ALIGNMENT 64

/* UTF-8 with no terminator. */
typedef struct { const char *data; size_t length; } ompzc_text;

enum { OMPZC_FAILED, OMPZC_OUT_OF_MEMORY, OMPZC_UNSUPPORTED, OMPZC_BAD_IMAGE };
/* Null is success. The runtime reads a failure, and then passes it to `drop_failure`. */
typedef struct { uint32_t kind; ompzc_text message; } ompzc_failure;

enum { OMPZC_MEMORY_AUTO, OMPZC_MEMORY_USM, OMPZC_MEMORY_SVM, OMPZC_MEMORY_BUFFER };
typedef struct { uint32_t memory; /* the user's OMPZC_MEMORY */ } ompzc_options;

enum { OMPZC_CPU, OMPZC_GPU, OMPZC_ACCELERATOR };
enum {
  /* Executes inside the process, and runs a native kernel on the thread that launches it. */
  OMPZC_NATIVE_IMAGES = 1 << 0,
  OMPZC_OPENCL_IMAGES = 1 << 1,
  /* Kernels can use any host address. */
  OMPZC_REACHES_HOST_MEMORY = 1 << 2,
  OMPZC_SHARES_HOST_RAM = 1 << 3,
  /* Offers OMPZC_HOST_BLOCK and OMPZC_SHARED_BLOCK. */
  OMPZC_HOST_VISIBLE_MEMORY = 1 << 4,
  /* On an idle queue, a copy of up to 1 MiB is a plain memcpy. */
  OMPZC_IMMEDIATE_COPIES = 1 << 5,
  /* The host may not touch a host-visible block while a kernel that can reach it runs. A kernel
   * reaches an OMPZC_HOST_BLOCK only if an argument points into it. */
  OMPZC_COARSE_GRAINED_HOST_VISIBLE = 1 << 6,
  OMPZC_HOST_VISIBLE_BY_TURNS = 1 << 6
};

/* The texts live as long as the plugin. */
typedef struct {
  ompzc_text name, vendor, driver;
  ompzc_text memory;       /* the back end that serves device memory */
  ompzc_text memory_notes; /* lines for `ompzc devices` */
  ompzc_text reach_reason; /* why it does or does not reach host memory: "it has ..." */
  uint64_t total_bytes;
  uint32_t device_type, capabilities;
} ompzc_device_info;

/* Host and shared blocks have one address for both sides. Only a shared one may migrate. */
enum { OMPZC_DEVICE_BLOCK, OMPZC_HOST_BLOCK, OMPZC_SHARED_BLOCK };

enum { OMPZC_HOST_TO_DEVICE, OMPZC_DEVICE_TO_HOST, OMPZC_WITHIN_DEVICE };
typedef struct { uint64_t destination, source, bytes; uint32_t direction; } ompzc_transfer;

enum { OMPZC_NATIVE_IMAGE, OMPZC_OPENCL_IMAGE };
typedef struct {
  const uint8_t *data; /* valid only during the call */
  size_t length;
  uint64_t host_address; /* inside the executable or library that holds the image */
  uint32_t kind;
  uint32_t device_number, device_count; /* what a kernel's omp_get_* routines answer */
} ompzc_image_source;

enum { OMPZC_READ_ONLY = 1 };
typedef struct { uint64_t address, bytes, flags; } ompzc_global;

typedef struct {
  uint64_t value;  /* a device address, or a scalar's bits */
  uint64_t anchor; /* inside the storage that `value` refers to; 0 if none is known */
} ompzc_argument;

enum { OMPZC_NO_HIDDEN_PARAMETER = 1 };
typedef struct {
  const ompzc_argument *arguments; /* those after the hidden first parameter */
  size_t count;
  uint64_t trip_count; /* 0 if unknown */
  int32_t teams;       /* 0 if unspecified, -1 without a teams construct */
  uint32_t threads;    /* 0 if unspecified */
  uint32_t group_memory, flags;
} ompzc_launch;

/* All 0 where there is none. */
typedef struct {
  uint32_t foreign_runtime; /* omp_interop_fr_t */
  uint32_t vendor_id;       /* PCI */
  uint64_t platform, device, context, queue;
} ompzc_interop;

typedef struct {
  uint64_t start_ns; /* from any origin that stays the same */
  uint64_t duration_ns;
} ompzc_timing;

enum { OMPZC_HAS_OUTPUT = 1 };
typedef struct { void *event; uint32_t flags; } ompzc_submission;

typedef struct {
  uint32_t version; /* OMPZC_PLUGIN_VERSION */
  uint32_t size;    /* sizeof(ompzc_plugin) */
  ompzc_text name;  /* the `plugin` of traces */
  void (*drop_failure)(ompzc_failure *);

  ompzc_failure *(*start)(const ompzc_options *, void **plugin, size_t *devices);
  ompzc_failure *(*describe)(void *plugin, size_t index, ompzc_device_info *);
  ompzc_failure *(*open)(void *plugin, size_t index, void **device);

  ompzc_failure *(*allocate)(void *device, uint32_t kind, uint64_t bytes, uint64_t *address);
  ompzc_failure *(*free)(void *device, uint32_t kind, uint64_t address);

  ompzc_failure *(*create_queue)(void *device, void **queue);
  ompzc_failure *(*drop_queue)(void *device, void *queue);
  ompzc_failure *(*copy)(void *device, void *queue, const ompzc_transfer *);
  ompzc_failure *(*fill)(void *device, void *queue, uint64_t address, uint64_t bytes, uint8_t value);
  ompzc_failure *(*finish)(void *device, void *queue);

  ompzc_failure *(*load_image)(void *device, const ompzc_image_source *, void **image);
  ompzc_failure *(*drop_image)(void *device, void *image);
  /* Leaves the address 0 if there is no such variable. */
  ompzc_failure *(*find_global)(void *device, void *image, ompzc_text name, ompzc_global *);
  ompzc_failure *(*find_kernel)(void *device, void *image, ompzc_text name, void **kernel);
  ompzc_failure *(*drop_kernel)(void *device, void *kernel);
  ompzc_failure *(*launch)(void *device, void *queue, void *kernel, const ompzc_launch *);

  /* These two may do nothing. */
  ompzc_failure *(*interop)(void *device, void *queue, ompzc_interop *);
  ompzc_failure *(*prefetch)(void *device, void *queue, uint64_t address, uint64_t bytes);

  /* The rest may be null. They time the work that is queued between a start and a stop. */
  ompzc_failure *(*start_timing)(void *device, void *queue);
  ompzc_failure *(*stop_timing)(void *device, void *queue);
  /* The oldest timing not yet taken, after `finish`. Leaves the duration 0 if there is none. */
  ompzc_failure *(*take_timing)(void *device, void *queue, ompzc_timing *);

  ompzc_failure *(*submit)(void *device, void *queue, ompzc_submission *);
  ompzc_failure *(*poll_event)(void *device, void *event, uint32_t *ended);
  ompzc_failure *(*wait_event)(void *device, void *event);
  ompzc_failure *(*queue_after)(void *device, void *queue, void *event);
  ompzc_failure *(*drop_event)(void *device, void *event);
} ompzc_plugin;

/* The one symbol that a plugin exports. */
const ompzc_plugin *ompzc_plugin_table(void);

#ifdef __cplusplus
}
#endif

#endif
