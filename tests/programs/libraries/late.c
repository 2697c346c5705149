// `nowait` regions in a library that its program opens, or is linked with.
#include "../check.h"

void run_regions(int must_free_their_threads);

#ifdef LIBRARY
#include <unistd.h>

// With two helper threads, the last construct can end only if the regions have let go of theirs.
void run_regions(int must_free_their_threads) {
  static int results[4], behind_them;
  volatile int *is_open = omp_target_alloc(sizeof *is_open, DEVICE);
  alarm(120);
  *is_open = 0;
  for (int i = 0; i < 4; i++) {
    int *own = &results[i];
#pragma omp target nowait is_device_ptr(is_open) map(from : own[0 : 1])
    for (*own = i; !*is_open;) {}
  }
  usleep(500000);
  if (must_free_their_threads) {
#pragma omp target enter data nowait map(alloc : behind_them) depend(out : behind_them)
#pragma omp taskwait depend(in : behind_them)
  }
  *is_open = 1;
#pragma omp taskwait
  for (int i = 0; i < 4; i++) CHECK(results[i] == i);
}
#elif defined LINKED
int main(void) { run_regions(1); }
#else
#include <dlfcn.h>

int main(int argc, char **argv) {
  int has_started_libomp = 0;
#ifdef _OPENMP
#pragma omp parallel num_threads(1)
  has_started_libomp = 1;
#endif
  void *library = dlopen(argv[1], RTLD_NOW | (argc > 2 ? RTLD_GLOBAL : RTLD_LOCAL));
  CHECK(library);
  ((typeof(&run_regions))dlsym(library, "run_regions"))(!has_started_libomp);
}
#endif
