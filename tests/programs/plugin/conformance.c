// Checks a plugin against ompzc_plugin.h, on each of its devices.
// Usage: conformance PLUGIN
#include "table.h"

// At odd addresses inside blocks, in sizes on both sides of any fast path, with one wait at the end.
static void *work_keeps_its_order(void *unused) {
  void *queue = new_queue();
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

// Each queue copies on what the one before it copied, so a wait that is missing shows as old bytes.
static void events_order_queues_and_threads(void) {
  enum { QUEUES = 3, BYTES = 16 << 20 };
  void *queues[QUEUES], *events[QUEUES];
  uint64_t blocks[QUEUES];
  unsigned char *out = malloc(BYTES);
  for (int i = 0; i < QUEUES; i++) queues[i] = new_queue(), blocks[i] = allocate(OMPZC_DEVICE_BLOCK, BYTES);
  wait_and_drop(submit(queues[0]).event);
  for (int round = 1; round <= 4; round++) {
    for (int i = 0; i < QUEUES; i++) {
      if (i > 0 && events[i - 1]) OK(queue_after(device, queues[i], events[i - 1]));
      if (i == 0) OK(fill(device, queues[i], blocks[i], BYTES, round));
      else COPY(queues[i], blocks[i] + BYTES - 1, blocks[i - 1] + BYTES - 1, 1, OMPZC_WITHIN_DEVICE);
      if (i == QUEUES - 1) COPY(queues[i], out, blocks[i], BYTES, OMPZC_DEVICE_TO_HOST);
      events[i] = submit(queues[i]).event;
    }
    // Every way to see the end.
    void *last = events[QUEUES - 1];
    pthread_t waiter;
    if (round == 1) while (!has_ended(last)) {}
    if (round == 2) pthread_create(&waiter, NULL, wait_and_drop, last), pthread_join(waiter, NULL), last = NULL;
    if (round == 3) OK(finish(device, queues[QUEUES - 1]));
    if (round == 4) OK(drop_queue(device, queues[QUEUES - 1]));
    if (round == 4 && last) OK(wait_event(device, last));
    CHECK(out[BYTES - 1] == round && has_ended(last));
    events[QUEUES - 1] = last;
    for (int i = 0; i < QUEUES; i++) wait_and_drop(events[i]);
  }
  for (int i = 0; i < QUEUES; i++) OK(free(device, OMPZC_DEVICE_BLOCK, blocks[i]));
  for (int i = 0; i < QUEUES - 1; i++) OK(drop_queue(device, queues[i]));
  free(out);
}

static void host_visible_memory_is_as_promised(const ompzc_device_info *info) {
  void *queue = new_queue();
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
  size_t devices = start(argv[1], OMPZC_MEMORY_AUTO);
  int has_events = table->size >= offsetof(ompzc_plugin, drop_event) + sizeof(void *) && table->submit;
  CHECK(!has_events || (table->poll_event && table->wait_event && table->queue_after && table->drop_event));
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
    if (has_events) events_order_queues_and_threads(), puts("has events");
    printf("%s%s", info.capabilities & OMPZC_NATIVE_IMAGES ? "runs native\n" : "",
           info.capabilities & OMPZC_OPENCL_IMAGES ? "runs opencl\n" : "");
  }
  printf("plugin %.*s\n", (int)table->name.length, table->name.data);
}
