// Each device has its own table and globals.
#include "check.h"
#include <pthread.h>

#pragma omp declare target
int counter = 10;
#pragma omp end declare target

static void *default_device(void *unused) { return (void *)(intptr_t)DEVICE; }

int main(void) {
  CHECK(omp_get_num_devices() == 2 && HOST == 2);
  int a[2] = {0}, numbers[2], back = 0;
#pragma omp target enter data map(to : a) device(1)
  CHECK(!omp_target_is_present(a, 0) && omp_target_is_present(a, 1));
#pragma omp parallel for num_threads(2)
  for (int device = 0; device < 2; device++) {
#pragma omp target device(device) map(from : numbers[device : 1])
    counter += device + 1, numbers[device] = omp_get_device_num();
  }
  CHECK(numbers[0] == 0 && numbers[1] == 1 && counter == 10);
#pragma omp target update from(counter) device(1)
  CHECK(counter == 12);

  CHECK(!omp_target_memcpy(omp_get_mapped_ptr(&counter, 1), omp_get_mapped_ptr(&counter, 0), 4, 0, 0, 1, 0));
#pragma omp target device(1) map(from : back)
  back = counter;
  CHECK(back == 11);
#pragma omp target map(from : back)
  back = omp_get_device_num();
  pthread_t thread;
  void *on_another_thread;
  CHECK(!pthread_create(&thread, NULL, default_device, NULL) && !pthread_join(thread, &on_another_thread));
  CHECK((intptr_t)on_another_thread == back);
  printf("default %d\n", back);
}
