// Waste at each kind of construct. The comment at the end of a line names it for the test.
enum { N = 2048 };
int a[N], b[N], c[N], d[N], e[N];

int main(void) {
#pragma omp target map(tofrom : a) // target
  {}

  for (int step = 0; step < 4; step++) {
#pragma omp target data map(to : b) // target data
#pragma omp target map(tofrom : step)
    step += b[0];
  }

#pragma omp target enter data map(to : c, d)
#pragma omp target
  {}
#pragma omp target update from(c) // target update
#pragma omp target exit data map(from : d) // target exit data
#pragma omp target enter data map(to : e) // target enter data
}
