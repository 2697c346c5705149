#include "gravity.hpp"

#include <cmath>

#pragma omp begin declare target
double softening = 1;

static double distance(const Particle &a, const Particle &b) {
  return std::sqrt((a.position - b.position).squared() + softening * softening);
}

Vector acceleration(const Particle &of, const Particle &towards) {
  double r = distance(of, towards);
  return (towards.position - of.position) * (towards.mass / (r * r * r));
}

double potential_energy(const Particle &a, const Particle &b) { return -a.mass * b.mass / distance(a, b); }
#pragma omp end declare target
