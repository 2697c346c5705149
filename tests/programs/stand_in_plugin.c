// A plugin that is built for another interface than the runtime's.
#include <stdint.h>

const uint32_t *ompzc_plugin_table(void) {
  static const uint32_t header[] = {VERSION, SIZE};
  return header;
}
