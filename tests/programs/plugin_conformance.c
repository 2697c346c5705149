// Checks a plugin against ompzc_plugin.h, on each of its devices, with no runtime in between.
// Usage: plugin_conformance PLUGIN
#include "check.h"
#include <dlfcn.h>
#include <ompzc_plugin.h>
#include <pthread.h>

static const ompzc_plugin *table;
static void *device;

// The failure's kind, or -1 for success.
static int kind_of(ompzc_failure *failure) {
  if (!failure) return -1;
  int kind = failure->kind;
  CHECK(failure->message.length > 0);
  printf("note: %.*s\n", (int)failure->message.length, failure->message.data);
  table->drop_failure(failure);
  return kind;
}

#define OK(call) CHECK(kind_of(table->call) == -1)
#define COPY(queue, to, from, bytes, way) \
  OK(copy(device, queue, &(ompzc_transfer){(uint64_t)(to), (uint64_t)(from), bytes, way}))

static uint64_t allocate(uint32_t kind, uint64_t bytes) {
  uint64_t address = 0;
  OK(allocate(device, kind, bytes, &address));
  CHECK(address != 0 && address % OMPZC_BLOCK_ALIGNMENT == 0);
  return address;
}

// At odd addresses inside blocks, in sizes on both sides of any fast path, with one wait at the end.
static void *work_keeps_its_order(void *unused) {
  void *queue = NULL;
  OK(create_queue(device, &queue));
  for (size_t bytes = 3; bytes < 1 << 23; bytes *= 131) {
    uint64_t a = allocate(OMPZC_DEVICE_BLOCK, bytes + 8), b = allocate(OMPZC_DEVICE_BLOCK, bytes + 8);
    unsigned char *in = malloc(bytes), *out = calloc(bytes + 8, 1), last = 7;
    for (size_t i = 0; i < bytes; i++) in[i] = i % 251;
    OK(fill(device, queue, b, bytes + 8, 0xEE));
    COPY(queue, a + 1, in, bytes, OMPZC_HOST_TO_DEVICE);
    COPY(queue, a + bytes, &last, 1, OMPZC_HOST_TO_DEVICE);
    COPY(queue, b + 5, a + 1, bytes, OMPZC_WITHIN_DEVICE);
    COPY(queue, out, b, bytes + 8, OMPZC_DEVICE_TO_HOST);
    OK(finish(device, queue));
    CHECK(out[4] == 0xEE && !memcmp(out + 5, in, bytes - 1) && out[bytes + 4] == 7 && out[bytes + 5] == 0xEE);
    OK(free(device, OMPZC_DEVICE_BLOCK, a));
    OK(free(device, OMPZC_DEVICE_BLOCK, b));
    free(in), free(out);
  }
  OK(finish(device, queue));
  OK(drop_queue(device, queue));
  return NULL;
}

static void host_visible_memory_is_as_promised(const ompzc_device_info *info) {
  void *queue = NULL;
  OK(create_queue(device, &queue));
  for (uint32_t kind = OMPZC_HOST_BLOCK; kind <= OMPZC_SHARED_BLOCK; kind++) {
    uint64_t address = 0, value = 0;
    if (!(info->capabilities & OMPZC_HOST_VISIBLE_MEMORY)) {
      CHECK(kind_of(table->allocate(device, kind, 8, &address)) == OMPZC_UNSUPPORTED);
      continue;
    }
    *(uint64_t *)(address = allocate(kind, 8)) = 42;
    OK(prefetch(device, queue, address, 8));
    COPY(queue, &value, address, 8, OMPZC_DEVICE_TO_HOST);
    OK(finish(device, queue));
    CHECK(value == 42);
    OK(free(device, kind, address));
  }
  OK(interop(device, queue, &(ompzc_interop){0}));
  OK(drop_queue(device, queue));
}

static void failures_have_their_kind(const ompzc_device_info *info) {
  static const uint8_t junk[64] = "\x7f" "ELF and then nothing of the kind";
  uint64_t address;
  void *image;
  CHECK(kind_of(table->allocate(device, OMPZC_DEVICE_BLOCK, UINT64_C(1) << 60, &address)) == OMPZC_OUT_OF_MEMORY);
  for (uint32_t kind = OMPZC_NATIVE_IMAGE; kind <= OMPZC_OPENCL_IMAGE; kind++) {
    ompzc_image_source source = {junk, sizeof junk, (uint64_t)junk, kind, 0, 1};
    if (info->capabilities & (kind == OMPZC_NATIVE_IMAGE ? OMPZC_NATIVE_IMAGES : OMPZC_OPENCL_IMAGES))
      CHECK(kind_of(table->load_image(device, &source, &image)) == OMPZC_BAD_IMAGE);
  }
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  void *library = dlopen(argv[1], RTLD_NOW), *plugin = NULL;
  CHECK(library && dlsym(library, "ompzc_plugin_table"));
  table = ((const ompzc_plugin *(*)(void))dlsym(library, "ompzc_plugin_table"))();
  CHECK(table->version == OMPZC_PLUGIN_VERSION && table->name.length > 0);
  CHECK(table->size >= offsetof(ompzc_plugin, start_timing) && table->size <= sizeof *table);
  size_t devices = 0;
  OK(start(&(ompzc_options){OMPZC_MEMORY_AUTO}, &plugin, &devices));
  CHECK(devices > 0);
  for (size_t index = 0; index < devices; index++) {
    ompzc_device_info info = {0};
    OK(describe(plugin, index, &info));
    CHECK(info.name.length && info.reach_reason.length && info.total_bytes && info.device_type <= OMPZC_ACCELERATOR);
    CHECK(info.capabilities & (OMPZC_NATIVE_IMAGES | OMPZC_OPENCL_IMAGES));
    OK(open(plugin, index, &device));
    failures_have_their_kind(&info);
    host_visible_memory_is_as_promised(&info);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work_keeps_its_order, NULL);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    printf("%s%s", info.capabilities & OMPZC_NATIVE_IMAGES ? "runs native\n" : "",
           info.capabilities & OMPZC_OPENCL_IMAGES ? "runs opencl\n" : "");
  }
  printf("plugin %.*s\n", (int)table->name.length, table->name.data);
}
