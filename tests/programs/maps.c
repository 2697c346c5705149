// Map types, modifiers, members and pointers. Each case holds with and without zero-copy.
#include "check.h"

struct vector { int length; int *data; };
// A mapper attaches its pointers even when neither side is new.
#pragma omp declare mapper(deep : struct vector v) map(v.data[0 : 4])

#pragma omp begin declare target
int resident[4];
const int constants[2] = {3, 4};
#pragma omp end declare target
int linked[4] = {1, 2, 3, 4};
#pragma omp declare target link(linked)
int *global_pointer;

static void copies_only_at_the_first_and_last_reference(void) {
  int a[4] = {1}, seen = 0;
#pragma omp target data map(tofrom : a)
  {
    int separate = SEPARATE(a);
    a[0] = 2;
#pragma omp target map(tofrom : a) map(from : seen)
    seen = a[0], a[1] = 5;
    CHECK(seen == (separate ? 1 : 2) && a[1] == (separate ? 0 : 5));
#pragma omp target map(always, tofrom : a[0 : 1])
    a[0] *= 10;
    CHECK(a[0] == 20);
  }
  CHECK(a[1] == 5 && !PRESENT(a));
}

static void delete_spares_what_is_held(void) {
  int a = 0, b = 0;
#pragma omp target data map(alloc : a) map(ompx_hold, tofrom : b)
  {
#pragma omp target enter data map(alloc : a, b)
#pragma omp target exit data map(delete : a, b)
    CHECK(!PRESENT(&a) && PRESENT(&b));
#pragma omp target map(b)
    b = 7;
  }
  CHECK(b == 7 && !PRESENT(&b));
}

static void sections_of_one_construct_merge(void) {
  int a[12] = {0}, *p = a, *q = a, *r = a;
  a[1] = 1, a[10] = 10;
#pragma omp target map(to : p[0 : 4]) map(to : q[8 : 4]) map(from : r[3 : 6])
  for (int i = 3; i < 9; i++) r[i] = p[1] + q[10] + (p == q && q == r);
  CHECK(a[3] == 12 && a[8] == 12 && !PRESENT(a) && !PRESENT(a + 11));
}

static void an_implicit_map_uses_the_part_that_is_present(void) {
  int a[100] = {0};
#pragma omp target data map(tofrom : a[40 : 10])
#pragma omp target
  a[45] = 1;
  CHECK(a[45] == 1 && !PRESENT(a + 45));
}

static void pointers_find_their_section_from_its_base(void) {
  int *p = calloc(100, sizeof *p), *unmapped = malloc(4), kept = 0;
  uintptr_t value = (uintptr_t)unmapped;
#pragma omp target data map(tofrom : p[50 : 10])
#pragma omp target map(from : kept)
  p[55] = 1, kept = (uintptr_t)unmapped == value;
  CHECK(p[55] == 1 && kept);
}

static void members_move_alone(void) {
  struct { char tag; int a; double b[4]; int c; char tail; } s = {1, 2, {3}, 4, 5};
#pragma omp target map(to : s.a) map(tofrom : s.b[0 : 2]) map(from : s.c)
  s.b[1] = s.a + s.b[0], s.c = 9;
  CHECK(s.tag == 1 && s.b[1] == 5 && s.c == 9 && s.tail == 5 && !PRESENT(&s.a));
}

static void attached_pointers_survive_every_copy(void) {
  int store[2] = {5, 6}, other[2] = {0}, seen = 0;
  struct vector v = {2, store};
#pragma omp target enter data map(to : v, v.data[0 : 2])
  v.length = 1;
#pragma omp target update to(v)
#pragma omp target map(always, tofrom : v) map(from : seen)
  seen = v.data[v.length], v.length = 7;
  CHECK(seen == 6 && v.length == 7 && v.data == store);
  // LLVM puts back the value that the pointer had when it was attached.
  v.data = other;
#pragma omp target exit data map(from : v) map(release : store)
  CHECK(v.data == other && !PRESENT(&v) && !PRESENT(store));
}

static void a_global_pointer_leaves_with_its_target(void) {
  int store[4] = {0};
  global_pointer = store;
#pragma omp target map(tofrom : global_pointer[0 : 4])
  global_pointer[2] = 3;
  CHECK(store[2] == 3 && !PRESENT(&global_pointer) && !PRESENT(store));
}

// Each level must get an instance of its own, since the last leads to the device's global.
static void a_chain_of_pointers_reaches_a_global(void) {
  struct vector inner = {4, resident};
  struct { struct vector *vector; } outer = {&inner};
#pragma omp target map(to : outer, outer.vector[0 : 1]) map(to : inner.data[0 : 4])
  outer.vector->data[0] = 11;
  CHECK(resident[0] == 0 && outer.vector == &inner && inner.data == resident);
#pragma omp target update from(resident[0 : 1])
  CHECK(resident[0] == 11);
}

static void a_pointer_is_attached_to_a_global_later(void) {
  for (int in_use = 0; in_use < 2; in_use++) {
    struct vector v = {in_use + 1, resident};
    uintptr_t before = 0, after = 0;
#pragma omp target enter data map(to : v)
    if (in_use) {
#pragma omp target map(from : before)
      before = (uintptr_t)&v;
    }
#pragma omp target enter data map(mapper(deep), to : v)
    CHECK(v.data == resident);
#pragma omp target map(from : after)
    v.data[v.length] = 20, v.length += 10, after = (uintptr_t)&v;
    CHECK(v.data == resident && resident[in_use + 1] == 0 && (!in_use || before == after));
#pragma omp target update from(resident)
#pragma omp target exit data map(mapper(deep), release : v)
    CHECK(resident[in_use + 1] == 20 && v.data == resident && PRESENT(&v));
#pragma omp target exit data map(from : v)
    CHECK(v.length == in_use + 11 && !PRESENT(&v));
  }
}

static void link_variables_are_mapped_on_demand(void) {
  CHECK(!PRESENT(linked));
#pragma omp target map(tofrom : linked[1 : 2])
  linked[2] += linked[1];
  CHECK(linked[2] == 5 && !PRESENT(linked + 1));
}

static void constants_are_never_written(void) {
  int seen = 0;
#pragma omp target update to(constants)
#pragma omp target map(always, tofrom : constants) map(tofrom : seen)
  seen = constants[seen != 12345];
  CHECK(seen == 4 && PRESENT(constants));
}

static void device_addresses_go_out_and_come_back(void) {
  int a[8] = {0}, b[8] = {0}, *p = a, *stray = b;
#pragma omp target data map(tofrom : a[2 : 4]) use_device_ptr(p, stray)
  {
    CHECK(p + 2 == omp_get_mapped_ptr(a + 2, DEVICE) && stray == b);
#pragma omp target is_device_ptr(p)
    p[3] = 1;
  }
#pragma omp target data map(tofrom : b) use_device_addr(b)
#pragma omp target has_device_addr(b)
  b[5] = 2;
  CHECK(a[3] == 1 && b[5] == 2 && !PRESENT(a + 2) && !PRESENT(b));
}

static void firstprivate_data_is_never_shared(void) {
  static int large[100000] = {7};
  struct { int a; double b; } small = {1, 2};
  float single = 0.5f;
  char tiny = -3;
  double sum = 0;
  for (int round = 0; round < 2; round++) {
#pragma omp target firstprivate(large, small, single, tiny) map(from : sum)
    sum = large[0]++ + small.a++ + small.b + single + tiny;
    CHECK(sum == 7.5 && large[0] == 7 && small.a == 1 && !PRESENT(large));
  }
}

static void alignment_is_kept(void) {
  struct line { _Alignas(64) char bytes[64]; } lines[8];
  struct { char lead; short part; _Alignas(256) char wide; } partial;
  _Alignas(4096) char page[10] = {0}, private_page[10] = {0};
  uintptr_t low_bits = 1;
  for (struct line *line = lines; line < lines + 8; line++) {
#pragma omp target map(alloc : line[0 : 1], partial.part, partial.wide, page) \
    firstprivate(private_page) map(from : low_bits)
    {
      volatile uintptr_t a = (uintptr_t)line, b = (uintptr_t)&partial.wide;
      volatile uintptr_t c = (uintptr_t)page | (uintptr_t)private_page;
      low_bits = a % 64 | b % 256 | c % 4096;
    }
    CHECK(low_bits == 0);
  }
}

static void null_and_empty_sections_map_nothing(void) {
  int *null = NULL, one = 0, *empty = &one, n = 5, is_null = 0;
#pragma omp target map(tofrom : null[0 : n], empty[0 : n - 5]) map(from : is_null)
  is_null = null == NULL;
  CHECK(is_null);
}

#define TEN(apply, tens) \
  apply(tens##0) apply(tens##1) apply(tens##2) apply(tens##3) apply(tens##4) \
  apply(tens##5) apply(tens##6) apply(tens##7) apply(tens##8) apply(tens##9)
#define FORTY(apply) TEN(apply, 1) TEN(apply, 2) TEN(apply, 3) TEN(apply, 4)
#define DECLARE(number) volatile double v##number = number;
#define WEIGH(number) +number * v##number

// An odd and an even number of them go on the stack, which must stay aligned for `snprintf`.
static void any_number_of_arguments(void) {
  FORTY(DECLARE)
  double expected = 0 FORTY(WEIGH), sum = 0, extra = 1;
  char text[16];
#pragma omp target map(from : sum, text)
  sum = 0 FORTY(WEIGH), snprintf(text, sizeof text, "%.1f", v10);
  CHECK(sum == expected && !strcmp(text, "10.0"));
#pragma omp target map(from : sum, text)
  sum = extra FORTY(WEIGH), snprintf(text, sizeof text, "%.1f", v49);
  CHECK(sum == expected + 1 && !strcmp(text, "49.0"));
}

MAIN(CASE(copies_only_at_the_first_and_last_reference), CASE(delete_spares_what_is_held),
     CASE(sections_of_one_construct_merge), CASE(an_implicit_map_uses_the_part_that_is_present),
     CASE(pointers_find_their_section_from_its_base), CASE(members_move_alone),
     CASE(attached_pointers_survive_every_copy), CASE(a_global_pointer_leaves_with_its_target),
     CASE(a_chain_of_pointers_reaches_a_global), CASE(a_pointer_is_attached_to_a_global_later),
     CASE(link_variables_are_mapped_on_demand), CASE(constants_are_never_written),
     CASE(device_addresses_go_out_and_come_back), CASE(firstprivate_data_is_never_shared),
     CASE(alignment_is_kept), CASE(null_and_empty_sections_map_nothing),
     CASE(any_number_of_arguments))
