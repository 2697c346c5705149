// Teams whose threads can all run the same straight code.
#include "../check.h"

enum { TILE = 4, SIDE = 3 * TILE, THREADS = 32, TEAMS = 3, ROWS = 7, COLUMNS = 45 };

static void tiles(void) {
  float a[SIDE][SIDE], b[SIDE][SIDE], c[SIDE][SIDE];
  for (int i = 0; i < SIDE * SIDE; i++) a[i / SIDE][i % SIDE] = i % 7, b[i / SIDE][i % SIDE] = i % 5;
  int side = SIDE;
#pragma omp target teams num_teams(9) thread_limit(TILE * TILE) map(to : a, b) map(from : c)
  {
    float left[TILE][TILE], right[TILE][TILE];
#pragma omp parallel
    {
      int x = omp_get_thread_num() % TILE, y = omp_get_thread_num() / TILE;
      int row = omp_get_team_num() / 3 * TILE + y, column = omp_get_team_num() % 3 * TILE + x;
      float sum = 0;
      for (int start = 0; start < side; start += TILE) {
        left[y][x] = a[row][start + x], right[y][x] = b[start + y][column];
#pragma omp barrier
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
#pragma omp barrier
      }
      c[row][column] = sum;
    }
  }
  for (int i = 0; i < SIDE * SIDE; i++) {
    float sum = 0;
    for (int k = 0; k < SIDE; k++) sum += a[i / SIDE][k] * b[k][i % SIDE];
    CHECK(c[i / SIDE][i % SIDE] == sum);
  }
}

// One tree is in the team's own array and one in mapped memory, which a barrier must fence too.
static void trees(void) {
  int mapped[TEAMS][THREADS], sums[TEAMS];
#pragma omp target teams num_teams(TEAMS) thread_limit(THREADS) map(from : mapped, sums)
  {
    int shared[THREADS];
#pragma omp parallel
    {
      int self = omp_get_thread_num(), team = omp_get_team_num();
      shared[self] = team + self;
#pragma omp barrier
      for (int half = THREADS / 2; half; half /= 2) {
        if (self < half) shared[self] += shared[self + half];
#pragma omp barrier
      }
      mapped[team][self] = shared[0];
#pragma omp barrier
      for (int half = THREADS / 2; half; half /= 2) {
        if (self < half) mapped[team][self] += mapped[team][self + half];
#pragma omp barrier
      }
      if (self == 0) sums[team] = mapped[team][0];
    }
  }
  for (int team = 0; team < TEAMS; team++) CHECK(sums[team] == THREADS * (THREADS * team + 31 * 16));
}

// Each step is for the threads on one side of a bound, which may leave out all of them or none.
static void some_threads(void) {
  for (int bound = -2; bound < THREADS + 8; bound += 5) {
    int out[THREADS];
#pragma omp target parallel num_threads(THREADS) map(from : out)
    {
      int self = omp_get_thread_num(), *other = out + THREADS - 1 - self;
      out[self] = 0;
#pragma omp barrier
      if (self < bound) *other += 1;
#pragma omp barrier
      if (self >= bound) out[self] += 2;
#pragma omp barrier
      if (!(self > bound)) *other += 4;
#pragma omp barrier
      if ((unsigned)bound > self) out[self] += 8;
#pragma omp barrier
      if ((self & 15) < bound) *other += 16;
    }
    for (int i = 0, j = THREADS - 1; i < THREADS; i++, j--)
      CHECK(out[i] == (j < bound) + 2 * (i >= bound) + 4 * (j <= bound) + 8 * ((unsigned)bound > i) +
                          16 * ((j & 15) < bound));
  }
}

// Each loop reads what other threads wrote in the one before.
static void inner_loops(void) {
  int out[ROWS][COLUMNS], again[ROWS][COLUMNS];
#pragma omp target teams distribute map(from : out, again)
  for (int row = 0; row < ROWS; row++) {
    int shared[COLUMNS];
#pragma omp parallel for
    for (int i = 0; i < COLUMNS; i++) shared[i] = 100 * row + i;
#pragma omp parallel for
    for (int i = 0; i < COLUMNS; i++) out[row][i] = shared[COLUMNS - 1 - i];
#pragma omp parallel for
    for (int i = 0; i < COLUMNS; i++) again[row][i] = out[row][(i + 1) % COLUMNS];
  }
  for (int row = 0; row < ROWS; row++)
    for (int i = 0; i < COLUMNS; i++) CHECK(again[row][i] == 100 * row + COLUMNS - 1 - (i + 1) % COLUMNS);
}

// Rows of different lengths, the first of them empty. A team has several, so its sums start anew.
static void inner_reductions(void) {
  double spreads[ROWS], total = 0.5;
#pragma omp target teams distribute num_teams(2) reduction(+ : total) map(from : spreads)
  for (int row = 0; row < ROWS; row++) {
    double sum = 1;
    int most = -1;
#pragma omp parallel for reduction(+ : sum) reduction(max : most)
    for (int i = 0; i < 31 * row; i++) sum += i, most = i > most ? i : most;
    double spread = 0;
#pragma omp parallel for reduction(+ : spread)
    for (int i = 0; i <= most; i++) spread += sum - i;
    spreads[row] = spread, total += sum;
  }
  for (int row = 0; row < ROWS; row++) {
    int length = 31 * row, sum = length * (length - 1) / 2;
    CHECK(spreads[row] == length * (sum + 1) - sum);
    total -= sum + 1;
  }
  CHECK(total == 0.5);
}

// A loop with no iterations leaves its variables alone, and combines nothing that was never set.
typedef struct { int weight, total; } Weighted;
static Weighted emptied(Weighted it) { return (Weighted){it.weight, 0}; }
#pragma omp declare reduction(weigh : Weighted : omp_out.total += omp_in.total / omp_in.weight) \
    initializer(omp_priv = emptied(omp_orig))

static void empty_reductions(void) {
  int out[ROWS][4];
#pragma omp target teams distribute num_teams(2) thread_limit(2 * THREADS) map(from : out)
  for (int row = 0; row < ROWS; row++) {
    int length = row % 2 * COLUMNS, bins[2] = {5, 6}, last = -1;
    Weighted all = {1, 7};
#pragma omp parallel for reduction(+ : bins) lastprivate(last)
    for (int i = 0; i < length; i++) bins[i % 2]++, last = i;
#pragma omp parallel for reduction(weigh : all)
    for (int i = 0; i < length; i++) all.total++;
    out[row][0] = bins[0], out[row][1] = bins[1], out[row][2] = all.total, out[row][3] = last;
  }
  for (int row = 0; row < ROWS; row++) {
    int length = row % 2 * COLUMNS;
    CHECK(out[row][0] == 5 + (length + 1) / 2 && out[row][1] == 6 + length / 2 && out[row][2] == 7 + length);
    CHECK(!length || out[row][3] == length - 1);
  }
}

// The threads' own branches follow a barrier that only a team of several has.
static void plain_sum(void) {
  for (int pass = 1; pass <= 3; pass++) {
    double sum = 0;
    int n = 5000 + pass;
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < n; i++) sum += pass;
    CHECK(sum == pass * n);
  }
}

// What the sequential part does must happen once for the team, and all its threads must agree on it.
static void sequential_effects(void) {
  int visits[ROWS] = {0}, left[ROWS], out[ROWS][COLUMNS] = {0}, tickets = 0, taken[ROWS] = {0};
  for (int row = 0; row < ROWS; row++) left[row] = row;
#pragma omp target teams distribute num_teams(TEAMS) map(visits, left, out, tickets, taken)
  for (int row = 0; row < ROWS; row++) {
    int before = visits[row]++, ticket;
#pragma omp atomic capture
    ticket = tickets++;
    if (row == 3) continue;
    while (left[row] > 0) {
      int weight = left[row]-- + before;
      if (weight % 2) {
#pragma omp parallel for
        for (int i = 0; i < COLUMNS; i++) out[row][i] += weight;
      } else {
        out[row][COLUMNS - 1] += 1000;
      }
    }
#pragma omp parallel for
    for (int i = 0; i < COLUMNS; i++)
      if (i == COLUMNS - 2) taken[ticket]++;
    visits[row] += out[row][COLUMNS - 2];
  }
  int marked = 0;
  for (int row = 0; row < ROWS; row++) {
    int rounds = row == 3 ? 0 : row, odd_sum = (rounds + 1) / 2 * ((rounds + 1) / 2);
    CHECK(visits[row] == 1 + odd_sum && left[row] == row - rounds && out[row][0] == odd_sum);
    CHECK(out[row][COLUMNS - 1] == odd_sum + rounds / 2 * 1000);
    marked += taken[row] == 1;
  }
  CHECK(tickets == ROWS && marked == ROWS - 1);
}

static void single_master_and_nowait(void) {
  int out[TEAMS][COLUMNS], counts[TEAMS][3] = {0};
#pragma omp target teams num_teams(TEAMS) thread_limit(5) map(from : out) map(counts)
  {
    int team = omp_get_team_num(), base, first[COLUMNS], second[COLUMNS];
#pragma omp parallel
    {
#pragma omp single
      base = 10 * team, counts[team][0]++;
#pragma omp for nowait
      for (int i = 0; i < COLUMNS; i++) first[i] = base + i;
#pragma omp single nowait
      counts[team][1]++;
#pragma omp master
      counts[team][2] += 1 + omp_get_thread_num();
#pragma omp for
      for (int i = 0; i < COLUMNS; i++) second[i] = 2 * i;
#pragma omp for
      for (int i = 0; i < COLUMNS; i++) out[team][i] = first[COLUMNS - 1 - i] + second[i / 2];
    }
  }
  for (int team = 0; team < TEAMS; team++) {
    CHECK(counts[team][0] == 1 && counts[team][1] == 1 && counts[team][2] == 1);
    for (int i = 0; i < COLUMNS; i++) CHECK(out[team][i] == 10 * team + COLUMNS - 1 - i + i / 2 * 2);
  }
}

static __attribute__((noinline)) void reverse(int *to, const int *from, int *calls) {
#pragma omp for
  for (int i = 0; i < COLUMNS; i++) to[i] = from[COLUMNS - 1 - i] + 1;
#pragma omp single
  ++*calls;
}

static __attribute__((noinline)) void fill(int *to, int start) {
#pragma omp parallel for
  for (int i = 0; i < COLUMNS; i++) to[i] = start + i;
}

static void orphaned_constructs(void) {
  int out[ROWS][COLUMNS], calls[ROWS] = {0};
#pragma omp target teams distribute thread_limit(6) map(from : out) map(calls)
  for (int row = 0; row < ROWS; row++) {
    int shared[COLUMNS];
    fill(out[row], row);
#pragma omp parallel
    {
      reverse(shared, out[row], calls + row);
      reverse(out[row], shared, calls + row);
    }
  }
  for (int row = 0; row < ROWS; row++)
    for (int i = 0; i < COLUMNS; i++) CHECK(out[row][i] == row + i + 2 && calls[row] == 2);
}

MAIN(CASE(tiles), CASE(trees), CASE(some_threads), CASE(inner_loops), CASE(inner_reductions),
     CASE(empty_reductions), CASE(plain_sum),
     CASE(sequential_effects), CASE(single_master_and_nowait), CASE(orphaned_constructs))
