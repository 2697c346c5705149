# A program from plain clang that finds an installed ompzc through CMake.
cmake_minimum_required(VERSION 3.16)
project(installed C)
find_package(ompzc 0.1 REQUIRED)

set(offload -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu)
add_executable(events ../../../examples/events.c)
target_compile_options(events PRIVATE ${offload})
target_link_options(events PRIVATE ${offload})
target_link_libraries(events PRIVATE ompzc::runtime)
