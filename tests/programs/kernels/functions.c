// Functions that are not inlined, and so must serve every address space and every shape.
#include "../check.h"

#define CALLED static __attribute__((noinline))

enum { N = 8, TEAMS = 2 };

CALLED void add(int *to, const int *from, int count) {
  for (int i = 0; i < count; i++) to[i] += from[i];
}

CALLED int *largest(int *values, int count) {
  int *best = values;
  for (int i = 1; i < count; i++) best = values[i] > *best ? values + i : best;
  return best;
}

CALLED void double_largest(int *values, int count) { add(largest(values, count), largest(values, count), 1); }

CALLED int *either(int first, int *one, int *other) { return first ? one : other; }

static void address_spaces(void) {
  int mapped[TEAMS][N][2], out[TEAMS][N];
  for (int i = 0; i < TEAMS * N; i++) mapped[i / N][i % N][0] = i, mapped[i / N][i % N][1] = 100;
#pragma omp target teams num_teams(TEAMS) thread_limit(N) map(mapped) map(from : out)
  {
    int shared[N][2];
#pragma omp parallel
    {
      int self = omp_get_thread_num(), team = omp_get_team_num(), own[2] = {1, 2};
      shared[self][0] = shared[self][1] = 0;
      add(own, mapped[team][self], 2), add(shared[self], own, 2), add(mapped[team][self], shared[self], 2);
      double_largest(own, 2), double_largest(shared[self], 2), double_largest(mapped[team][self], 2);
#pragma omp barrier
      out[team][self] = own[1] + *largest(shared[N - 1 - self], 2) + shared[N - 1 - self][0];
    }
  }
  for (int team = 0; team < TEAMS; team++)
    for (int self = 0; self < N; self++) {
      CHECK(mapped[team][self][0] == 2 * (team * N + self) + 1 && mapped[team][self][1] == 404);
      CHECK(out[team][self] == 408 + team * N + N - self);
    }
}

// Which address space the result is in is known only at run time.
static void merged_pointers(void) {
  int mapped[N] = {0}, out[N];
#pragma omp target teams distribute parallel for map(mapped) map(from : out)
  for (int i = 0; i < N; i++) {
    int own = 0;
    *either(i % 2, &own, mapped + i) = i + 1;
    out[i] = own;
  }
  for (int i = 0; i < N; i++) CHECK(out[i] == i % 2 * (i + 1) && mapped[i] + out[i] == i + 1);
}

// Clang passes the first two in registers, and the third in memory.
struct pair { float x, y; };
struct mixed { char tag; double value; short parts[3]; };
struct large { long values[20]; };

CALLED struct pair swapped(struct pair it) { return (struct pair){it.y, it.x}; }

CALLED struct mixed advanced(struct mixed it, int at) {
  it.tag++, it.value *= 2, it.parts[at] += 5;
  return it;
}

CALLED struct large rotated(struct large it, int by) {
  struct large result;
  for (int i = 0; i < 20; i++) result.values[i] = it.values[(i + by) % 20];
  it.values[0] = -1;
  return result;
}

static void structs_by_value(void) {
  struct pair pairs[N];
  struct mixed mixtures[N];
  struct large source, larges[N];
  for (int i = 0; i < 20; i++) source.values[i] = i;
#pragma omp target teams distribute parallel for map(source) map(from : pairs, mixtures, larges)
  for (int i = 0; i < N; i++) {
    pairs[i] = swapped((struct pair){i, 0.5f});
    mixtures[i] = advanced(advanced((struct mixed){'a', i, {1, 2, 3}}, i % 3), 2);
    larges[i] = rotated(rotated(source, i), 1);
  }
  for (int i = 0; i < N; i++) {
    CHECK(pairs[i].x == 0.5f && pairs[i].y == i && mixtures[i].tag == 'c' && mixtures[i].value == 4 * i);
    for (int k = 0; k < 3; k++) CHECK(mixtures[i].parts[k] == k + 1 + 5 * (k == i % 3) + 5 * (k == 2));
    for (int k = 0; k < 20; k++) CHECK(larges[i].values[k] == (k + i + 1) % 20 && source.values[k] == k);
  }
}

#pragma omp begin declare target
int counter = 40;
static const int primes[N] = {2, 3, 5, 7, 11, 13, 17, 19};
#pragma omp end declare target

CALLED int place(void) { return 100 * omp_get_team_num() + 10 * omp_get_num_threads() + omp_get_thread_num(); }

CALLED int sum_of_primes(int count) {
  int values[count + 1];
  memset(values, 0, sizeof values);
  add(values, primes, count);
  for (int i = 0; i < count; i++) values[count] += values[i];
#pragma omp atomic
  counter++;
  return values[count];
}

CALLED int describe(int count) {
  if (place() == 132) printf("thread %d has %d\n", omp_get_thread_num(), sum_of_primes(count));
  return 1000 * sum_of_primes(count) + place();
}

// These callees need what only the kernel is given: globals, the stack, and the thread's identity.
static void context(void) {
  int out[TEAMS][3], outside[TEAMS];
#pragma omp target teams num_teams(TEAMS) thread_limit(3) map(from : out, outside)
  {
    outside[omp_get_team_num()] = describe(1);
#pragma omp parallel
    out[omp_get_team_num()][omp_get_thread_num()] = describe(omp_get_thread_num() + 2);
  }
#pragma omp target update from(counter)
  CHECK(counter == 49);
  for (int team = 0; team < TEAMS; team++) {
    CHECK(outside[team] == 2010 + 100 * team && out[team][0] == 5030 + 100 * team);
    CHECK(out[team][1] == 10031 + 100 * team && out[team][2] == 17032 + 100 * team);
  }
}

MAIN(CASE(address_spaces), CASE(merged_pointers), CASE(structs_by_value), CASE(context))
