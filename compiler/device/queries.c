// The omp_* routines that read or set a thread's circumstances.

// The compiler defines those that are used, and the plugin sets them.
extern i32 __ompzc_device_number, __ompzc_device_count, __ompzc_max_teams;

i32 omp_is_initial_device(void) { return 0; }
i32 omp_get_device_num(void) { return __ompzc_device_number; }
i32 omp_get_num_devices(void) { return __ompzc_device_count; }
i32 omp_get_initial_device(void) { return __ompzc_device_count; }
i32 omp_get_default_device(void) { return __ompzc_device_number; }

i32 omp_get_team_num(void) { return team_number(); }
i32 omp_get_num_teams(void) { return team_count(); }
i32 omp_get_max_teams(void) { return __ompzc_max_teams; }
i32 omp_get_thread_num(void) { return thread_number(); }
i32 omp_get_num_threads(void) { return thread_count(); }
i32 omp_get_thread_limit(void) { return thread_limit(); }
i32 omp_get_teams_thread_limit(void) { return thread_limit(); }
i32 omp_get_num_procs(void) { return thread_limit(); }
i32 omp_get_max_threads(void) { return default_threads(); }

void omp_set_num_threads(i32 threads) {
  if (threads > 0) SELF->region.requested_threads = threads;
}

i32 omp_get_level(void) { return SELF->region.level; }
i32 omp_get_active_level(void) { return SELF->region.level && SELF->count > 1; }
i32 omp_in_parallel(void) { return omp_get_active_level(); }

i32 omp_get_ancestor_thread_num(i32 level) {
  if (level < 0 || level > omp_get_level()) return -1;
  return level == 1 ? SELF->number : 0;
}

i32 omp_get_team_size(i32 level) {
  if (level < 0 || level > omp_get_level()) return -1;
  return level == 1 ? SELF->count : 1;
}

// Settings that OpenMP lets an implementation fix.
i32 omp_get_max_active_levels(void) { return 1; }
i32 omp_get_supported_active_levels(void) { return 1; }
void omp_set_max_active_levels(i32 levels) {}
i32 omp_get_dynamic(void) { return 0; }
void omp_set_dynamic(i32 on) {}
i32 omp_get_nested(void) { return 0; }
void omp_set_nested(i32 on) {}
i32 omp_get_cancellation(void) { return 0; }
i32 omp_get_max_task_priority(void) { return 0; }
i32 omp_get_proc_bind(void) { return 0; }
i32 omp_get_num_places(void) { return 0; }
i32 omp_get_place_num(void) { return -1; }

// What schedule(runtime) does: omp_sched_static in chunks of one.
void omp_get_schedule(i32 *kind, i32 *chunk) { *kind = *chunk = 1; }

// The device's clock when the image was loaded, and the bits of the seconds in a tick, as a double.
extern u64 __ompzc_clock_origin, __ompzc_clock_period;

double omp_get_wtick(void) { return __builtin_bit_cast(double, __ompzc_clock_period); }
double omp_get_wtime(void) { return (i64)(__ompzc_clock() - __ompzc_clock_origin) * omp_get_wtick(); }

// What AMD's built-ins of the same names become. A launch has one dimension.
u32 __ompzc_amdgcn_workitem_id_x(void) { return omp_get_level() ? omp_get_ancestor_thread_num(1) : 0; }
u32 __ompzc_amdgcn_workitem_id_y(void) { return 0; }
u32 __ompzc_amdgcn_workitem_id_z(void) { return 0; }
u32 __ompzc_amdgcn_workgroup_id_x(void) { return omp_get_team_num(); }
u32 __ompzc_amdgcn_workgroup_id_y(void) { return 0; }
u32 __ompzc_amdgcn_workgroup_id_z(void) { return 0; }
float __ompzc_amdgcn_rcp_f32(float x) { return 1 / x; }
double __ompzc_amdgcn_rcp_f64(double x) { return 1 / x; }
