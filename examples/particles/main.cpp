// Lets a cloud of particles fall together, and checks that its energy is conserved.
// Usage: particles [count].
#include "system.hpp"

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>

int main(int argc, char **argv) {
  int count = argc > 1 ? std::atoi(argv[1]) : 2000;
  if (count < 2) return std::fprintf(stderr, "usage: particles [2 or more]\n"), 2;
  std::mt19937 random;
  std::normal_distribution<double> spread;
  std::vector<Particle> cloud(count);
  for (Particle &particle : cloud) particle = {{spread(random), spread(random), spread(random)}, {}, 1.0 / count};

  softening = 0.1;
#pragma omp target update to(softening)

  System system(std::move(cloud));
  double before = system.energy();
  for (int step = 0; step < 50; step++) system.advance(0.01);
  double drift = std::abs(system.energy() / before - 1);
  std::printf("%d particles, energy %.6f, relative drift %.1e\n", count, before, drift);
  return !(drift < 1e-3);
}
