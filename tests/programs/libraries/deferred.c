// Closes a library (-DLIBRARY) whose kernel is deferred, and cannot end until afterwards.
#include "../check.h"
#include <dlfcn.h>
#include <unistd.h>

#ifdef LIBRARY
#pragma omp declare target
int answer = 1;
#pragma omp end declare target

void start(volatile int *words) {
  answer = 42;
#pragma omp target update to(answer)
#pragma omp target is_device_ptr(words)
  {
    while (!words[0]) {}
    words[1] = answer;
  }
}
#else
int main(int argc, char **argv) {
  alarm(120);
  void *library = dlopen(argv[1], RTLD_NOW);
  CHECK(library);
  // The tests' devices execute inside the process, so the host can use their memory directly.
  volatile int *words = omp_target_alloc(2 * sizeof *words, DEVICE);
  int result = words[0] = words[1] = 0;
  ((void (*)(volatile int *))dlsym(library, "start"))(words);
  CHECK(!dlclose(library) && !dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD));
  words[0] = 1;
  omp_target_memcpy(&result, (int *)words, sizeof result, 0, sizeof *words, HOST, DEVICE);
#pragma omp target map(tofrom : result)
  result++;
  CHECK(result == 43);
}
#endif
