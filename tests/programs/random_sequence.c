// A random but valid sequence of maps, updates, attachments and kernels. It prints all that it may
// rely on, so its output is the same with and without zero-copy.
// Usage: LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS=1 random_sequence SEED STEPS [paged]
// With `paged`, some of the data is a few pages long. Of that, some lies side by side, and some goes
// back to the system when it is freed.
#include "check.h"
#include <sys/mman.h>

enum { LENGTH = 8, PAGED_LENGTH = 3000, ARRAYS = 7, HOLDERS = 3 };
struct holder { int tag; int *data; };

#pragma omp begin declare target
int global_array[LENGTH];
struct holder global_holder;
#pragma omp end declare target

// The first of each kind is the global, which is always present.
static struct array {
  int *data, length, count, values[PAGED_LENGTH];
  // Which side has the current values. Reading a side without them would depend on the mode.
  int host_current, device_current;
} arrays[ARRAYS];
static struct link {
  struct holder *holder;
  int length, count;
  struct array *target;
} links[HOLDERS];

static uint64_t state;
static int below(int limit) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (state >> 33) % limit;
}

static void enter(struct array *array) {
  int *p = array->data, n = array->length, start = array->count ? below(n) : 0;
  if (array->host_current && below(3) == 0) {
#pragma omp target enter data map(always, to : p[0 : n])
    array->device_current = 1;
  } else if (below(4) == 0) {
#pragma omp target enter data map(alloc : p[start : n - start])
  } else {
#pragma omp target enter data map(to : p[start : n - start])
    array->device_current |= !array->count && array->host_current;
  }
  array->count++;
}

static void leave(struct array *array) {
  int *p = array->data, n = array->length, is_global = array == arrays, choice = below(4);
  if (choice == 0) {
#pragma omp target exit data map(delete : p[0 : n])
    array->count = 0;
  } else if (choice == 1 || !array->device_current) {
#pragma omp target exit data map(release : p[0 : n])
  } else {
#pragma omp target exit data map(from : p[0 : n])
    array->host_current |= array->count == 1 && !is_global;
  }
  array->count = is_global ? 1 : array->count > 0 ? array->count - 1 : 0;
  if (array->count) return;
  array->device_current = 0;
  for (int i = 0; i < HOLDERS; i++)
    if (links[i].target == array) links[i].target = NULL;
}

static void update(struct array *array) {
  int *p = array->data, n = array->length;
  if (array->host_current && (below(2) || !array->device_current)) {
#pragma omp target update to(p[0 : n])
    array->device_current = array->count > 0;
  } else if (array->device_current) {
#pragma omp target update from(present : p[0 : n])
    array->host_current = 1;
  }
}

static void write_on_host(struct array *array) {
  for (int i = 0; i < array->length; i++) array->data[i] = array->values[i] = below(1000);
  array->host_current = 1, array->device_current = 0;
}

static void run_kernel(struct array *array, struct holder *through) {
  int *p = array->data, n = array->length, at = below(n), added = below(100), old = -1;
  if (!(array->count ? array->device_current : array->host_current)) return;
  if (through) {
#pragma omp target map(from : old)
    old = through->data[at], through->data[at] += added + through->tag;
  } else {
#pragma omp target map(tofrom : p[0 : n]) map(from : old)
    old = p[at], p[at] += added;
  }
  printf("kernel %d\n", old);
  CHECK(old == array->values[at]);
  array->values[at] += added + (through ? through->tag : 0);
  array->host_current = !array->count;
}

// The holder's own count is made the same for clang 19, which also counts it for `h->data[...]`.
static void attach(struct link *link, struct array *array) {
  struct holder *h = link->holder;
  if (!array->host_current) return;
  h->data = array->data;
  if (!link->count && below(2)) {
#pragma omp target enter data map(to : h[0 : link->length])
    link->count++;
  }
#pragma omp target enter data map(to : h[0 : link->length]) map(always, to : h->data[0 : array->length])
  link->count++, link->target = array, array->count++, array->device_current = 1;
}

static void leave_holder(struct link *link) {
  struct holder *h = link->holder;
#pragma omp target exit data map(from : h[0 : link->length])
  if (link != links && link->count && !--link->count) link->target = NULL;
}

// The host's write to one half is not on the device yet when the other half is fetched.
static void exchange_halves(struct array *array) {
  int *p = array->data, n = array->length, cut = 1 + below(n - 1);
  if (!array->count || !array->device_current) return;
  for (int i = 0; i < cut; i++) p[i] = array->values[i] = below(1000);
#pragma omp target update from(p[cut : n - cut])
#pragma omp target update to(p[0 : cut])
  array->host_current = 1;
}

// The device address outlives the construct that first has it.
static void keep_address(struct array *array) {
  int *p = array->data, *kept = NULL, at = below(array->length), seen = -1, way = below(3);
  if (!array->count || !array->device_current) return;
  if (way == 0) {
    kept = omp_get_mapped_ptr(p, DEVICE);
  } else if (way == 1) {
#pragma omp target data use_device_ptr(p)
    kept = p;
  } else {
#pragma omp target map(from : kept)
    kept = p;
  }
  struct holder box = {0, kept};
#pragma omp target map(to : box) map(from : seen)
  seen = box.data[at];
  CHECK(seen == array->values[at]);
}

static void enter_holder(struct link *link) {
  struct holder *h = link->holder;
  int tag = -1;
#pragma omp target enter data map(to : h[0 : link->length])
#pragma omp target map(from : tag)
  tag = h->tag;
  CHECK(tag == link - links);
  link->count++;
}

// The first two paged arrays are neighbours, and the others have pages of their own.
static void renew(struct array *array, int is_paged) {
  enum { BYTES = PAGED_LENGTH * sizeof(int), HEADER = 16 };
  static int neighbours[2][PAGED_LENGTH];
  int place = array - arrays - 3;
  if (array->count) return;
  if (!is_paged || place < 0) {
    free(array->data);
    array->data = malloc(LENGTH * sizeof(int)), array->length = LENGTH;
  } else if (place < 2) {
    array->data = neighbours[place], array->length = PAGED_LENGTH;
  } else {
    if (array->data) munmap((char *)array->data - HEADER, HEADER + BYTES);
    char *pages = mmap(NULL, HEADER + BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    array->data = (int *)(pages + HEADER), array->length = PAGED_LENGTH;
  }
  write_on_host(array);
}

static void show(void) {
  for (struct array *array = arrays; array < arrays + ARRAYS; array++) {
    printf("%d ", PRESENT(array->data + array->length - 1));
    CHECK(PRESENT(array->data) == (array->count > 0));
    if (array->host_current) CHECK(!memcmp(array->data, array->values, array->length * sizeof(int)));
  }
  for (struct link *link = links; link < links + HOLDERS; link++) {
    printf("%d ", PRESENT(link->holder));
    CHECK(PRESENT(link->holder) == (link->count > 0));
    CHECK(!link->target || link->holder->data == link->target->data);
  }
  printf("\n");
}

int main(int argc, char **argv) {
  CHECK(argc == 3 || argc == 4);
  int is_paged = argc == 4;
  state = atoi(argv[1]);
  arrays[0] = (struct array){global_array, LENGTH, 1, {0}, 1, 1};
  for (int i = 1; i < ARRAYS; i++) renew(&arrays[i], is_paged);
  for (int i = 0; i < HOLDERS; i++) {
    int length = is_paged && i == 2 ? PAGED_LENGTH : 1;
    links[i] = (struct link){i ? calloc(length, sizeof(struct holder)) : &global_holder, length, !i};
    links[i].holder->tag = i;
  }
  for (int step = atoi(argv[2]); step > 0; step--, show()) {
    struct array *array = &arrays[below(ARRAYS)];
    struct link *link = &links[below(HOLDERS)];
    switch (below(20)) {
    case 0: case 1: enter(array); break;
    case 2: case 3: case 4: leave(array); break;
    case 5: update(array); break;
    case 6: write_on_host(array); break;
    case 7: case 8: run_kernel(array, NULL); break;
    case 9: attach(link, array); break;
    case 10: case 11: case 12: leave_holder(link); break;
    case 13: enter_holder(link); break;
    case 14: exchange_halves(array); break;
    case 15: keep_address(array); break;
    case 16: renew(array, is_paged); break;
    default: if (link->target) run_kernel(link->target, link->holder);
    }
  }
}
