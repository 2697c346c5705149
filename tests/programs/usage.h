// Prints the number of open files and the resident bytes, for tests that expect them to stay flat.
#include "check.h"
#include <dirent.h>
#include <unistd.h>

static void report_usage(void) {
  long files = 0, pages = 0;
  DIR *descriptors = opendir("/proc/self/fd");
  while (readdir(descriptors)) files++;
  closedir(descriptors);
  FILE *status = fopen("/proc/self/statm", "r");
  CHECK(fscanf(status, "%*d %ld", &pages) == 1);
  fclose(status);
  printf("%ld %ld\n", files, pages * sysconf(_SC_PAGESIZE));
}
