// An OMPT tool that traces the device as profilers do, and a program that checks what it is told.
// With PLAIN=1 it uses the callbacks of OpenMP 5.0, and otherwise the _emi ones.
#include "../check.h"
#include <omp-tools.h>

enum { N = 1 << 16, TEAMS = 2, MOST = 400 };

static ompt_device_t *device;
static ompt_set_trace_ompt_t set_trace;
static ompt_start_trace_t start_trace;
static ompt_pause_trace_t pause_trace;
static ompt_flush_trace_t flush_trace;
static ompt_stop_trace_t stop_trace;
static ompt_advance_buffer_cursor_t advance;
static ompt_get_record_ompt_t get_record;
static ompt_get_record_type_t get_type;
static ompt_get_device_time_t get_time;
static ompt_translate_time_t translate;

static ompt_record_ompt_t records[MOST];
static int plain, count, lent, expected_at_exit;
static size_t buffer_bytes = 3 * sizeof(ompt_record_ompt_t) + 40;
/// What the latest callback of each kind was given, or gave.
static ompt_id_t last_id = 5000, region_id, copy_id, kernel_id;

static void request(int number, ompt_buffer_t **buffer, size_t *bytes) {
  *buffer = (*bytes = buffer_bytes) ? malloc(buffer_bytes) : NULL;
  lent += *buffer != NULL;
}

static void complete(int number, ompt_buffer_t *buffer, size_t bytes, ompt_buffer_cursor_t at, int owned) {
  CHECK(number == 0 && owned && bytes <= buffer_bytes);
  for (int more = bytes > 0; more; more = advance(NULL, buffer, bytes, at, &at)) {
    CHECK(get_type(buffer, at) == ompt_record_ompt && count < MOST);
    records[count++] = *get_record(buffer, at);
  }
  free(buffer), lent--;
}

#define FIND(variable, name) CHECK(variable = (name##_t)lookup(#name))

static void initialize(int number, const char *type, ompt_device_t *handle, ompt_function_lookup_t lookup,
                       const char *documentation) {
  device = handle;
  FIND(set_trace, ompt_set_trace_ompt);
  FIND(start_trace, ompt_start_trace);
  FIND(pause_trace, ompt_pause_trace);
  FIND(flush_trace, ompt_flush_trace);
  FIND(stop_trace, ompt_stop_trace);
  FIND(advance, ompt_advance_buffer_cursor);
  FIND(get_record, ompt_get_record_ompt);
  FIND(get_type, ompt_get_record_type);
  FIND(get_time, ompt_get_device_time);
  FIND(translate, ompt_translate_time);
  CHECK(set_trace(device, 1, ompt_callback_parallel_begin) == ompt_set_never);
  if (plain) CHECK(set_trace(device, 1, 0) == ompt_set_always);
  for (int type = ompt_callback_target_emi; !plain && type <= ompt_callback_target_submit_emi; type++)
    CHECK(set_trace(device, 1, type) == ompt_set_always);
  CHECK(start_trace(device, request, complete));
}

static void finalize(int number) {
  if (count == expected_at_exit && lent == 0) puts("complete");
}

static void target_emi(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int number, ompt_data_t *task,
                       ompt_data_t *target_task, ompt_data_t *region, const void *from) {
  region->value = endpoint == ompt_scope_begin ? region_id = ++last_id : 0;
}

static void data_emi(ompt_scope_endpoint_t endpoint, ompt_data_t *target_task, ompt_data_t *region,
                     ompt_id_t *id, ompt_target_data_op_t kind, void *source, int source_device,
                     void *destination, int destination_device, size_t bytes, const void *from) {
  if (endpoint == ompt_scope_begin) *id = ++last_id;
  if (kind == ompt_target_data_transfer_to_device) copy_id = *id;
}

static void submit_emi(ompt_scope_endpoint_t endpoint, ompt_data_t *region, ompt_id_t *id, unsigned teams) {
  if (endpoint == ompt_scope_begin) *id = kernel_id = ++last_id;
}

static void target(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int number, ompt_data_t *task,
                   ompt_id_t region, const void *from) {
  region_id = region;
}

static void data(ompt_id_t region, ompt_id_t id, ompt_target_data_op_t kind, void *source, int source_device,
                 void *destination, int destination_device, size_t bytes, const void *from) {
  if (kind == ompt_target_data_transfer_to_device) copy_id = id;
}

static void submit(ompt_id_t region, ompt_id_t id, unsigned teams) { kernel_id = id; }

static int start(ompt_function_lookup_t lookup, int host, ompt_data_t *tool) {
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
  plain = getenv("PLAIN") && *getenv("PLAIN");
  set(ompt_callback_device_initialize, (ompt_callback_t)initialize);
  set(ompt_callback_device_finalize, (ompt_callback_t)finalize);
  set(plain ? ompt_callback_target : ompt_callback_target_emi,
      plain ? (ompt_callback_t)target : (ompt_callback_t)target_emi);
  set(plain ? ompt_callback_target_data_op : ompt_callback_target_data_op_emi,
      plain ? (ompt_callback_t)data : (ompt_callback_t)data_emi);
  set(plain ? ompt_callback_target_submit : ompt_callback_target_submit_emi,
      plain ? (ompt_callback_t)submit : (ompt_callback_t)submit_emi);
  return 1;
}

static void stop(ompt_data_t *tool) {}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {start, stop};
  return &tool;
}

static int a[N];

/// Has seven records: its beginning, an allocation, a copy, the kernel, a copy, a deletion and its end.
static void region(void) {
#pragma omp target teams distribute num_teams(TEAMS) map(tofrom : a)
  for (int i = 0; i < N; i++) a[i] += omp_get_team_num();
}

/// The number of records since the last call.
static int taken(void) {
  CHECK(flush_trace(device) && lent == 0);
  int found = count;
  return count = 0, found;
}

static void records_describe_the_region(void) {
  double before = omp_get_wtime();
  region();
  double after = omp_get_wtime();
  CHECK(count == 6 && taken() == 7);
  int types[] = {0, 1, 1, 2, 1, 1, 0};
  ompt_device_time_t latest = 1;
  for (int i = 0; i < 7; i++) {
    ompt_record_ompt_t *it = records + i;
    CHECK(it->type == types[i] + (plain ? ompt_callback_target : ompt_callback_target_emi));
    CHECK(it->target_id == region_id && it->time >= latest);
    latest = types[i] == 0   ? it->time
             : types[i] == 1 ? it->record.target_data_op.end_time
                             : it->record.target_kernel.end_time;
    CHECK(latest >= it->time && latest <= get_time(device));
  }
  // The margin is for reading two clocks one after the other.
  CHECK(translate(device, records[0].time) > before - 0.1 && translate(device, latest) < after + 0.1);
  ompt_record_target_t begin = records[0].record.target, end = records[6].record.target;
  CHECK(begin.kind == ompt_target && begin.endpoint == ompt_scope_begin && end.endpoint == ompt_scope_end);
  CHECK(begin.device_num == 0 && end.target_id == region_id && begin.codeptr_ra);
  ompt_record_target_data_op_t in = records[2].record.target_data_op, out = records[4].record.target_data_op;
  CHECK(in.optype == ompt_target_data_transfer_to_device && in.host_op_id == copy_id && in.bytes == sizeof a);
  CHECK(in.src_addr == a && in.src_device_num == omp_get_initial_device() && in.dest_device_num == 0);
  CHECK(out.optype == ompt_target_data_transfer_from_device && out.src_addr == in.dest_addr);
  ompt_record_target_kernel_t kernel = records[3].record.target_kernel;
  CHECK(kernel.host_op_id == kernel_id && kernel.requested_num_teams == TEAMS);
  printf("%u teams, %lu ns\n", kernel.granted_num_teams, kernel.end_time - records[3].time);
}

static void nowait_constructs_have_their_own_kinds(void) {
#pragma omp target enter data map(alloc : a) nowait depend(inout : a)
#pragma omp target update to(a) nowait depend(inout : a)
#pragma omp target nowait depend(inout : a)
  a[0]++;
#pragma omp target exit data map(release : a) nowait depend(inout : a)
#pragma omp taskwait
  int kinds[] = {ompt_target_enter_data_nowait, ompt_target_update_nowait, ompt_target_nowait,
                 ompt_target_exit_data_nowait};
  CHECK(taken() == 12);
  for (int i = 0; i < 4; i++)
    CHECK(records[3 * i].record.target.kind == kinds[i] && records[3 * i + 2].record.target.kind == kinds[i]);
}

static void the_tool_decides_what_is_recorded(void) {
  CHECK(pause_trace(device, 1));
  region();
  CHECK(pause_trace(device, 0) && taken() == 0);
  set_trace(device, 0, plain ? ompt_callback_target_data_op : ompt_callback_target_data_op_emi);
  region();
  CHECK(taken() == 3 && stop_trace(device));
  region();
  CHECK(taken() == 0);
  // No buffer, or one that is too small, ends the recording.
  for (buffer_bytes = 0; buffer_bytes < 100; buffer_bytes += 50) {
    CHECK(start_trace(device, request, complete));
    region();
    CHECK(taken() == 0);
  }
  buffer_bytes = 1 << 16;
  CHECK(start_trace(device, request, complete));
}

int main(void) {
  records_describe_the_region();
  nowait_constructs_have_their_own_kinds();
  the_tool_decides_what_is_recorded();
#pragma omp parallel for num_threads(4)
  for (int i = 0; i < 40; i++) {
#pragma omp target map(tofrom : a[i:1])
    a[i]++;
  }
  CHECK(count == 0);
  expected_at_exit = 3 * 40;
}
