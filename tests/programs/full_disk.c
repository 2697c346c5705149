// Preloaded, this makes the disk under $FULL_FOLDER fill up after $FULL_AFTER bytes.
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int file, const void *data, size_t bytes) {
  static long written;
  const char *folder = getenv("FULL_FOLDER");
  char link[64], path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  if (readlink(link, path, sizeof path - 1) > 0 && !strncmp(path, folder, strlen(folder))) {
    size_t room = atol(getenv("FULL_AFTER")) - written;
    if (room == 0) return errno = ENOSPC, -1;
    written += bytes = bytes < room ? bytes : room;
  }
  return syscall(SYS_write, file, data, bytes);
}
