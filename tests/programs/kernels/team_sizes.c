// Prints how many teams and threads a region got. THREADS is what the cases with a clause ask for.
#include "../check.h"

enum { TEAMS = 3, MOST = 1024 };

static int asked(void) { return atoi(getenv("THREADS")); }

static void no_clauses(void) {
  int teams = 0, threads = 0;
#pragma omp target teams map(teams, threads)
#pragma omp parallel
  if (omp_get_team_num() == 0 && omp_get_thread_num() == 0)
    teams = omp_get_num_teams(), threads = omp_get_num_threads();
  printf("%d teams of %d\n", teams, threads);
}

static void combined_loop(void) {
  int teams = 0, threads = 0;
#pragma omp target teams distribute parallel for map(teams, threads)
  for (int i = 0; i < 100000; i++)
    if (i == 0) teams = omp_get_num_teams(), threads = omp_get_num_threads();
  printf("%d teams of %d\n", teams, threads);
}

// As code ported from CUDA does, each thread reads what the one opposite it wrote.
static void thread_limit(void) {
  static int out[TEAMS][MOST];
  int teams = 0, threads = 0, limit = asked();
  for (int launch = 1; launch <= 2; launch++) {
#pragma omp target teams num_teams(TEAMS) thread_limit(limit) map(out, teams, threads)
    {
      int shared[MOST];
#pragma omp parallel
      {
        int self = omp_get_thread_num(), count = omp_get_num_threads();
        shared[self] = self + launch;
#pragma omp barrier
        out[omp_get_team_num()][self] = shared[count - 1 - self];
        if (omp_get_team_num() + self == 0) teams = omp_get_num_teams(), threads = count;
      }
    }
    for (int team = 0; team < TEAMS; team++)
      for (int i = 0; i < MOST; i++) CHECK(out[team][i] == (i < threads ? threads - 1 - i + launch : 0));
  }
  printf("%d teams of %d\n", teams, threads);
}

// The reduction's tree must cope with a size that is no power of two.
static void num_threads(void) {
  int threads = 0, numbers = 0, size = asked();
#pragma omp target parallel num_threads(size) reduction(+ : threads, numbers)
  threads++, numbers += omp_get_thread_num();
  CHECK(numbers == threads * (threads - 1) / 2);
  printf("1 teams of %d\n", threads);
}

static void blind_to_threads(void) {
  int sum = 0, limit = asked();
#pragma omp target teams distribute parallel for thread_limit(limit) reduction(+ : sum)
  for (int i = 0; i < 5000; i++) sum += i;
  CHECK(sum == 5000 * 4999 / 2);
}

MAIN(CASE(no_clauses), CASE(combined_loop), CASE(thread_limit), CASE(num_threads), CASE(blind_to_threads))
