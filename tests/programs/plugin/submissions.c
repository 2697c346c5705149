// The OpenCL plugin's submissions, with kernels. A gate keeps work from starting until it is opened,
// so a call that waits when it should not hangs, and nothing depends on timing.
// Usage: submissions PLUGIN MEMORY IMAGE ADD SAY, the last two being the kernels of kernels.c.
#define CL_TARGET_OPENCL_VERSION 120
#include "table.h"
#include <CL/cl.h>
#include <sys/wait.h>
#include <unistd.h>

static void *add_kernel, *say_kernel;

static void launch(void *queue, void *kernel, size_t count, ompzc_argument *arguments) {
  OK(launch(device, queue, kernel, &(ompzc_launch){arguments, count, .teams = -1}));
}

// With no anchor, as for is_device_ptr.
static void add(void *queue, uint64_t sum, long step) {
  launch(queue, add_kernel, 2, (ompzc_argument[]){{sum}, {step}});
}

static void *say(void *queue, long number) {
  launch(queue, say_kernel, 1, (ompzc_argument[]){{number}});
  ompzc_submission submission = submit(queue);
  CHECK(!submission.event || submission.flags & OMPZC_HAS_OUTPUT);
  return submission.event;
}

struct gate {
  void *queue;
  cl_event closed;
};

static struct gate close_before(void *queue) {
  struct gate gate = {new_queue()};
  ompzc_interop handles;
  OK(interop(device, gate.queue, &handles));
  gate.closed = clCreateUserEvent((cl_context)handles.context, NULL);
  CHECK(!clEnqueueBarrierWithWaitList((cl_command_queue)handles.queue, 1, &gate.closed, NULL));
  void *event = submit(gate.queue).event;
  CHECK(!has_ended(event));
  OK(queue_after(device, queue, event));
  OK(drop_event(device, event));
  return gate;
}

static void open_gate(struct gate gate) {
  CHECK(!clSetUserEventStatus(gate.closed, CL_COMPLETE));
  OK(drop_queue(device, gate.queue));
  clReleaseEvent(gate.closed);
}

// It also builds the kernels, and gives the queue its scratch block.
static void *warm_queue(void) {
  void *queue = new_queue();
  uint64_t sum = allocate(OMPZC_DEVICE_BLOCK, 8);
  OK(fill(device, queue, sum, 8, 0));
  add(queue, sum, 0);
  OK(finish(device, queue));
  OK(free(device, OMPZC_DEVICE_BLOCK, sum));
  return queue;
}

static void other_queues_go_on_while_one_waits(void) {
  void *first = warm_queue(), *second = warm_queue(), *other = new_queue();
  uint64_t sum = allocate(OMPZC_DEVICE_BLOCK, 8), large = allocate(OMPZC_DEVICE_BLOCK, 4 << 20);
  long in = 1, out = 0;
  struct gate gate = close_before(first);
  COPY(first, sum, &in, 8, OMPZC_HOST_TO_DEVICE);
  add(first, sum, 2);
  ompzc_submission earlier = submit(first);
  CHECK(earlier.flags == 0);
  OK(queue_after(device, second, earlier.event));
  add(second, sum, 4);
  COPY(second, &out, sum, 8, OMPZC_DEVICE_TO_HOST);
  void *later = submit(second).event, *with_no_new_work = submit(second).event;

  // Both kernels were told of this block, and neither has started.
  char *bytes = calloc(4 << 20, 1);
  COPY(other, large, bytes, 4 << 20, OMPZC_HOST_TO_DEVICE);
  wait_and_drop(submit(other).event);
  OK(free(device, OMPZC_DEVICE_BLOCK, large));
  CHECK(!has_ended(earlier.event) && !has_ended(later) && !has_ended(with_no_new_work) && out == 0);

  pthread_t waiter;
  pthread_create(&waiter, NULL, wait_and_drop, with_no_new_work);
  open_gate(gate);
  pthread_join(waiter, NULL);
  CHECK(out == (1 * 3 + 2) * 3 + 4 && has_ended(later) && has_ended(earlier.event));
}

static void a_long_chain_keeps_its_order(void) {
  void *queue = warm_queue(), *last = NULL;
  uint64_t sum = allocate(OMPZC_DEVICE_BLOCK, 8), expected = 0, out = 0;
  OK(fill(device, queue, sum, 8, 0));
  for (long step = 0; step < 500; step++) {
    add(queue, sum, step), expected = expected * 3 + step;
    if (last) has_ended(last), kind_of(table->drop_event(device, last));
    last = submit(queue).event;
  }
  COPY(queue, &out, sum, 8, OMPZC_DEVICE_TO_HOST);
  OK(finish(device, queue));
  CHECK(out == expected && has_ended(last));
}

static void output_and_failures_belong_to_their_submission(void) {
  void *queue = warm_queue();
  struct gate gate = close_before(queue);
  void *before = say(queue, 12), *failing = say(queue, 13), *after = say(queue, 14);
  puts("queued");
  open_gate(gate);
  wait_and_drop(after);
  puts("waited");
  OK(finish(device, queue));
  wait_and_drop(before);
  uint32_t ended;
  CHECK(kind_of(table->poll_event(device, failing, &ended)) == OMPZC_FAILED);
  CHECK(kind_of(table->wait_event(device, failing)) == OMPZC_FAILED && strstr(message, "number != 13"));
  OK(drop_event(device, failing));
  OK(finish(device, queue));

  // More than can be in flight at once.
  for (long number = 20; number < 30; number++) {
    void *event = say(queue, number);
    if (event) OK(drop_event(device, event));
  }
  OK(finish(device, queue));
}

static void an_unread_failure_goes_to_the_next_finish(void) {
  void *queue = warm_queue();
  struct gate gate = close_before(queue);
  OK(drop_event(device, say(queue, 13)));
  open_gate(gate);
  CHECK(kind_of(table->finish(device, queue)) == OMPZC_FAILED && strstr(message, "number != 13"));
  OK(finish(device, queue));
}

static void a_forked_child_cannot_wait(void) {
  void *queue = warm_queue();
  struct gate gate = close_before(queue);
  void *event = submit(queue).event;
  fflush(stdout);
  if (!fork()) {
    CHECK(kind_of(table->wait_event(device, event)) == OMPZC_FAILED && strstr(message, "fork"));
    OK(drop_event(device, event));
    _Exit(0);
  }
  int status;
  CHECK(wait(&status) > 0 && status == 0);
  open_gate(gate);
  wait_and_drop(event);
}

// OpenCL leaves it to the driver whether commands that follow a failed one fail too.
static void a_command_that_the_driver_gives_up_fails_its_submission(void) {
  void *queue = warm_queue();
  uint64_t sum = allocate(OMPZC_DEVICE_BLOCK, 8);
  struct gate gate = close_before(queue);
  add(queue, sum, 0);
  void *event = submit(queue).event;
  CHECK(!clSetUserEventStatus(gate.closed, CL_OUT_OF_RESOURCES));
  CHECK(kind_of(table->wait_event(device, event)) == OMPZC_FAILED && strstr(message, "a queued command"));
}

int main(int argc, char **argv) {
  CHECK(argc == 6);
  alarm(60);
  start(argv[1], atoi(argv[2]));
  OK(open(plugin, 0, &device));
  static uint8_t bytes[1 << 20];
  size_t length = fread(bytes, 1, sizeof bytes, fopen(argv[3], "r"));
  void *image;
  OK(load_image(device, &(ompzc_image_source){bytes, length, 0, OMPZC_OPENCL_IMAGE, 0, 1}, &image));
  OK(find_kernel(device, image, (ompzc_text){argv[4], strlen(argv[4])}, &add_kernel));
  OK(find_kernel(device, image, (ompzc_text){argv[5], strlen(argv[5])}, &say_kernel));
  other_queues_go_on_while_one_waits();
  a_long_chain_keeps_its_order();
  output_and_failures_belong_to_their_submission();
  an_unread_failure_goes_to_the_next_finish();
  a_forked_child_cannot_wait();
  if (getenv("FAILURES_SPREAD")) a_command_that_the_driver_gives_up_fails_its_submission();
}
