// Particles that stay on the device for as long as their System lives.
#pragma once

#include "gravity.hpp"

#include <vector>

class System {
public:
  explicit System(std::vector<Particle> particles);
  System(const System &) = delete;
  System &operator=(const System &) = delete;
  ~System();

  void advance(double time);
  double energy() const;

private:
  std::vector<Particle> particles;
};
