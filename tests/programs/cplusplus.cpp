// Lambdas, objects, device globals with constructors, and indirect functions.
#include "check.h"

#pragma omp begin declare target
struct Counter {
  int value;
  explicit Counter(volatile int start) : value(start * 2) {}
};
Counter counter(21);
int resident = 1;
int read_resident() { return resident; }
#pragma omp end declare target
#pragma omp declare target enter(read_resident) indirect

static void constructors_run_on_the_device() {
  int seen = 0;
  counter.value = 0;
#pragma omp target map(from : seen)
  seen = counter.value;
  CHECK(seen == 42);
}

template <class Body> static void offload(Body body) {
#pragma omp target
  body();
}

static void lambdas_capture_device_addresses() {
  int total = 1, *heap = new int[4]{5}, scale = 3;
#pragma omp target data map(tofrom : total, heap[0 : 4])
  {
    offload([&total, heap, scale] { total += heap[0] * scale, heap[1] = 6; });
  }
  CHECK(total == 16 && heap[1] == 6);
}

// The closure is on the host's stack, where zero-copy must not leave the device's address.
static void a_lambda_captures_a_global() {
  int *pointer = &resident;
  auto set = [pointer] { *pointer = 9; };
#pragma omp target map(to : resident)
  set();
  CHECK(resident == 1);
#pragma omp target update from(resident)
  CHECK(resident == 9);
  resident = 0, set();
  CHECK(resident == 9);
}

struct Scaler {
  int factor = 3, length = 4;
  int *data = new int[4]{1, 2, 3, 4};
  void run() {
#pragma omp target teams distribute parallel for map(tofrom : data[0 : length])
    for (int i = 0; i < length; i++) data[i] *= factor;
  }
};

static void methods_map_their_object() {
  Scaler scaler;
  int *data = scaler.data;
  scaler.run();
  CHECK(scaler.data == data && data[3] == 12 && !PRESENT(&scaler) && !PRESENT(&scaler.data));
}

static void function_pointers_are_translated() {
  int (*volatile hidden)() = read_resident;
  int (*function)() = hidden, seen = 0;
  resident = 5;
#pragma omp target update to(resident)
  resident = 6;
#pragma omp target map(from : seen)
  seen = function();
  CHECK(seen == 5);
}

MAIN(CASE(constructors_run_on_the_device), CASE(lambdas_capture_device_addresses),
     CASE(a_lambda_captures_a_global), CASE(methods_map_their_object),
     CASE(function_pointers_are_translated))
