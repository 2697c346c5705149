// User-defined mappers: nested, over arrays, and with the modifiers that clang does not pass on.
#include "check.h"

typedef struct { int length; int *data; } row;
#pragma omp declare mapper(row r) map(r, r.data[0 : r.length])
typedef struct { int count; row *rows; } matrix;
#pragma omp declare mapper(matrix m) map(m, m.rows[0 : m.count])
typedef struct { int skipped, wanted; } pair;
#pragma omp declare mapper(second : pair p) map(p.wanted)

static matrix make(int count) {
  matrix m = {count, malloc(count * sizeof(row))};
  for (int i = 0; i < count; i++) m.rows[i] = (row){2, calloc(2, sizeof(int))};
  return m;
}

// 70,000 rows overflow the 16 bits in which a component names its parent.
static void nested_mappers_of_any_size(void) {
  for (int count = 1; count <= 70000; count = count == 1 ? 3 : count == 3 ? 70000 : count + 1) {
    matrix m = make(count);
    row *rows = m.rows;
#pragma omp target map(tofrom : m)
    for (int i = 0; i < m.count; i++) m.rows[i].data[1] = i + 1;
    for (int i = 0; i < count; i++) CHECK(m.rows[i].data[1] == i + 1 && !PRESENT(m.rows[i].data));
    CHECK(m.rows == rows && !PRESENT(&m) && !PRESENT(rows));
  }
}

static void modifiers_reach_the_components(void) {
  matrix m = make(2);
#pragma omp target enter data map(to : m)
#pragma omp target enter data map(to : m)
  m.rows[1].data[0] = 4;
#pragma omp target map(always, present, tofrom : m)
  m.rows[1].data[0] *= 2;
  CHECK(m.rows[1].data[0] == 8);
#pragma omp target exit data map(delete : m)
  CHECK(!PRESENT(&m) && !PRESENT(m.rows) && !PRESENT(m.rows[1].data));
}

static void updates_go_through_the_mapper(void) {
  matrix m = make(2);
#pragma omp target data map(alloc : m)
  {
    m.rows[0].data[1] = 6;
#pragma omp target update to(m)
#pragma omp target
    m.rows[1].data[m.count - 1] = m.rows[0].data[1] + 1;
#pragma omp target update from(m.rows[1 : 1])
    CHECK(m.rows[1].data[1] == 7);
  }
}

static void a_mapper_may_leave_the_first_member_out(void) {
  pair p = {1, 2};
#pragma omp target map(mapper(second), tofrom : p)
  p.wanted += 5;
  CHECK(p.skipped == 1 && p.wanted == 7 && !PRESENT(&p.wanted));
}

static void an_implicit_map_uses_the_element_that_is_present(void) {
  int data[3] = {1, 2, 3};
  row rows[3] = {{1, data}, {1, data + 1}, {1, data + 2}};
#pragma omp target data map(tofrom : rows[1 : 1])
#pragma omp target
  rows[1].data[0] += 10 * rows[1].length;
  CHECK(data[0] == 1 && data[1] == 12 && data[2] == 3 && !PRESENT(rows));
}

MAIN(CASE(nested_mappers_of_any_size), CASE(modifiers_reach_the_components),
     CASE(updates_go_through_the_mapper), CASE(a_mapper_may_leave_the_first_member_out),
     CASE(an_implicit_map_uses_the_element_that_is_present))
