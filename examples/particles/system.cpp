#include "system.hpp"

#include <utility>

template <class Body> static void for_each_index(int count, Body body) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < count; i++) body(i);
}

System::System(std::vector<Particle> initial) : particles(std::move(initial)) {
  Particle *all = particles.data();
#pragma omp target enter data map(to : all[0:particles.size()])
}

System::~System() {
  Particle *all = particles.data();
#pragma omp target exit data map(from : all[0:particles.size()])
}

// One leapfrog step.
void System::advance(double time) {
  Particle *all = particles.data();
  int count = particles.size();
  auto drift = [=](int i) { all[i].position = all[i].position + all[i].velocity * (time / 2); };
  for_each_index(count, drift);
  for_each_index(count, [=](int i) {
    Vector sum;
    for (int j = 0; j < count; j++) sum = sum + acceleration(all[i], all[j]);
    all[i].velocity = all[i].velocity + sum * time;
  });
  for_each_index(count, drift);
}

double System::energy() const {
  const Particle *all = particles.data();
  int count = particles.size();
  double total = 0;
#pragma omp target teams distribute parallel for reduction(+ : total)
  for (int i = 0; i < count; i++) {
    total += all[i].mass * all[i].velocity.squared() / 2;
    for (int j = 0; j < i; j++) total += potential_energy(all[i], all[j]);
  }
  return total;
}
