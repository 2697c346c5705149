// A collapsed nest under each pairing of dist_schedule and schedule.
#include "../check.h"

#define PRAGMA(...) _Pragma(#__VA_ARGS__)

enum { ROWS = 13, COLUMNS = 37, N = ROWS * COLUMNS, TEAMS = 3, THREADS = 4 };

struct owner { int runs, team, thread; };

// A chunk of 0 leaves the owners to the implementation. OpenMP deals other chunks out in turn.
static void check_owners(const struct owner *owners, int team_chunk, int thread_chunk) {
  for (int at = 0, team_start = 0; at < N; at++) {
    CHECK(owners[at].runs == 1 && owners[at].team < TEAMS && owners[at].thread < THREADS);
    if (team_chunk) CHECK(owners[at].team == at / team_chunk % TEAMS);
    if (at && owners[at].team != owners[at - 1].team) team_start = at;
    if (team_chunk && thread_chunk) CHECK(owners[at].thread == (at - team_start) / thread_chunk % THREADS);
  }
}

#define PAIRING(team_chunk, thread_chunk, ...) \
  { \
    struct owner owners[N] = {0}; \
    int rows = ROWS, columns = COLUMNS, sum = 0, last = -1; \
    PRAGMA(omp target teams distribute parallel for collapse(2) num_teams(TEAMS) thread_limit(THREADS) \
           reduction(+ : sum) lastprivate(last) map(owners, last) __VA_ARGS__) \
    for (int row = 0; row < rows; row++) \
      for (int column = 0; column < columns; column++) { \
        int at = row * columns + column; \
        owners[at] = (struct owner){owners[at].runs + 1, omp_get_team_num(), omp_get_thread_num()}; \
        sum += at, last = at; \
      } \
    CHECK(sum == N * (N - 1) / 2 && last == N - 1); \
    check_owners(owners, team_chunk, thread_chunk); \
  }

// Clang names a region after its line, so each pairing needs a line of its own.
static void teams_by_default(void) {
  PAIRING(0, 0, )
  PAIRING(0, 0, schedule(static))
  PAIRING(0, 3, schedule(static, 3))
  PAIRING(0, 0, schedule(dynamic, 2))
  PAIRING(0, 0, schedule(guided))
  PAIRING(0, 0, schedule(auto))
  PAIRING(0, 0, schedule(runtime))
}

static void teams_in_blocks(void) {
  PAIRING(0, 0, dist_schedule(static))
  PAIRING(0, 0, dist_schedule(static) schedule(static))
  PAIRING(0, 3, dist_schedule(static) schedule(static, 3))
  PAIRING(0, 0, dist_schedule(static) schedule(dynamic, 2))
  PAIRING(0, 0, dist_schedule(static) schedule(guided))
  PAIRING(0, 0, dist_schedule(static) schedule(auto))
  PAIRING(0, 0, dist_schedule(static) schedule(runtime))
}

static void teams_in_chunks(void) {
  PAIRING(50, 0, dist_schedule(static, 50))
  PAIRING(50, 0, dist_schedule(static, 50) schedule(static))
  PAIRING(50, 3, dist_schedule(static, 50) schedule(static, 3))
  PAIRING(50, 0, dist_schedule(static, 50) schedule(dynamic, 2))
  PAIRING(50, 0, dist_schedule(static, 50) schedule(guided))
  PAIRING(50, 0, dist_schedule(static, 50) schedule(auto))
  PAIRING(50, 0, dist_schedule(static, 50) schedule(runtime))
}

// The loops below ask for no team's or thread's number, and still depend on who runs what.

// A chunk's iterations run in order on one thread.
static void chunks_keep_their_order(void) {
  int runs[4 * N] = {0};
#pragma omp target teams distribute parallel for num_teams(1) num_threads(THREADS) schedule(static, 4) map(runs)
  for (int i = 0; i < 4 * N; i++) runs[i] = i % 4 ? runs[i - 1] + 1 : 1;
  for (int i = 0; i < 4 * N; i++) CHECK(runs[i] == i % 4 + 1);
}

#pragma omp begin declare target
static void fill(int *to) {
#pragma omp distribute dist_schedule(static)
  for (int i = 0; i < N; i++) to[i] = i + 1;
}
#pragma omp end declare target

// Two static loops give a team the same iterations, even if another kernel has one of them alone.
static void static_loops_agree(void) {
  int alone[N], copies[N];
#pragma omp target teams num_teams(TEAMS) map(from : alone)
  fill(alone);
#pragma omp target teams num_teams(TEAMS) map(from : copies)
  {
    int own[N] = {0};
    fill(own);
#pragma omp distribute parallel for dist_schedule(static)
    for (int i = 0; i < N; i++) copies[i] = own[i];
  }
  for (int i = 0; i < N; i++) CHECK(alone[i] == i + 1 && copies[i] == i + 1);
}

MAIN(CASE(teams_by_default), CASE(teams_in_blocks), CASE(teams_in_chunks), CASE(chunks_keep_their_order),
     CASE(static_loops_agree))
