// Drives a plugin's table with no runtime in between.
#include "check.h"
#include <dlfcn.h>
#include <ompzc_plugin.h>
#include <pthread.h>

static const ompzc_plugin *table;
static void *plugin, *device;
// Of this thread's last failure.
static _Thread_local char message[512];

// The failure's kind, or -1 for success.
static int kind_of(ompzc_failure *failure) {
  if (!failure) return -1;
  int kind = failure->kind;
  CHECK(failure->message.length > 0);
  snprintf(message, sizeof message, "%.*s", (int)failure->message.length, failure->message.data);
  table->drop_failure(failure);
  return kind;
}

#define OK(call) CHECK(kind_of(table->call) == -1 || (puts(message), 0))
#define COPY(queue, to, from, bytes, direction) \
  OK(copy(device, queue, &(ompzc_transfer){(uint64_t)(to), (uint64_t)(from), bytes, direction}))

// Returns how many devices the plugin has.
static size_t start(const char *path, uint32_t memory) {
  void *library = dlopen(path, RTLD_NOW);
  CHECK(library && dlsym(library, "ompzc_plugin_table"));
  table = ((const ompzc_plugin *(*)(void))dlsym(library, "ompzc_plugin_table"))();
  CHECK(table->version == OMPZC_PLUGIN_VERSION && table->name.length > 0);
  CHECK(table->size >= offsetof(ompzc_plugin, start_timing) && table->size <= sizeof *table);
  size_t devices = 0;
  OK(start(&(ompzc_options){memory}, &plugin, &devices));
  CHECK(devices > 0);
  return devices;
}

static uint64_t allocate(uint32_t kind, uint64_t bytes) {
  uint64_t address = 0;
  OK(allocate(device, kind, bytes, &address));
  CHECK(address != 0 && address % OMPZC_BLOCK_ALIGNMENT == 0);
  return address;
}

static void *new_queue(void) {
  void *queue = NULL;
  OK(create_queue(device, &queue));
  return queue;
}

static ompzc_submission submit(void *queue) {
  ompzc_submission submission = {0};
  OK(submit(device, queue, &submission));
  return submission;
}

static int has_ended(void *event) {
  uint32_t ended = 0;
  if (event) OK(poll_event(device, event, &ended));
  return !event || ended;
}

// Has the type of a thread's function.
static void *wait_and_drop(void *event) {
  if (!event) return NULL;
  OK(wait_event(device, event));
  CHECK(has_ended(event));
  OK(wait_event(device, event));
  OK(drop_event(device, event));
  return NULL;
}
