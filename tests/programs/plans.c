// Memory plans. The cases after the first two break a rule, and must be stopped.
#include "check.h"
#include <ompzc.h>

static void events_reuse_one_pool(void) {
  int caller[4] = {0};
  ompzc_plan *plan = ompzc_plan_create(DEVICE, 4096);
  ompzc_resource in = ompzc_plan_add(plan, "in", OMPZC_INPUT, 0);
  ompzc_resource gain = ompzc_plan_add(plan, "gain", OMPZC_PERMANENT, sizeof(int));
  ompzc_resource out = ompzc_plan_add(plan, "out", OMPZC_OUTPUT | OMPZC_EXTERNAL, 0);
  ompzc_resource work = ompzc_plan_add(plan, "work", OMPZC_STACK, 256);
  ompzc_plan_set_external(plan, out, caller, sizeof caller);
  for (int event = 1; event <= 3; event++) {
    ompzc_plan_resize(plan, in, event * sizeof(int));
    CHECK(ompzc_plan_allocate_all(plan) == 0 && ompzc_plan_pointer(plan, out) == caller);
    int *input = ompzc_plan_pointer(plan, in), *factor = ompzc_plan_pointer(plan, gain), *output = caller;
    if (event == 1) *factor = 10, ompzc_plan_copy_to_device(plan, gain);
    input[event - 1] = event;
    ompzc_plan_copy_inputs(plan);
    ompzc_plan_push(plan);
    int *scratch = ompzc_plan_allocate(plan, work);
#pragma omp target map(present, to : input[0 : event])
    scratch[63] = input[event - 1] * *factor;
#pragma omp target
    output[0] = scratch[63];
    CHECK(ompzc_plan_get_usage(plan).stack == 256);
    ompzc_plan_pop(plan);
    ompzc_plan_copy_outputs(plan);
    CHECK(caller[0] == 10 * event && !PRESENT(scratch) && PRESENT(input));
    ompzc_plan_reset(plan);
    CHECK(!PRESENT(input) && !PRESENT(caller) && PRESENT(factor));
  }
  int *factor = ompzc_plan_pointer(plan, gain);
  ompzc_plan_destroy(plan);
  CHECK(!PRESENT(factor));
}

static void lack_of_room_is_reported(void) {
  CHECK(!ompzc_plan_create(DEVICE, SIZE_MAX / 4) || getenv("OMPZC_PLAN_LAYOUT"));
  ompzc_plan *plan = ompzc_plan_create(HOST, 1000);
  ompzc_resource hits = ompzc_plan_add(plan, "hits", OMPZC_INPUT, 1001);
  CHECK(ompzc_plan_allocate_all(plan) == -1 && strstr(ompzc_plan_error(plan), "`hits` (1001 bytes)"));
  ompzc_plan_resize(plan, hits, 1000);
  CHECK(ompzc_plan_allocate(plan, hits));
  ompzc_plan_destroy(plan);
}

static void two_members_of_a_group_at_once(void) {
  ompzc_plan *plan = ompzc_plan_create(DEVICE, 1000);
  const char *names[] = {"first", "second"};
  for (int i = 0; i < 2; i++) {
    ompzc_resource member = ompzc_plan_add(plan, names[i], OMPZC_SCRATCH, 8);
    ompzc_plan_set_reuse_group(plan, member, 1);
    ompzc_plan_allocate(plan, member);
  }
}

static void a_pointer_before_allocation(void) {
  ompzc_plan *plan = ompzc_plan_create(DEVICE, 1000);
  ompzc_plan_pointer(plan, ompzc_plan_add(plan, "tracks", OMPZC_OUTPUT, 8));
}

MAIN(CASE(events_reuse_one_pool), CASE(lack_of_room_is_reported),
     CASE(two_members_of_a_group_at_once), CASE(a_pointer_before_allocation))
