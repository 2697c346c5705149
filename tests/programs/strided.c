// Strided updates move exactly the elements that they name. Meant for copy mode.
#include "check.h"

enum { N = 48 };

// Afterwards element i holds i + 1 on the host, and 0 on the device.
static void prepare(int *data) {
  memset(data, 0, N * sizeof *data);
#pragma omp target enter data map(always, to : data[0 : N])
  for (int i = 0; i < N; i++) data[i] = i + 1;
}

static void expect_sent(int *data, uint64_t elements) {
#pragma omp target
  {}
#pragma omp target exit data map(always, from : data[0 : N])
  for (int i = 0; i < N; i++) CHECK(data[i] == (elements >> i & 1 ? i + 1 : 0));
}

#define AT(index) (UINT64_C(1) << (index))

static void one_dimension_with_an_offset(void) {
  int a[N], *p = a;
  volatile int count = 3;
  prepare(a);
#pragma omp target update to(a[3 : 3 : 2])
  expect_sent(a, AT(3) | AT(5) | AT(7));
  prepare(a);
#pragma omp target update to(p[10 : count : 4])
  expect_sent(a, AT(10) | AT(14) | AT(18));
}

static void steps_in_two_dimensions(void) {
  int m[4][12];
  prepare(m[0]);
#pragma omp target update to(m[1 : 2 : 2][1 : 2 : 3])
  expect_sent(m[0], AT(13) | AT(16) | AT(37) | AT(40));
}

static void a_block_of_three_dimensions(void) {
  int t[3][4][4];
  volatile int count = 2;
  prepare(t[0][0]);
#pragma omp target update to(t[1 : 2][2 : 1][1 : count])
  expect_sent(t[0][0], AT(25) | AT(26) | AT(41) | AT(42));
  prepare(t[0][0]);
#pragma omp target update to(t[0 : 2][3 : 1][0 : 4])
  expect_sent(t[0][0], UINT64_C(0xF) << 12 | UINT64_C(0xF) << 28);
}

// Such a dimension looks like the record that closes the compiler's list.
static void a_last_dimension_of_one_element(void) {
  int t[3][4][4];
  volatile int one = 1;
  prepare(t[0][0]);
#pragma omp target update to(t[1 : 2][2 : 1][0 : 1])
  expect_sent(t[0][0], AT(24) | AT(40));
  prepare(t[0][0]);
#pragma omp target update to(t[1 : one][0 : one : 2][0 : one])
  expect_sent(t[0][0], AT(16));
}

// Clang 23's description of these could pass for an earlier one's, with another meaning.
static void rows_of_bytes(void) {
  char m[24][4] = {0};
#pragma omp target enter data map(to : m)
  memset(m, 1, sizeof m);
#pragma omp target update to(m[1 : 2][1 : 2])
#pragma omp target exit data map(from : m)
  for (int i = 0; i < 96; i++) CHECK(m[i / 4][i % 4] == (i == 5 || i == 6 || i == 9 || i == 10));
}

struct cell { int *value; };
#pragma omp declare mapper(struct cell c) map(c, c.value[0 : 1])

static void through_a_mapper(void) {
  int values[4] = {1, 1, 1, 1};
  struct cell cells[4] = {{values}, {values + 1}, {values + 2}, {values + 3}};
#pragma omp target enter data map(to : cells[0 : 4])
  memset(values, 0, sizeof values);
#pragma omp target update from(cells[1 : 2 : 2])
#pragma omp target exit data map(release : cells[0 : 4])
  CHECK(!values[0] && values[1] && !values[2] && values[3]);
}

static void members_of_a_struct(void) {
  int store[N];
  struct { double lead; int *pointer; int array[N]; } s = {0, store};
  prepare(store);
#pragma omp target update to(s.pointer[1 : 2 : 5])
  expect_sent(store, AT(1) | AT(6));
  prepare(s.array);
#pragma omp target update to(s.array[2 : 2 : 7])
  expect_sent(s.array, AT(2) | AT(9));
}

static void back_to_the_host(void) {
  int a[N];
  prepare(a);
#pragma omp target update from(a[1 : 2 : 3])
  for (int i = 0; i < N; i++) CHECK(a[i] == (i == 1 || i == 4 ? 0 : i + 1));
#pragma omp target exit data map(delete : a)
}

MAIN(CASE(one_dimension_with_an_offset), CASE(steps_in_two_dimensions),
     CASE(a_block_of_three_dimensions), CASE(a_last_dimension_of_one_element),
     CASE(rows_of_bytes), CASE(through_a_mapper), CASE(members_of_a_struct), CASE(back_to_the_host))
