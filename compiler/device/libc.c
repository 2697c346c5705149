// The parts of the C and C++ libraries that need more than an OpenCL built-in.

// Records for printf: see the loader's opencl_image::printf. They take null for one that did not fit.
u64 *__ompzc_print_begin(u64 bytes, u32 kind) {
  u32 *printed = report_word(PRINTED_AT), begin = READ(printed);
  do {
    if (begin + bytes > RECORDS_BYTES) return EXCHANGE(report_word(OVERFLOWED_AT), 1), (u64 *)0;
  } while (!COMPARE_EXCHANGE(printed, &begin, begin + bytes));
  u64 *record = (u64 *)report_word(RECORDS_AT + begin);
  *record = bytes | (u64)kind << 32;
  return record + 1;
}

u64 *__ompzc_print_word(u64 *to, u64 word) { return to ? (*to = word, to + 1) : 0; }

// The bits of `(double)value`.
u64 __ompzc_promoted_bits(float value) {
  u32 bits = __builtin_bit_cast(u32, value), magnitude = bits & 0x7FFFFFFF;
  u64 sign = (u64)(bits >> 31) << 63;
  if (magnitude == 0) return sign;
  // A denormal is shifted until it has the implicit bit.
  u32 shift = magnitude < 1 << 23 ? __builtin_clz(magnitude) - 8 : 0;
  u64 bias = magnitude >> 23 == 0xFF ? 0x7FF - 0xFF : 1023 - 127 - shift;
  return sign | (((u64)(magnitude << shift) << 29) + (bias << 52));
}

u64 strnlen(const char *text, u64 limit) {
  u64 length = 0;
  while (length < limit && text[length]) length++;
  return length;
}

// A negative precision is none.
u64 __ompzc_text_length(const char *text, i32 precision) { return text ? strnlen(text, precision) : 0; }
u64 __ompzc_text_bytes(u64 length) { return length / 8 * 8 + 8; }

u64 *__ompzc_print_text(u64 *to, const char *text, u64 length) {
  if (!to) return 0;
  to[length / 8] = 0;
  __builtin_memcpy(to, text, length);
  return to + length / 8 + 1;
}

_Noreturn void __ompzc_fail(void) { fail(); }

_Noreturn void __ompzc_trap(void) {
  __ompzc_complain("it called abort, threw an exception or reached a trap\n");
  fail();
}

_Noreturn void abort(void) { __ompzc_trap(); }
_Noreturn void _ZSt9terminatev(void) { __ompzc_trap(); }

_Noreturn void exit(i32 status) {
  __ompzc_complain("it called exit(%d)\n", status);
  fail();
}

_Noreturn void __assert_fail(const char *test, const char *file, u32 line, const char *function) {
  __ompzc_complain("%s:%u: assertion `%s' failed\n", file, line, test);
  fail();
}

// What _GLIBCXX_ASSERTIONS calls.
_Noreturn void _ZSt21__glibcxx_assert_failPKciS0_S0_(const char *file, i32 line, const char *function,
                                                     const char *test) {
  __assert_fail(test, file, line, function);
}

// The `error` directive.
void __kmpc_error(void *at, i32 severity, const char *message) {
  enum { WARNING = 1 };
  if (!message) message = "an `error` directive was reached";
  if (severity == WARNING) return (void)printf("warning: %s\n", message);
  __ompzc_complain("%s\n", message);
  fail();
}

_Noreturn void __ompzc_call_unknown(void) {
  __ompzc_complain("it called through a pointer that leads to none of its image's functions; "
                   "the host's pointer to a function needs `declare target indirect`, "
                   "and an object with virtual functions must be mapped, or made in a region\n");
  fail();
}

// `host` is the start and size of the host's instance of a function or a virtual table.
INLINE void *__ompzc_translate(u8 *pointer, const u64 *host, u8 *device) {
  const u64 offset = (u64)pointer - host[0];
  return offset < host[1] ? device + offset : pointer;
}

i32 puts(const char *text) { return printf("%s\n", text); }
i32 putchar(i32 letter) { return printf("%c", letter), letter; }

// An image's variables last until the process ends, and are not destroyed.
i32 __cxa_atexit(void *destructor, void *object, void *library) { return 0; }
i32 atexit(void *function) { return 0; }
char __dso_handle;

INLINE void *memcpy(void *to, const void *from, u64 bytes) { return __builtin_memcpy(to, from, bytes); }
INLINE void *memmove(void *to, const void *from, u64 bytes) { return __builtin_memmove(to, from, bytes); }
INLINE void *memset(void *to, i32 byte, u64 bytes) { return __builtin_memset(to, byte, bytes); }
u64 strlen(const char *text) { return strnlen(text, -1); }

i32 memcmp(const u8 *left, const u8 *right, u64 bytes) {
  for (u64 at = 0; at < bytes; at++)
    if (left[at] != right[at]) return left[at] - right[at];
  return 0;
}

i32 strncmp(const u8 *left, const u8 *right, u64 limit) {
  for (u64 at = 0; at < limit; at++)
    if (left[at] != right[at] || !left[at]) return left[at] - right[at];
  return 0;
}

i32 strcmp(const u8 *left, const u8 *right) { return strncmp(left, right, -1); }
i32 bcmp(const u8 *left, const u8 *right, u64 bytes) { return memcmp(left, right, bytes); }

void *memchr(u8 *start, i32 byte, u64 bytes) {
  for (u64 at = 0; at < bytes; at++)
    if (start[at] == (u8)byte) return start + at;
  return 0;
}

char *strchr(char *text, i32 letter) { return memchr((u8 *)text, letter, strlen(text) + 1); }
char *strcpy(char *to, const char *from) { return memcpy(to, from, strlen(from) + 1); }
char *strcat(char *to, const char *from) { return strcpy(to + strlen(to), from), to; }
char *strncpy(char *to, const char *from, u64 bytes) { return memcpy(memset(to, 0, bytes), from, strnlen(from, bytes)); }

i32 abs(i32 value) { return value < 0 ? -value : value; }
i64 labs(i64 value) { return value < 0 ? -value : value; }
i64 llabs(i64 value) { return labs(value); }
