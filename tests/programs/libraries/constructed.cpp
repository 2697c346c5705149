// A device constructor that uses the counter library's global.
#include "../check.h"

#pragma omp begin declare target
extern "C" int count, next_count();
struct Ticket {
  int number = next_count();
} ticket;
#pragma omp end declare target

int main() {
  int number;
#pragma omp target map(from : number)
  number = ticket.number;
  // On the device, the library's own constructor has counted once before.
  CHECK(number == 12 && ticket.number == 11 && count == 11);
}
