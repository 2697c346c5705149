// A kernel that is given one block, and reaches the others through the pointers in it. With an
// argument, some of the blocks are from llvm_omp_target_alloc_host.
#include "memory.h"

struct node { struct node *next; long value; };
// Large enough that no two nodes share a driver allocation.
enum { NODES = 6, NODE_BYTES = 1 << 20 };

static long walk(struct node *head) {
  long sum = 0;
#pragma omp target is_device_ptr(head) map(tofrom : sum)
  for (struct node *at = head; at; at = at->next) sum += at->value++;
  return sum;
}

int main(int argc, char **argv) {
  int host = omp_get_initial_device();
  struct node *nodes[NODES], *head = NULL;
  for (int i = 0; i < NODES; i++) {
    nodes[i] = i % 3 == 2 ? NULL
             : i % 3 == 1 && argc > 1 ? llvm_omp_target_alloc_host(NODE_BYTES, 0)
                                      : llvm_omp_target_alloc_shared(NODE_BYTES, 0);
    if (!nodes[i]) nodes[i] = omp_target_alloc(NODE_BYTES, 0);
    struct node node = {head, 1 << i};
    CHECK(omp_target_memcpy(nodes[i], &node, sizeof node, 0, 0, 0, host) == 0);
    head = nodes[i];
  }
  CHECK(walk(head) == 63);
  CHECK(nodes[0]->value == 2 && nodes[1]->value == 3);

  // The kernel must forget a block that has been freed.
  nodes[1]->next = NULL;
  llvm_omp_target_free_shared(nodes[0], 0);
  CHECK(walk(head) == 62 + NODES - 1);
}
