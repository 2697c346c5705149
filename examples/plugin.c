// A small plugin, to start a real one from. Its one device is this process, posing as one with RAM of
// its own, and runs native images.
//
//   cc -shared -fPIC -I"$(ompzc includedir)" plugin.c -o libexample.so -lffi
//   ompzc run --plugin ./libexample.so -- ./app
//
// It does not bind an image's imports again as the built-in devices do, so its kernels get the host's
// answer from omp_get_device_num, and the host's instance of another library's global.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <ffi.h>
#include <link.h>
#include <ompzc_plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define TEXT(literal) {literal, sizeof literal - 1}
#define FAIL(kind, literal) \
  do { \
    static ompzc_failure failure = {kind, TEXT(literal)}; \
    return &failure; \
  } while (0)

static void drop_failure(ompzc_failure *failure) {}

// The plugin, its device and its queues have no state, and all work is done at once.
static ompzc_failure *nothing(void *device, void *object) { return NULL; }
static ompzc_failure *open_device(void *plugin, size_t index, void **device) { return NULL; }
static ompzc_failure *create_queue(void *device, void **queue) { return NULL; }
static ompzc_failure *interop(void *device, void *queue, ompzc_interop *handles) { return NULL; }
static ompzc_failure *prefetch(void *device, void *queue, uint64_t at, uint64_t bytes) { return NULL; }

static ompzc_failure *start(const ompzc_options *options, void **plugin, size_t *devices) {
  *devices = 1;
  return NULL;
}

static ompzc_failure *describe(void *plugin, size_t index, ompzc_device_info *info) {
  *info = (ompzc_device_info){
      .name = TEXT("example device"),
      .driver = TEXT("none"),
      .memory = TEXT("malloc"),
      .reach_reason = TEXT("it pretends not to"),
      .total_bytes = 1 << 30,
      .device_type = OMPZC_ACCELERATOR,
      .capabilities = OMPZC_NATIVE_IMAGES,
  };
  return NULL;
}

static ompzc_failure *allocate(void *device, uint32_t kind, uint64_t bytes, uint64_t *address) {
  void *block;
  if (kind != OMPZC_DEVICE_BLOCK) FAIL(OMPZC_UNSUPPORTED, "there is no host-visible memory");
  if (posix_memalign(&block, OMPZC_BLOCK_ALIGNMENT, bytes)) FAIL(OMPZC_OUT_OF_MEMORY, "malloc failed");
  *address = (uint64_t)block;
  return NULL;
}

static ompzc_failure *release(void *device, uint32_t kind, uint64_t address) {
  free((void *)address);
  return NULL;
}

static ompzc_failure *copy(void *device, void *queue, const ompzc_transfer *transfer) {
  memcpy((void *)transfer->destination, (void *)transfer->source, transfer->bytes);
  return NULL;
}

static ompzc_failure *fill(void *device, void *queue, uint64_t at, uint64_t bytes, uint8_t value) {
  memset((void *)at, value, bytes);
  return NULL;
}

// The file stays open, so that no later image has the same path.
static ompzc_failure *load_image(void *device, const ompzc_image_source *source, void **image) {
  char path[64];
  int file = memfd_create("image", MFD_CLOEXEC);
  if (file < 0 || write(file, source->data, source->length) != (ssize_t)source->length)
    FAIL(OMPZC_FAILED, "cannot write the image");
  snprintf(path, sizeof path, "/proc/self/fd/%d", file);
  if (!(*image = dlopen(path, RTLD_LAZY))) FAIL(OMPZC_BAD_IMAGE, "dlopen refused it");
  return NULL;
}

static ompzc_failure *drop_image(void *device, void *image) {
  dlclose(image);
  return NULL;
}

static void *find(void *image, ompzc_text name) {
  char *terminated = strndup(name.data, name.length);
  void *address = terminated ? dlsym(image, terminated) : NULL;
  free(terminated);
  return address;
}

static ompzc_failure *find_global(void *device, void *image, ompzc_text name, ompzc_global *global) {
  void *address = find(image, name);
  const ElfW(Sym) *symbol;
  Dl_info unused;
  if (address && dladdr1(address, &unused, (void **)&symbol, RTLD_DL_SYMENT))
    *global = (ompzc_global){(uint64_t)address, symbol->st_size};
  return NULL;
}

static ompzc_failure *find_kernel(void *device, void *image, ompzc_text name, void **kernel) {
  if (!(*kernel = find(image, name))) FAIL(OMPZC_BAD_IMAGE, "the image has no such kernel");
  return NULL;
}

static ompzc_failure *launch(void *device, void *queue, void *kernel, const ompzc_launch *launch) {
  static uint64_t hidden;
  size_t count = 0;
  ffi_type *types[launch->count + 1];
  void *values[launch->count + 1];
  if (!(launch->flags & OMPZC_NO_HIDDEN_PARAMETER)) values[count++] = &hidden;
  for (size_t i = 0; i < launch->count; i++) values[count++] = (void *)&launch->arguments[i].value;
  for (size_t i = 0; i < count; i++) types[i] = &ffi_type_uint64;
  ffi_cif call;
  if (ffi_prep_cif(&call, FFI_DEFAULT_ABI, count, &ffi_type_void, types)) FAIL(OMPZC_FAILED, "libffi failed");
  ffi_call(&call, FFI_FN(kernel), NULL, values);
  return NULL;
}

const ompzc_plugin *ompzc_plugin_table(void) {
  static const ompzc_plugin table = {
      OMPZC_PLUGIN_VERSION, sizeof table, TEXT("example"), drop_failure,
      start, describe, open_device,
      allocate, release,
      create_queue, nothing, copy, fill, nothing,
      load_image, drop_image, find_global, find_kernel, nothing, launch,
      interop, prefetch,
  };
  return &table;
}
