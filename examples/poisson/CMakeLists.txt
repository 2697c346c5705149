# Poisson's equation on a square, by conjugate gradients, with its kernels in a library of modules.
#
#   FC=ompzc-fc cmake -S . -B build && cmake --build build && build/poisson
cmake_minimum_required(VERSION 3.24)
project(poisson Fortran)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_library(solver STATIC fields.f90 solver.f90)
add_executable(poisson main.f90)
target_link_libraries(poisson PRIVATE solver)
