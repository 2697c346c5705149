// Plain data that one team writes and another reads. No team waits for one that may not have started.
#include "../check.h"

enum { TEAMS = 24, THREADS = 4, WORDS = 8 };

struct list { int length, items[TEAMS * THREADS]; };

static void check_has_each_thread(const struct list *list) {
  int seen[TEAMS * THREADS] = {0};
  CHECK(list->length == TEAMS * THREADS);
  for (int i = 0; i < list->length; i++) CHECK(!seen[list->items[i]]++);
}

static void critical(void) {
  struct list list = {0};
#pragma omp target teams num_teams(TEAMS) thread_limit(THREADS) map(list)
#pragma omp parallel
#pragma omp critical
  list.items[list.length++] = omp_get_team_num() * THREADS + omp_get_thread_num();
  check_has_each_thread(&list);
}

#pragma omp begin declare target
static omp_lock_t shared_lock;
#pragma omp end declare target

static void initialise_lock(void) {
#pragma omp target
  omp_init_lock(&shared_lock);
}

static void lock(void) {
  struct list list = {0};
  initialise_lock();
#pragma omp target teams num_teams(TEAMS) thread_limit(THREADS) map(list)
#pragma omp parallel
  {
    omp_set_lock(&shared_lock);
    list.items[list.length++] = omp_get_team_num() * THREADS + omp_get_thread_num();
    omp_unset_lock(&shared_lock);
  }
  check_has_each_thread(&list);
}

// Each team writes its words and takes a ticket. The one with the last ticket adds all the words up.
#define LAST_TEAM_ADDS(take_ticket) \
  int words[TEAMS * WORDS] = {0}, tickets = 0, sum = 0; \
  _Pragma("omp target teams num_teams(TEAMS) map(words, tickets, sum)") { \
    int first = omp_get_team_num() * WORDS, ticket; \
    for (int i = first; i < first + WORDS; i++) words[i] = i + 1; \
    take_ticket; \
    if (ticket == TEAMS - 1) \
      for (int i = 0; i < TEAMS * WORDS; i++) sum += words[i]; \
  } \
  CHECK(sum == TEAMS * WORDS * (TEAMS * WORDS + 1) / 2)

static int between_flushes(int *tickets) {
  int ticket;
#pragma omp flush
#pragma omp atomic capture
  ticket = (*tickets)++;
#pragma omp flush
  return ticket;
}

static void flush(void) { LAST_TEAM_ADDS(ticket = between_flushes(&tickets)); }

static void seq_cst(void) { LAST_TEAM_ADDS(_Pragma("omp atomic capture seq_cst") ticket = tickets++); }

// Clang adds a flush to the pragma's atomic. The built-in has only its own ordering.
static void acq_rel(void) { LAST_TEAM_ADDS(ticket = __atomic_fetch_add(&tickets, 1, __ATOMIC_ACQ_REL)); }

MAIN(CASE(critical), CASE(lock), CASE(flush), CASE(seq_cst), CASE(acq_rel))
