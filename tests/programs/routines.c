// The device memory routines.
#include "check.h"
#include <limits.h>

void *llvm_omp_target_alloc_shared(size_t, int);
void llvm_omp_target_free_shared(void *, int);
void *llvm_omp_target_lock_mem(void *, size_t, int);
void llvm_omp_target_unlock_mem(void *, int);

static void allocate_copy_and_fill(void) {
  // Larger than what a CPU device copies without its queue.
  enum { N = 1 << 19 };
  int *host = malloc(N * sizeof *host), *a = omp_target_alloc(N * sizeof *a, DEVICE);
  int *b = omp_target_alloc(N * sizeof *b, DEVICE);
  for (int i = 0; i < N; i++) host[i] = i;
  CHECK(omp_target_memcpy(a, host, N * sizeof *a, 0, 0, DEVICE, HOST) == 0);
  CHECK(omp_target_memset(b, 0xFF, N * sizeof *b, DEVICE) == b);
  CHECK(omp_target_memcpy(b, a, (N - 3) * sizeof *a, 4, 8, DEVICE, DEVICE) == 0);
#pragma omp target is_device_ptr(b)
  b[1] += 100;
  CHECK(omp_target_memcpy(host, b, N * sizeof *b, 0, 0, -1, DEVICE) == 0);
  CHECK(host[0] == -1 && host[1] == 102 && host[N - 3] == N - 2 && host[N - 2] == -1);
  omp_target_free(a, DEVICE), omp_target_free(b, DEVICE), omp_target_free(NULL, DEVICE);
}

static void corners(void) {
  int x = 0;
  CHECK(!omp_target_alloc(0, DEVICE) && !omp_target_alloc(SIZE_MAX / 2, DEVICE));
  CHECK(!omp_target_alloc(SIZE_MAX, DEVICE));
  CHECK(omp_target_memcpy(NULL, NULL, 0, 0, 0, DEVICE, HOST) == 0);
  CHECK(omp_target_memcpy(NULL, &x, 4, 0, 0, DEVICE, HOST) != 0);
  CHECK(omp_target_is_present(&x, HOST) && !omp_target_is_present(NULL, HOST));
  CHECK(omp_get_mapped_ptr(&x, HOST) == &x && !omp_get_mapped_ptr(&x, HOST + 1));
  CHECK(omp_target_is_accessible(&x, 4, HOST) && omp_target_is_accessible(&x, 4, DEVICE));
  CHECK(!omp_target_is_accessible(&x, 4, HOST + 1));
  // OpenMP 5.2 calls the host -1.
  int *on_host = omp_target_alloc(sizeof x, -1);
  *on_host = 1;
  omp_target_free(on_host, HOST);
  CHECK(llvm_omp_target_lock_mem(&x, 4, DEVICE) == &x);
  llvm_omp_target_unlock_mem(&x, DEVICE);
  for (int device = 0; device <= HOST; device++)
    CHECK(omp_get_device_from_uid(omp_get_uid_from_device(device)) == device);
  CHECK(!omp_get_uid_from_device(HOST + 1) && omp_get_device_from_uid("none") == omp_invalid_device);
}

// Under zero-copy the two sides are the same memory.
static void copy_to_a_mapped_pointer(void) {
  int a[4] = {0};
#pragma omp target data map(from : a)
  {
    a[2] = 8;
    CHECK(!omp_target_memcpy(omp_get_mapped_ptr(a, DEVICE), a, sizeof a, 0, 0, DEVICE, HOST));
  }
  CHECK(a[2] == 8);
}

static void rectangles(void) {
  int host[3][4][5], back[2][3][5] = {0}, *device = omp_target_alloc(sizeof back, DEVICE);
  for (int i = 0; i < 60; i++) ((int *)host)[i] = i;
  size_t large[] = {3, 4, 5}, small[] = {2, 3, 5}, zero[] = {0, 0, 0};
  size_t volume[] = {2, 2, 3}, to[] = {0, 1, 2}, from[] = {1, 2, 1};
  omp_target_memset(device, 0, sizeof back, DEVICE);
  CHECK(!omp_target_memcpy_rect(device, host, 4, 3, volume, to, from, small, large, DEVICE, HOST));
  CHECK(!omp_target_memcpy_rect(back, device, 4, 3, small, zero, zero, small, small, HOST, DEVICE));
  for (int i = 0; i < 2; i++)
    for (int j = 0; j < 3; j++)
      for (int k = 0; k < 5; k++)
        CHECK(back[i][j][k] == (j >= 1 && k >= 2 ? host[i + 1][j + 1][k - 1] : 0));
  CHECK(omp_target_memcpy_rect(device, host, 4, 3, large, zero, zero, small, large, DEVICE, HOST));
  CHECK(omp_target_memcpy_rect(NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, DEVICE, HOST) == INT_MAX);
  omp_target_free(device, DEVICE);
}

static void asynchronous_copies_follow_their_dependences(void) {
  int in[4] = {0}, out[4] = {0}, *device = omp_target_alloc(sizeof in, DEVICE);
  size_t one[] = {1}, three[] = {3}, four[] = {4};
  omp_depend_t order;
#pragma omp depobj(order) depend(inout : in)
#pragma omp target nowait depend(inout : in) map(tofrom : in)
  {
    for (double start = omp_get_wtime(); omp_get_wtime() - start < 0.02;) {}
    in[1] = 5;
  }
  omp_target_memset_async(device, 1, sizeof in, DEVICE, 1, &order);
  CHECK(!omp_target_memcpy_async(device, in, 8, 0, 0, DEVICE, HOST, 1, &order));
  CHECK(!omp_target_memcpy_rect_async(out, device, 4, 1, three, one, one, four, four, HOST, DEVICE, 1, &order));
#pragma omp taskwait
  CHECK(out[0] == 0 && out[1] == 5 && out[2] == 0x01010101);
}

static void associated_memory_is_always_copied(void) {
  int a[4] = {1}, b = 0, *device = omp_target_alloc(2 * sizeof a, DEVICE);
  CHECK(!omp_target_associate_ptr(a, device, sizeof a, sizeof a, DEVICE));
  CHECK(!omp_target_associate_ptr(a, device, sizeof a, sizeof a, DEVICE));
  CHECK(omp_target_associate_ptr(a, device, sizeof a, 0, DEVICE));
  CHECK(omp_get_mapped_ptr(a, DEVICE) == device + 4);
#pragma omp target update to(a)
#pragma omp target map(tofrom : a)
  a[0]++;
#pragma omp target exit data map(delete : a)
  CHECK(a[0] == 1 && PRESENT(a));
#pragma omp target update from(a)
  CHECK(a[0] == 2 && omp_target_disassociate_ptr(a + 1, DEVICE));
#pragma omp target data map(ompx_hold, alloc : a) map(alloc : b)
  CHECK(omp_target_disassociate_ptr(a, DEVICE) && omp_target_disassociate_ptr(&b, DEVICE));
  CHECK(!omp_target_disassociate_ptr(a, DEVICE) && !PRESENT(a));
  omp_target_free(device, DEVICE);
}

static void host_visible_memory(void) {
  int *a = llvm_omp_target_alloc_shared(4, DEVICE), *b = omp_alloc(4, llvm_omp_target_host_mem_alloc);
  *a = 1, *b = 2;
#pragma omp target is_device_ptr(a) map(tofrom : b[0 : 1])
  *a += 10, *b += 10;
  CHECK(*a == 11 && *b == 12);
  llvm_omp_target_free_shared(a, DEVICE), omp_free(b, llvm_omp_target_host_mem_alloc);
}

static void kernels_know_their_device(void) {
  int number = -1, count = -1, initial = -1, on_host = -1;
#pragma omp target map(from : number, count, initial, on_host)
#pragma omp parallel
#pragma omp single
  number = omp_get_device_num(), count = omp_get_num_devices(), initial = omp_get_initial_device(),
  on_host = omp_is_initial_device();
  CHECK(number == DEVICE && count == HOST && initial == HOST && !on_host);
  CHECK(omp_get_device_num() == HOST);
#pragma omp target device(HOST) map(from : on_host)
  on_host = omp_is_initial_device();
  CHECK(on_host);
}

MAIN(CASE(allocate_copy_and_fill), CASE(corners), CASE(copy_to_a_mapped_pointer), CASE(rectangles),
     CASE(asynchronous_copies_follow_their_dependences), CASE(associated_memory_is_always_copied),
     CASE(host_visible_memory), CASE(kernels_know_their_device))
