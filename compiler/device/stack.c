// A thread's stack in global memory, for objects of run-time size and the frames of recursive calls.
// Its top is always a multiple of STACK_ALIGNMENT.

static u64 aligned(u64 offset, u64 alignment) { return (offset + alignment - 1) & -alignment; }

static _Noreturn void overflow_by_array(u64 bytes) {
  __ompzc_complain("an array of %lu bytes does not fit in a thread's %lu-byte stack; "
                   "set OMPZC_STACK_SIZE to enlarge it\n", bytes, __ompzc_stack_bytes());
  fail();
}

static _Noreturn void overflow_by_calls(void) {
  __ompzc_complain("recursive calls overflowed a thread's %lu-byte stack; "
                   "set OMPZC_STACK_SIZE to enlarge it\n", __ompzc_stack_bytes());
  fail();
}

// `is_scoped` says that the object is popped before this call can come again.
INLINE void *__ompzc_push(u64 bytes, u64 alignment, bool is_scoped) {
  __ompzc_note_stack(is_scoped ? bytes + alignment + STACK_ALIGNMENT : __ompzc_stack_bytes());
  u64 begin = aligned(SELF->stack, alignment);
  if (bytes > __ompzc_stack_bytes() || begin + bytes > __ompzc_stack_bytes()) overflow_by_array(bytes);
  SELF->stack = aligned(begin + bytes, STACK_ALIGNMENT);
  return __ompzc_stack() + begin;
}

INLINE u64 __ompzc_stack_mark(void) { return SELF->stack; }
INLINE void __ompzc_pop(u64 mark) { SELF->stack = mark; }

// `bytes` is a multiple of STACK_ALIGNMENT.
INLINE void *__ompzc_push_frame(u64 bytes, u64 alignment) {
  __ompzc_note_stack(__ompzc_stack_bytes());
  u64 begin = alignment > STACK_ALIGNMENT ? aligned(SELF->stack, alignment) : SELF->stack;
  if (begin + bytes > __ompzc_stack_bytes()) overflow_by_calls();
  SELF->stack = begin + bytes;
  return __ompzc_stack() + begin;
}

INLINE void *__ompzc_pop_frame(u64 bytes) { return __ompzc_stack() + (SELF->stack -= bytes); }

// The last word of the frame on top.
INLINE u32 __ompzc_return_point(void) { return ((u32 *)(__ompzc_stack() + SELF->stack))[-1]; }
