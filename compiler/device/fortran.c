// The parts of flang's library that device code calls for arrays, allocation and stopping.

// ISO_Fortran_binding.h's CFI_cdesc_t.
typedef struct { i64 lower, extent, stride; } Dimension;
typedef struct {
  u8 *base;
  u64 element_bytes;
  i32 version;
  u8 rank, type, attribute, extra;
  Dimension dimensions[];
} Descriptor;

enum { CHARACTER_TYPE = 40, DERIVED_TYPE = 42, ALLOCATABLE = 2 };
// The values of `stat=`.
enum { NOT_ALLOCATED = 11, ALREADY_ALLOCATED = 12, NO_MEMORY = 19 };

_Noreturn void _FortranAReportFatalUserError(const char *message, const char *file, i32 line) {
  __ompzc_complain("%s:%d: %s\n", file, line, message);
  fail();
}

_Noreturn void _FortranAStopStatement(i32 code, bool is_error, bool is_quiet) {
  __ompzc_complain("%sSTOP %d\n", is_error ? "ERROR " : "", code);
  fail();
}

_Noreturn void _FortranAStopStatementText(const char *text, u64 length, bool is_error, bool is_quiet) {
  __ompzc_complain("%sSTOP %.*s\n", is_error ? "ERROR " : "", (i32)length, text);
  fail();
}

// Kernels have no floating-point exceptions.
i32 _FortranAMapException(i32 flags) { return 0; }
void _FortranAferaiseexcept(i32 flags) {}

static u64 element_count(const Descriptor *array) {
  u64 count = 1;
  for (u32 side = 0; side < array->rank; side++) count *= array->dimensions[side].extent;
  return count;
}

// In array element order. A scalar is every element of itself.
static u8 *element(const Descriptor *array, u64 index) {
  u8 *at = array->base;
  for (u32 side = 0; side < array->rank; index /= array->dimensions[side++].extent)
    at += (i64)(index % array->dimensions[side].extent) * array->dimensions[side].stride;
  return at;
}

bool _FortranAIsContiguous(const Descriptor *array) {
  i64 stride = array->element_bytes;
  bool is_packed = 1;
  for (u32 side = 0; side < array->rank; stride *= array->dimensions[side++].extent)
    is_packed &= array->dimensions[side].extent == 1 || array->dimensions[side].stride == stride;
  return is_packed || !stride;
}

bool _FortranAPointerIsAssociatedWith(const Descriptor *pointer, const Descriptor *target) {
  if (!target) return pointer->base;
  bool is_same = target->base && pointer->base == target->base && pointer->rank == target->rank &&
                 target->element_bytes && pointer->element_bytes == target->element_bytes;
  for (u32 side = 0; is_same && side < target->rank; side++) {
    const Dimension own = pointer->dimensions[side], other = target->dimensions[side];
    is_same = own.extent && own.extent == other.extent && (own.extent == 1 || own.stride == other.stride);
  }
  return is_same;
}

// Lays the elements out side by side, and returns their size.
static u64 pack(Descriptor *array) {
  u64 bytes = array->element_bytes;
  for (u32 side = 0; side < array->rank; bytes *= array->dimensions[side++].extent)
    array->dimensions[side].stride = bytes;
  return bytes;
}

// What a type's components need is described by tables that only the host's library reads.
static void refuse_derived(const Descriptor *array, const char *file, i32 line) {
  if (array->type == DERIVED_TYPE)
    _FortranAReportFatalUserError("a kernel cannot do this to a derived type; do it to each component", file, line);
}

static void allocate_like(Descriptor *array, const Descriptor *model) {
  for (u32 side = 0; side < array->rank; side++) array->dimensions[side] = model->dimensions[side];
  const u64 bytes = pack(array);
  array->base = required(malloc(bytes), bytes);
}

// The two may overlap, so the values pass through a copy.
static NOINLINE void assign(Descriptor *to, const Descriptor *from, bool may_reallocate) {
  const u64 size = from->element_bytes, given = element_count(from);
  u8 *values = required(malloc(given * size), given * size);
  for (u64 at = 0; at < given; at++) memcpy(values + at * size, element(from, at), size);
  bool fits = to->base;
  for (u32 side = 0; side < from->rank; side++) fits &= to->dimensions[side].extent == from->dimensions[side].extent;
  if (may_reallocate && !fits) free(to->base), allocate_like(to, from);
  for (u64 at = 0, count = element_count(to); at < count; at++) {
    u8 *place = memset(element(to, at), ' ', to->element_bytes);
    memcpy(place, values + (from->rank ? at * size : 0), smaller(size, to->element_bytes));
  }
  free(values);
}

void _FortranAAssign(Descriptor *to, const Descriptor *from, const char *file, i32 line) {
  refuse_derived(to, file, line);
  if (to->type == CHARACTER_TYPE && to->attribute == ALLOCATABLE && to->element_bytes != from->element_bytes)
    _FortranAReportFatalUserError("a kernel cannot change the length of a character variable", file, line);
  assign(to, from, to->attribute == ALLOCATABLE);
}

void _FortranAAssignTemporary(Descriptor *to, const Descriptor *from, const char *file, i32 line) {
  _FortranAAssign(to, from, file, line);
}

// These two pass a section with gaps to a dummy argument that needs its elements side by side.
void _FortranACopyInAssign(Descriptor *copy, const Descriptor *section, const char *file, i32 line) {
  *copy = *section;
  allocate_like(copy, section);
  assign(copy, section, 0);
}

void _FortranACopyOutAssign(Descriptor *section, Descriptor *copy, const char *file, i32 line) {
  if (section) assign(section, copy, 0);
  free(copy->base);
}

void _FortranAAllocatableSetBounds(Descriptor *array, i32 side, i64 lower, i64 upper) {
  if (!array->base) array->dimensions[side] = upper < lower ? (Dimension){1, 0} : (Dimension){lower, upper - lower + 1};
}

static i32 status(i32 code, bool has_stat, const char *message, const char *file, i32 line) {
  if (!has_stat) _FortranAReportFatalUserError(message, file, line);
  return code;
}

i32 _FortranAAllocatableAllocate(Descriptor *array, void *stream, bool has_stat, void *errmsg, const char *file,
                                 i32 line, void *copier) {
  refuse_derived(array, file, line);
  if (array->base) return status(ALREADY_ALLOCATED, has_stat, "the array is already allocated", file, line);
  if ((array->base = malloc(pack(array)))) return 0;
  return status(NO_MEMORY, has_stat, "the device heap is full; set OMPZC_HEAP_SIZE to enlarge it", file, line);
}

i32 _FortranAAllocatableDeallocate(Descriptor *array, bool has_stat, void *errmsg, const char *file, i32 line) {
  refuse_derived(array, file, line);
  if (!array->base) return status(NOT_ALLOCATED, has_stat, "the array is not allocated", file, line);
  free(array->base);
  return array->base = 0, 0;
}
