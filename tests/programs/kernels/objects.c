// Local objects whose addresses escape, merge with global ones, or have no fixed size.
#include "check.h"
#include <string.h>

struct node { struct node *next; int value; };

static void escaping(int n) {
  int out[8], table[4] = {10, 20, 30, 40};
#pragma omp target teams distribute parallel for map(from : out)
  for (int i = 0; i < 8; i++) {
    struct node nodes[5], *head = 0;
    for (int k = 0; k < n; k++) nodes[k] = (struct node){head, i + k}, head = &nodes[k];
    int own[4] = {1, 2, 3, 4}, *either = i % 2 ? own : table, sum = 0;
    own[n % 4] = i;
    for (; head; head = head->next) sum = 2 * sum + head->value;
    out[i] = sum + 1000 * either[n % 4];
  }
  for (int i = 0; i < 8; i++) CHECK(out[i] == 7 * i + 10 + 1000 * (i % 2 ? i : 40));
}

static void large_and_variable(int n) {
  long out[4];
#pragma omp target teams distribute parallel for num_teams(2) num_threads(2) map(from : out)
  for (int i = 0; i < 4; i++) {
    short large[3000];
    out[i] = 0;
    for (int k = 0; k < 3000; k += 100) large[k] = k + i;
    for (int pass = 0; pass < 3; pass++) {
      int variable[n + i];
      for (int k = 0; k < n + i; k++) variable[k] = large[100 * k];
      memmove(variable + 1, variable, (n + i - 1) * sizeof *variable);
      out[i] += variable[n + i - 1];
    }
  }
  for (int i = 0; i < 4; i++) CHECK(out[i] == 3 * (100 * (n + i - 2) + i));
}

// One thread's private variable is read by the others.
static void broadcast(void) {
  int sum = 0;
#pragma omp target parallel num_threads(2) reduction(+ : sum)
  {
    int secret = 0;
#pragma omp single copyprivate(secret)
    secret = 7;
    sum += secret;
  }
  CHECK(sum == 14);
}

int main(void) {
  broadcast();
  escaping(3);
  large_and_variable(9);
}
