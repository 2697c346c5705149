# An n-body simulation whose device code is spread over a library and an executable.
#
#   CXX="ompzc c++" cmake -S . -B build && cmake --build build && build/particles
cmake_minimum_required(VERSION 3.16)
project(particles CXX)

set(CMAKE_CXX_STANDARD 17)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_library(physics STATIC gravity.cpp system.cpp)
add_executable(particles main.cpp)
target_link_libraries(particles PRIVATE physics)
