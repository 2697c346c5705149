// Regions that lack a shape or a vector loop, each for one reason. It is compiled and never run.
#include <omp.h>

int main(int n, char **words) {
  float *x = (float *)words, sum = 0;
  int *index = (int *)words;
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++) x[i] *= 2;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) sum += x[index[i]];
#pragma omp target parallel for
  for (int i = 0; i < n; i++) {
#pragma omp critical
    x[0] += i;
  }
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++) x[i] = omp_get_team_num();
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++) {
    float row[n];
    for (int j = 0; j < n; j++) row[j] = x[j] * i;
    x[i] = row[index[i]];
  }
}
