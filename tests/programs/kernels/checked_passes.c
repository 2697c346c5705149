// Regions for the snapshots of the passes that --check-bounds adds.

void rows(double **to, const double *from, long n) {
#pragma omp target teams distribute parallel for
  for (long i = 0; i < n; i++) to[i][0] = from[i];
}

void search(int *keys) {
#pragma omp target
  {
    int *at = keys;
    while (*at != 7) at++;
    *at = 0;
  }
}
