// A random but valid sequence of maps, updates, attachments and kernels. It prints all that it may
// rely on, so its output is the same with and without zero-copy.
// Usage: LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS=1 random_sequence SEED STEPS
#include "check.h"

enum { LENGTH = 8, ARRAYS = 5, HOLDERS = 3 };
struct holder { int tag; int *data; };

#pragma omp begin declare target
int global_array[LENGTH];
struct holder global_holder;
#pragma omp end declare target

// The first of each kind is the global, which is always present.
static struct array {
  int *data, count, values[LENGTH];
  // Which side has the current values. Reading a side without them would depend on the mode.
  int host_current, device_current;
} arrays[ARRAYS];
static struct link {
  struct holder *holder;
  int count;
  struct array *target;
} links[HOLDERS];

static uint64_t state;
static int below(int limit) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (state >> 33) % limit;
}

static void enter(struct array *array) {
  int *p = array->data, start = array->count ? below(LENGTH) : 0;
  if (array->host_current && below(3) == 0) {
#pragma omp target enter data map(always, to : p[0 : LENGTH])
    array->device_current = 1;
  } else if (below(4) == 0) {
#pragma omp target enter data map(alloc : p[start : LENGTH - start])
  } else {
#pragma omp target enter data map(to : p[start : LENGTH - start])
    array->device_current |= !array->count && array->host_current;
  }
  array->count++;
}

static void leave(struct array *array) {
  int *p = array->data, is_global = array == arrays, choice = below(4);
  if (choice == 0) {
#pragma omp target exit data map(delete : p[0 : LENGTH])
    array->count = 0;
  } else if (choice == 1 || !array->device_current) {
#pragma omp target exit data map(release : p[0 : LENGTH])
  } else {
#pragma omp target exit data map(from : p[0 : LENGTH])
    array->host_current |= array->count == 1 && !is_global;
  }
  array->count = is_global ? 1 : array->count > 0 ? array->count - 1 : 0;
  if (array->count) return;
  array->device_current = 0;
  for (int i = 0; i < HOLDERS; i++)
    if (links[i].target == array) links[i].target = NULL;
}

static void update(struct array *array) {
  int *p = array->data;
  if (array->host_current && (below(2) || !array->device_current)) {
#pragma omp target update to(p[0 : LENGTH])
    array->device_current = array->count > 0;
  } else if (array->device_current) {
#pragma omp target update from(present : p[0 : LENGTH])
    array->host_current = 1;
  }
}

static void write_on_host(struct array *array) {
  for (int i = 0; i < LENGTH; i++) array->data[i] = array->values[i] = below(1000);
  array->host_current = 1, array->device_current = 0;
}

static void run_kernel(struct array *array, struct holder *through) {
  int *p = array->data, at = below(LENGTH), added = below(100), old = -1;
  if (!(array->count ? array->device_current : array->host_current)) return;
  if (through) {
#pragma omp target map(from : old)
    old = through->data[at], through->data[at] += added + through->tag;
  } else {
#pragma omp target map(tofrom : p[0 : LENGTH]) map(from : old)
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
#pragma omp target enter data map(to : h[0 : 1])
    link->count++;
  }
#pragma omp target enter data map(to : h[0 : 1]) map(always, to : h->data[0 : LENGTH])
  link->count++, link->target = array, array->count++, array->device_current = 1;
}

static void leave_holder(struct link *link) {
  struct holder *h = link->holder;
#pragma omp target exit data map(from : h[0 : 1])
  if (link != links && link->count && !--link->count) link->target = NULL;
}

static void show(void) {
  for (struct array *array = arrays; array < arrays + ARRAYS; array++) {
    printf("%d ", PRESENT(array->data + LENGTH - 1));
    CHECK(PRESENT(array->data) == (array->count > 0));
    if (array->host_current) CHECK(!memcmp(array->data, array->values, sizeof array->values));
  }
  for (struct link *link = links; link < links + HOLDERS; link++) {
    printf("%d ", PRESENT(link->holder));
    CHECK(PRESENT(link->holder) == (link->count > 0));
    CHECK(!link->target || link->holder->data == link->target->data);
  }
  printf("\n");
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  state = atoi(argv[1]);
  for (int i = 0; i < ARRAYS; i++)
    arrays[i] = (struct array){i ? calloc(LENGTH, sizeof(int)) : global_array, !i, {0}, 1, !i};
  for (int i = 0; i < HOLDERS; i++) {
    links[i] = (struct link){i ? calloc(1, sizeof(struct holder)) : &global_holder, !i};
    links[i].holder->tag = i;
  }
  for (int step = atoi(argv[2]); step > 0; step--, show()) {
    struct array *array = &arrays[below(ARRAYS)];
    struct link *link = &links[below(HOLDERS)];
    switch (below(12)) {
    case 0: enter(array); break;
    case 1: case 2: leave(array); break;
    case 3: update(array); break;
    case 4: write_on_host(array); break;
    case 5: run_kernel(array, NULL); break;
    case 6: attach(link, array); break;
    case 7: case 8: leave_holder(link); break;
    default: if (link->target) run_kernel(link->target, link->holder);
    }
  }
}
