// Host threads launch the same reducing kernel at once, and none sees another's scratch state.
#include "check.h"

int main(void) {
  int wrong = 0;
#pragma omp parallel for num_threads(4) schedule(static, 1) reduction(+ : wrong)
  for (int launch = 0; launch < 200; launch++) {
    long sum = 0;
#pragma omp target teams distribute parallel for num_teams(20) reduction(+ : sum)
    for (int i = 0; i < 1000; i++) sum += launch;
    wrong += sum != 1000L * launch;
  }
  CHECK(wrong == 0);
}
