// Processes detector events from one memory plan: calibrates each hit, then sums each channel.
//
//   ompzc cc -O2 -g events.c -o events && ompzc run --log ompzc::transfer=info -- ./events
#include <omp.h>
#include <ompzc.h>
#include <stdio.h>

enum { CHANNELS = 64, EVENTS = 5 };

static void process(const int *raw, const int *gains, int *calibrated, long *sums, int samples) {
  // All four are resources of the plan, so they are present, and these regions move nothing.
#pragma omp target teams distribute parallel for
  for (int i = 0; i < CHANNELS * samples; i++) calibrated[i] = raw[i] * gains[i / samples];
#pragma omp target teams distribute parallel for
  for (int channel = 0; channel < CHANNELS; channel++) {
    long sum = 0;
    for (int i = 0; i < samples; i++) sum += calibrated[channel * samples + i];
    sums[channel] = sum;
  }
}

int main(void) {
  ompzc_plan *plan = ompzc_plan_create(omp_get_default_device(), 4 << 20);
  if (!plan) return fprintf(stderr, "no memory for the plan\n"), 1;
  ompzc_resource gains = ompzc_plan_add(plan, "gains", OMPZC_PERMANENT, CHANNELS * sizeof(int));
  ompzc_resource raw = ompzc_plan_add(plan, "raw", OMPZC_INPUT, 0);
  ompzc_resource calibrated = ompzc_plan_add(plan, "calibrated", OMPZC_STACK, 0);
  ompzc_resource sums = ompzc_plan_add(plan, "sums", OMPZC_OUTPUT, CHANNELS * sizeof(long));

  int *gain = ompzc_plan_allocate(plan, gains), wrong = 0;
  for (int channel = 0; channel < CHANNELS; channel++) gain[channel] = 1 + channel % 3;
  ompzc_plan_copy_to_device(plan, gains);

  for (int event = 1; event <= EVENTS; event++) {
    int samples = 1000 * event, *scratch;
    ompzc_plan_resize(plan, raw, CHANNELS * samples * sizeof(int));
    ompzc_plan_resize(plan, calibrated, CHANNELS * samples * sizeof(int));
    ompzc_plan_push(plan);
    if (ompzc_plan_allocate_all(plan) || !(scratch = ompzc_plan_allocate(plan, calibrated)))
      return fprintf(stderr, "event %d: %s\n", event, ompzc_plan_error(plan)), 1;

    int *hits = ompzc_plan_pointer(plan, raw);
    long *total = ompzc_plan_pointer(plan, sums);
    for (int i = 0; i < CHANNELS * samples; i++) hits[i] = event;
    ompzc_plan_copy_inputs(plan);
    process(hits, gain, scratch, total, samples);
    ompzc_plan_pop(plan);
    ompzc_plan_copy_outputs(plan);

    for (int channel = 0; channel < CHANNELS; channel++)
      wrong += total[channel] != (long)event * samples * gain[channel];
    ompzc_plan_reset(plan);
  }
  ompzc_plan_usage usage = ompzc_plan_get_usage(plan);
  printf("%d events, %d wrong sums, at most %zu of %zu bytes in use\n", EVENTS, wrong, usage.peak, usage.capacity);
  ompzc_plan_destroy(plan);
  return wrong != 0;
}
