// An OMPT tool that prints each device callback, with nothing in it that differs between runs.
// RECORDER=plain registers the callbacks of OpenMP 5.0, and otherwise the _emi ones.
// RECORDER=curious also asks the runtime about each transfer, from inside the callback.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <omp-tools.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int curious;
static ompt_id_t last_id = 1000;

static const char *side(int device) { return device == 0 ? "device" : "host"; }

static const char *caller(const void *address) {
  Dl_info info;
  if (!address || !dladdr(address, &info)) return "nowhere";
  return strstr(info.dli_fname, "libomptarget") ? "runtime" : "program";
}

static void initialize(int device, const char *type, ompt_device_t *handle,
                       ompt_function_lookup_t lookup, const char *documentation) {
  if (device == 0) printf("initialize %d typed=%d\n", device, type != NULL);
}

static void finalize(int device) {
  if (device == 0) printf("finalize %d\n", device);
}

static void load(int device, const char *file, int64_t offset, void *address, size_t bytes,
                 void *host, void *target, uint64_t module) {
  printf("load %d sized=%d\n", device, bytes > 0);
}

static void target_emi(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int device,
                       ompt_data_t *task, ompt_data_t *target_task, ompt_data_t *region,
                       const void *from) {
  if (endpoint == ompt_scope_begin) region->value = ++last_id;
  printf("target kind=%d endpoint=%d device=%d task=%d region=%lu from=%s\n", kind, endpoint,
         device, task != NULL, region->value, caller(from));
}

static void data_emi(ompt_scope_endpoint_t endpoint, ompt_data_t *target_task, ompt_data_t *region,
                     ompt_id_t *id, ompt_target_data_op_t kind, void *source, int source_device,
                     void *destination, int destination_device, size_t bytes, const void *from) {
  if (endpoint == ompt_scope_begin) *id = ++last_id;
  printf("data kind=%d endpoint=%d region=%lu id=%lu %s%s>%s%s bytes=%zu from=%s\n", kind, endpoint,
         region ? region->value : 0, *id, side(source_device), source ? "" : "(null)",
         side(destination_device), destination ? "" : "(null)", bytes, caller(from));
  if (curious && kind == ompt_target_data_transfer_to_device)
    printf("present=%d\n", omp_target_is_present(source, destination_device));
}

static void submit_emi(ompt_scope_endpoint_t endpoint, ompt_data_t *region, ompt_id_t *id,
                       unsigned teams) {
  if (endpoint == ompt_scope_begin) *id = ++last_id;
  printf("submit endpoint=%d region=%lu id=%lu teams=%d\n", endpoint, region->value, *id, teams);
}

static ompt_id_t open_region;

static void target(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int device,
                   ompt_data_t *task, ompt_id_t region, const void *from) {
  printf("target kind=%d endpoint=%d device=%d same=%d from=%s\n", kind, endpoint, device,
         endpoint == ompt_scope_end && region == open_region, caller(from));
  open_region = region;
}

static void data(ompt_id_t region, ompt_id_t id, ompt_target_data_op_t kind, void *source,
                 int source_device, void *destination, int destination_device, size_t bytes,
                 const void *from) {
  printf("data kind=%d same=%d %s>%s bytes=%zu\n", kind, region == open_region,
         side(source_device), side(destination_device), bytes);
}

static void submit(ompt_id_t region, ompt_id_t id, unsigned teams) {
  printf("submit same=%d teams=%d\n", region == open_region, teams);
}

static int start(ompt_function_lookup_t lookup, int host, ompt_data_t *tool) {
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
  const char *mode = getenv("RECORDER") ? getenv("RECORDER") : "";
  curious = !strcmp(mode, "curious");
  set(ompt_callback_device_initialize, (ompt_callback_t)initialize);
  set(ompt_callback_device_finalize, (ompt_callback_t)finalize);
  set(ompt_callback_device_load, (ompt_callback_t)load);
  if (!strcmp(mode, "plain")) {
    set(ompt_callback_target, (ompt_callback_t)target);
    set(ompt_callback_target_data_op, (ompt_callback_t)data);
    set(ompt_callback_target_submit, (ompt_callback_t)submit);
  } else {
    set(ompt_callback_target_emi, (ompt_callback_t)target_emi);
    set(ompt_callback_target_data_op_emi, (ompt_callback_t)data_emi);
    set(ompt_callback_target_submit_emi, (ompt_callback_t)submit_emi);
  }
  return 1;
}

static void stop(ompt_data_t *tool) { puts("stop"); }

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {start, stop};
  return &tool;
}
