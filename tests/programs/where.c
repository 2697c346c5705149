// Says where its region ran, then ends as its argument says: a status, or a signal if negative.
#include "check.h"
#include <signal.h>

int main(int argc, char **argv) {
  int on_host = -1, ending = argc > 1 ? atoi(argv[1]) : 0;
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();
  printf("%d devices, ran on the %s\n", omp_get_num_devices(), on_host ? "host" : "device");
  fflush(stdout);
  if (ending < 0) raise(-ending);
  return ending;
}
