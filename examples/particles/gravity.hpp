// Newton's law between two particles. It is defined in one file and used by kernels in another.
#pragma once

struct Vector {
  double x = 0, y = 0, z = 0;

  Vector operator+(Vector other) const { return {x + other.x, y + other.y, z + other.z}; }
  Vector operator-(Vector other) const { return *this + other * -1; }
  Vector operator*(double factor) const { return {x * factor, y * factor, z * factor}; }
  double squared() const { return x * x + y * y + z * z; }
};

struct Particle {
  Vector position, velocity;
  double mass;
};

#pragma omp begin declare target
// Keeps close encounters finite. The device has its own copy; `target update` sends a new value.
extern double softening;

Vector acceleration(const Particle &of, const Particle &towards);
double potential_energy(const Particle &a, const Particle &b);
#pragma omp end declare target
