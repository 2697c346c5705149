/* The interface between the ompzc runtime and a device plugin. docs/plugins.md has the rules that the
 * types cannot say. Generated from plugin-api/src by tests/suite/plugin_header.rs; do not edit. */
#ifndef OMPZC_PLUGIN_H
#define OMPZC_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Every block from `allocate` starts at a multiple of this. */
#define OMPZC_BLOCK_ALIGNMENT 64

/* The kind of a failure. */
enum {
  OMPZC_FAILED = 0,
  /* The runtime may release memory and try again. */
  OMPZC_OUT_OF_MEMORY = 1,
  OMPZC_UNSUPPORTED = 2,
  OMPZC_BAD_IMAGE = 3
};

enum {
  OMPZC_CPU = 0,
  OMPZC_GPU = 1,
  OMPZC_ACCELERATOR = 2
};

/* The kind of a block. */
enum {
  /* Only the device need be able to touch it. */
  OMPZC_DEVICE_BLOCK = 0,
  /* Stays in system RAM; host and device use the same address. */
  OMPZC_HOST_BLOCK = 1,
  /* May migrate; host and device use the same address. */
  OMPZC_SHARED_BLOCK = 2
};

/* The user's `OMPZC_MEMORY`. */
enum {
  OMPZC_MEMORY_AUTO = 0,
  OMPZC_MEMORY_USM = 1,
  OMPZC_MEMORY_SVM = 2,
  OMPZC_MEMORY_BUFFER = 3
};

enum {
  /* An ELF shared object for the host's processor. */
  OMPZC_NATIVE_IMAGE = 0,
  /* OpenCL C with its tables, from `ompzc cc`. */
  OMPZC_OPENCL_IMAGE = 1
};

enum {
  OMPZC_HOST_TO_DEVICE = 0,
  OMPZC_DEVICE_TO_HOST = 1,
  OMPZC_WITHIN_DEVICE = 2
};

/* What a device promises. */
enum {
  /* Executes inside the process. A native kernel runs on the thread that launches it. */
  OMPZC_NATIVE_IMAGES = 1 << 0,
  OMPZC_OPENCL_IMAGES = 1 << 1,
  /* Kernels can use any host address. */
  OMPZC_REACHES_HOST_MEMORY = 1 << 2,
  OMPZC_SHARES_HOST_RAM = 1 << 3,
  /* Offers host blocks and shared blocks. */
  OMPZC_HOST_VISIBLE_MEMORY = 1 << 4,
  /* On an idle queue, a copy of up to 1 MiB is a plain `memcpy`. */
  OMPZC_IMMEDIATE_COPIES = 1 << 5,
  /* While a kernel that can reach a host-visible block runs, the host may not touch any of it.
   * A kernel reaches a host block only if an argument points into it. */
  OMPZC_COARSE_GRAINED_HOST_VISIBLE = 1 << 6,
  /* An older name for the same. */
  OMPZC_HOST_VISIBLE_BY_TURNS = 1 << 6,
  /* It can `import` the host's pages, if `check_imports` agrees. */
  OMPZC_IMPORTS_HOST_PAGES = 1 << 7,
  /* An import's address works wherever a block's does. Without this it serves only for
   * copies, and as an argument that the kernel neither stores nor turns into a number. */
  OMPZC_IMPORTS_HAVE_ADDRESSES = 1 << 8,
  /* Its driver copies a host-visible block for each kernel that can reach it. */
  OMPZC_COPIES_HOST_VISIBLE = 1 << 9,
  /* Another of the plugin's devices is the same hardware, under a better driver. */
  OMPZC_DUPLICATE = 1 << 10
};

/* A variable of a loaded image. */
typedef struct {
  uint64_t address;
  uint64_t bytes;
  uint64_t flags;
} ompzc_global;

enum {
  /* In a global's `flags`. */
  OMPZC_READ_ONLY = 1
};

typedef struct {
  /* A device address, or a scalar's bits. */
  uint64_t value;
  /* A device address inside the storage that `value` refers to, or 0 if none is known. `value`
   * itself lies outside it when an array section does not start at element 0. */
  uint64_t anchor;
} ompzc_argument;

enum {
  /* In a launch's `flags`: the kernel predates the hidden first parameter. */
  OMPZC_NO_HIDDEN_PARAMETER = 1
};

/* The foreign runtime's objects, as addresses; 0 where there is none. */
typedef struct {
  /* OpenMP's `omp_interop_fr_t`; 0 is none. */
  uint32_t foreign_runtime;
  /* As on the PCI bus. */
  uint32_t vendor_id;
  uint64_t platform;
  uint64_t device;
  uint64_t context;
  uint64_t queue;
} ompzc_interop;

/* Where the foreign runtime finds some of a device's memory. */
typedef struct {
  /* A `cl_mem`, with one reference that is the program's. */
  uint64_t buffer;
  /* In bytes. */
  uint64_t offset;
} ompzc_interop_buffer;

/* When some work ran, by the device's clock. */
typedef struct {
  /* From any origin that stays the same. */
  uint64_t start_ns;
  uint64_t duration_ns;
} ompzc_timing;

/* The time that a call spent on getting code ready to run. */
typedef struct {
  uint64_t duration_ns;
  uint32_t flags;
} ompzc_build;

enum {
  /* In a build's `flags`: the call neither ran a compiler nor waited for one. */
  OMPZC_CACHED = 1
};

/* How far `precompile` has come, in programs. A kernel may have several. */
typedef struct {
  uint64_t total;
  /* Those that the cache had already. */
  uint64_t cached;
  uint64_t compiled;
} ompzc_progress;

/* Changes only when an existing field changes. New functions go at the end of the table, whose
 * `size` says which ones a plugin has. */
#define OMPZC_PLUGIN_VERSION 1

/* UTF-8 with no terminator. */
typedef struct {
  const char *data;
  size_t length;
} ompzc_text;

/* Null is success. The runtime reads a failure, and then passes it to `drop_failure`. */
typedef struct {
  uint32_t kind;
  ompzc_text message;
} ompzc_failure;

typedef struct {
  /* The user's `OMPZC_MEMORY`. */
  uint32_t memory;
} ompzc_options;

/* Its texts live as long as the plugin. */
typedef struct {
  ompzc_text name;
  ompzc_text vendor;
  ompzc_text driver;
  /* The back end that serves device memory. */
  ompzc_text memory;
  /* Lines for `ompzc devices`. */
  ompzc_text memory_notes;
  /* Why it does or does not reach host memory: "it has ...". */
  ompzc_text reach_reason;
  uint64_t total_bytes;
  uint32_t device_type;
  uint32_t capabilities;
} ompzc_device_info;

typedef struct {
  uint64_t destination;
  uint64_t source;
  uint64_t bytes;
  uint32_t direction;
} ompzc_transfer;

typedef struct {
  /* Valid only during the call. */
  const uint8_t *data;
  size_t length;
  /* Inside the executable or library that holds the image. */
  uint64_t host_address;
  uint32_t kind;
  /* These two are what a kernel's `omp_get_device_num` and `omp_get_num_devices` answer. */
  uint32_t device_number;
  uint32_t device_count;
} ompzc_image_source;

typedef struct {
  /* Those after the hidden first parameter. */
  const ompzc_argument *arguments;
  size_t count;
  /* Iterations of the distributed loop; 0 if unknown. */
  uint64_t trip_count;
  /* `num_teams`; 0 if unspecified, -1 without a `teams` construct. */
  int32_t teams;
  /* `thread_limit`; 0 if unspecified. */
  uint32_t threads;
  /* Bytes of dynamic work-group memory. The built-in plugins ignore it. */
  uint32_t group_memory;
  uint32_t flags;
} ompzc_launch;

typedef struct {
  /* It lives as long as the plugin, and stays empty if the plugin does not choose the layout. */
  ompzc_text shape;
  uint64_t teams;
  /* Of each team. */
  uint64_t threads;
} ompzc_layout;

typedef struct {
  /* Stays null if all of the queue's work has ended. */
  void *event;
  uint32_t flags;
} ompzc_submission;

enum {
  /* In a submission's `flags`: one of its kernels may print or fail an assertion. */
  OMPZC_HAS_OUTPUT = 1
};

typedef struct {
  /* The most programs to compile at a time. */
  size_t jobs;
  /* Called on the caller's thread, at the start and after each step. */
  void (*report)(void *context, const ompzc_progress *);
  void *context;
} ompzc_precompilation;

typedef struct {
  /* `OMPZC_PLUGIN_VERSION`. */
  uint32_t version;
  /* `sizeof` the plugin's table. */
  uint32_t size;
  /* The `plugin` of traces. */
  ompzc_text name;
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
  /* Leaves the address 0 when there is no such variable. */
  ompzc_failure *(*find_global)(void *device, void *image, ompzc_text name, ompzc_global *);
  ompzc_failure *(*find_kernel)(void *device, void *image, ompzc_text name, void **kernel);
  ompzc_failure *(*drop_kernel)(void *device, void *kernel);
  ompzc_failure *(*launch)(void *device, void *queue, void *kernel, const ompzc_launch *);
  /* This and `prefetch` may do nothing. */
  ompzc_failure *(*interop)(void *device, void *queue, ompzc_interop *);
  ompzc_failure *(*prefetch)(void *device, void *queue, uint64_t address, uint64_t bytes);
  /* The rest may be null. These three time the work that is queued between a start and a stop. */
  ompzc_failure *(*start_timing)(void *device, void *queue);
  ompzc_failure *(*stop_timing)(void *device, void *queue);
  /* The oldest timing not yet taken, once its work has ended. Leaves the duration 0 if there is none. */
  ompzc_failure *(*take_timing)(void *device, void *queue, ompzc_timing *);
  /* A plugin has all five of these, or none. `submit` makes one submission of the work since the
   * last `submit` or `finish`, and starts it without waiting. */
  ompzc_failure *(*submit)(void *device, void *queue, ompzc_submission *);
  /* This and `wait_event` give the failure of a submission that has ended and failed. */
  ompzc_failure *(*poll_event)(void *device, void *event, uint32_t *ended);
  ompzc_failure *(*wait_event)(void *device, void *event);
  /* Holds back the queue's later work until the event has ended. */
  ompzc_failure *(*queue_after)(void *device, void *queue, void *event);
  ompzc_failure *(*drop_event)(void *device, void *event);
  /* Fails if the device lacks something that one of the image's kernels needs. */
  ompzc_failure *(*check_image)(void *plugin, size_t index, const ompzc_image_source *);
  /* Lines for `ompzc devices`, which live as long as the plugin. The index after the last
   * device's stands for the machine. */
  ompzc_failure *(*remarks)(void *plugin, size_t index, ompzc_text *);
  /* A plugin with `OMPZC_IMPORTS_HOST_PAGES` has these three. The first fails, as unsupported,
   * if the driver would only copy the pages. */
  ompzc_failure *(*check_imports)(void *device);
  ompzc_failure *(*import)(void *device, uint64_t pages, uint64_t bytes, uint64_t *address);
  ompzc_failure *(*drop_import)(void *device, uint64_t address);
  /* What the calling thread's `load_image` and `launch` have spent on building since it last
   * asked. Leaves the duration 0 if they built nothing. No timing includes that time. */
  ompzc_failure *(*take_build)(void *device, ompzc_build *);
  /* Does all that `launch` would, building the kernel too, but queues no kernel. Says how it
   * would be laid out. It is called just before a `launch` that is traced or timed. */
  ompzc_failure *(*plan_launch)(void *device, void *queue, void *kernel, const ompzc_launch *, ompzc_layout *);
  /* Stores whatever spares later runs of the image a compilation. It runs none of its code. */
  ompzc_failure *(*precompile)(void *device, const ompzc_image_source *, const ompzc_precompilation *);
  /* An OpenCL buffer that is those bytes themselves, not a copy. Fails, as unsupported, if there
   * can be none. */
  ompzc_failure *(*interop_buffer)(void *device, uint64_t address, uint64_t bytes, ompzc_interop_buffer *);
} ompzc_plugin;

/* The one symbol that a plugin exports. */
const ompzc_plugin *ompzc_plugin_table(void);

#ifdef __cplusplus
}
#endif

#endif
