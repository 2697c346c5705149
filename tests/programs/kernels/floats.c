// Uses no `double`, and prints floats of every class, which must come out as on the host.
#include <math.h>
#include <stdio.h>

int main(void) {
  float values[] = {0.1f, -2.5f, 0.0f, -0.0f, 1e-45f, -3e-39f, 1.17549435e-38f, 3.4028235e38f, INFINITY, NAN};
  enum { COUNT = sizeof values / sizeof *values };
  for (int i = 0; i < COUNT; i++) printf("%a %.9g %f\n", values[i], values[i], 1.5);
#pragma omp target map(to : values)
  for (int i = 0; i < COUNT; i++) printf("%a %.9g %f\n", values[i], values[i], 1.5);
}
