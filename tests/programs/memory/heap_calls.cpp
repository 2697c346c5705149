// Under --shared-heap every way to allocate keeps its meaning, and gives large blocks to the device.
#include "memory.h"
#include <cerrno>
#include <cstdint>
#include <malloc.h>
#include <new>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

constexpr size_t LARGE = 1 << 20, SMALL = 100;

static bool is_shared(const void *block, size_t bytes) { return omp_target_is_accessible(block, bytes, 0); }

static void use(void *block, size_t alignment) {
  auto bytes = static_cast<unsigned char *>(block);
  CHECK(block && uintptr_t(block) % alignment == 0 && malloc_usable_size(block) >= LARGE);
  CHECK(is_shared(block, malloc_usable_size(block)));
  memset(block, 1, malloc_usable_size(block));
#pragma omp target map(tofrom : bytes[0:LARGE])
  bytes[LARGE - 1] += 1;
  CHECK(bytes[LARGE - 1] == 2);
}

// Built before main, and both used and freed by an exit handler.
static struct Global {
  std::vector<char> data = std::vector<char>(LARGE, 5);
  ~Global() { data.resize(4 * LARGE), printf("%d\n", data[LARGE - 1]); }
} global;

static void each_allocator() {
  void *aligned;
  CHECK(posix_memalign(&aligned, 2 << 20, LARGE) == 0);
  struct { void *block; size_t alignment; } blocks[] = {
      {malloc(LARGE), 16}, {realloc(nullptr, LARGE), 16}, {reallocarray(nullptr, LARGE / 8, 8), 16},
      {aligned, 2 << 20}, {aligned_alloc(8192, LARGE), 8192}, {memalign(64, LARGE), 64}, {valloc(LARGE), 4096}};
  for (auto [block, alignment] : blocks) use(block, alignment), free(block);

  // Likely one of the blocks that were just filled and freed.
  auto zeroed = static_cast<char *>(calloc(LARGE, 1));
  for (size_t i = 0; i < LARGE; i++) CHECK(zeroed[i] == 0);
  use(zeroed, 16), free(zeroed);

  auto plain = new char[LARGE], wide = new (std::align_val_t(1 << 16)) char[LARGE];
  use(plain, 16), use(wide, 1 << 16);
  delete[] plain, operator delete[](wide, std::align_val_t(1 << 16));
}

static void resizing() {
  auto text = strdup("kept");
  for (size_t bytes : {SMALL, LARGE, LARGE + 1, 9 * LARGE, 2 * LARGE, SMALL}) {
    text = static_cast<char *>(realloc(text, bytes));
    CHECK(strcmp(text, "kept") == 0 && is_shared(text, bytes) == (bytes >= LARGE));
    text[bytes - 1] = 1;
  }
  free(text);
  CHECK(!realloc(malloc(LARGE), 0));
}

static void failures() {
  size_t too_much = SIZE_MAX / 2;
  void *block = malloc(LARGE), *unset;
  CHECK((errno = 0, !malloc(too_much)) && errno == ENOMEM);
  CHECK(!malloc(SIZE_MAX) && !calloc(too_much, 4) && !reallocarray(block, too_much, 4) && !realloc(block, too_much));
  CHECK(posix_memalign(&unset, 24, LARGE) == EINVAL && posix_memalign(&unset, 2, LARGE) == EINVAL);
  use(block, 16);
  errno = EDOM, free(block), free(nullptr);
  CHECK(errno == EDOM);

  // Aligned like a shared block, but libc's.
  void *foreign = valloc(SMALL);
  CHECK(!is_shared(foreign, SMALL) && malloc_usable_size(foreign) >= SMALL);
  free(foreign);
}

// A handler that is registered before the heap's own runs while that holds its lock.
static void *freed_at_fork;
#pragma clang diagnostic ignored "-Wprio-ctor-dtor"
__attribute__((constructor(1))) static void add_fork_handler() {
  pthread_atfork([] { free(freed_at_fork), freed_at_fork = malloc(LARGE); }, nullptr, nullptr);
}

static void forks_among_threads() {
  freed_at_fork = malloc(LARGE);
  auto churn = [] {
    for (size_t round = 0; round < 300; round++) {
      std::vector<char> data(LARGE / 8 + round * 999, 1);
      CHECK(is_shared(data.data(), data.size()));
    }
  };
  std::thread threads[] = {std::thread(churn), std::thread(churn)};
  auto inherited = static_cast<char *>(calloc(LARGE, 1));
  for (int round = 0; round < 10; round++) {
    pid_t child = fork();
    if (child == 0) {
      inherited = static_cast<char *>(realloc(inherited, 2 * LARGE));
      _exit(!inherited || inherited[LARGE - 1] != 0 || !malloc(LARGE));
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
  for (auto &thread : threads) thread.join();
  use(inherited, 16), free(inherited);
  // A program without the runtime inherits the library too.
  CHECK(system("test $(head -c 3000000 /dev/zero | sort | wc -c) = 3000001") == 0);
}

int main() {
  CHECK(is_shared(global.data.data(), LARGE));
  each_allocator(), resizing(), failures(), forks_among_threads();
}
