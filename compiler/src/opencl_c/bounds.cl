
// Bounds checks. The loader's opencl_image::bounds lays the table out.
typedef struct { ulong begin, bytes, pointer, origin; } Span;

// Each work-item has one.
typedef struct {
  global ulong *table;
  // Its first bad access. The site is 0 until then.
  ulong site, origin, pointer, address, bytes;
  // What a pointer that went through memory may have been derived from. A scalar parameter is 0.
  private ulong *parameters;
  uint parameter_count;
  ulong globals, scratch, scratch_bytes;
} Checks;

#define OPEN_SPAN ((Span){0, ~0UL, 0, STORED})

INLINE Span span_of_parameter(private Checks *checks, ulong value, ulong index) {
  global const ulong *words = checks->table + PARAMETERS_AT + 2 * index;
  return (Span){value + words[0], words[1], value, index};
}

// For a kernel that follows stored pointers, whose addresses the host knows too.
INLINE Span span_in_table(private Checks *checks, ulong value) {
  if (value - checks->scratch < checks->scratch_bytes) return OPEN_SPAN;
  global const ulong *interval = checks->table + checks->table[INTERVALS_AT];
  for (ulong count = checks->table[INTERVAL_COUNT_AT]; count > 1; count -= count / 2)
    interval += interval[3 * (count / 2 - 1)] < value ? 3 * (count / 2) : 0;
  return (Span){interval[1], interval[2], value, STORED};
}

// For any other kernel. The end of one span may be the start of another, and then stands for both. A
// pointer that lies in none is taken to lead to the next one above it.
INLINE Span span_among_parameters(private Checks *checks, ulong value) {
  if (value - checks->scratch <= checks->scratch_bytes && checks->scratch) return OPEN_SPAN;
  const ulong globals_bytes = checks->table[GLOBALS_BYTES_AT];
  Span found = {0, 0, value, STORED}, next = found;
  if (value - checks->globals <= globals_bytes && checks->globals) return OPEN_SPAN;
  bool is_found = 0;
  for (uint index = 0; index < checks->parameter_count; index++) {
    if (!checks->parameters[index]) continue;
    const Span it = span_of_parameter(checks, checks->parameters[index], index);
    if (value == it.pointer || (it.bytes && value - it.begin <= it.bytes)) {
      const Span other = found;
      if (!is_found || value == it.pointer || value - it.begin < it.bytes) found.pointer = it.pointer, found.origin = index;
      is_found = 1;
      if (!it.bytes) continue;
      found.begin = other.bytes ? min(other.begin, it.begin) : it.begin;
      found.bytes = max(other.begin + other.bytes, it.begin + it.bytes) - found.begin;
    } else if (it.bytes && it.begin - value < next.begin - value) {
      next = it;
    }
  }
  return is_found ? found : next;
}

INLINE bool check_access(private Checks *checks, ulong address, ulong bytes, Span span, ulong site) {
  if (__builtin_expect(!bytes || address - span.begin < (span.bytes < bytes ? 0 : span.bytes - bytes + 1), 1)) return 1;
  if (!checks->site) {
    checks->site = site, checks->origin = span.origin, checks->pointer = span.pointer;
    checks->address = address, checks->bytes = bytes;
  }
  return 0;
}

INLINE void report_fault(private Checks *checks) {
  global ulong *fault = checks->table;
  if (checks->site && !atomic_cmpxchg((volatile global uint *)fault, 0, (uint)checks->site))
    fault[1] = checks->origin, fault[2] = checks->pointer, fault[3] = checks->address, fault[4] = checks->bytes;
}
