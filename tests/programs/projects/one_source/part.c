// Compiled once for each NAME and WEIGHT. clang gives the region in `start` the same name each time.
static int ready;
__attribute__((constructor)) static void start(void) {
  int got = 0;
#pragma omp target teams distribute parallel for reduction(+ : got)
  for (int i = 0; i < 100; i++) got += WEIGHT;
  ready = got;
}
int NAME(void) {
  int got = ready;
#pragma omp target map(tofrom : got)
  got += WEIGHT;
  return got;
}
