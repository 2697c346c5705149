cmake_minimum_required(VERSION 3.18)
project(library C CXX)
set(CMAKE_CXX_STANDARD 17)
find_package(OpenMP REQUIRED)
# CMake finds it only if it has learnt the system's folders from the compiler.
find_library(MATH m REQUIRED)
if(NOT "stdc++" IN_LIST CMAKE_CXX_IMPLICIT_LINK_LIBRARIES)
  message(FATAL_ERROR "another language's linker would get no C++ library")
endif()

add_library(table STATIC table.cpp)
target_link_libraries(table PUBLIC OpenMP::OpenMP_CXX ${MATH})
add_library(extra STATIC extra.c)
target_link_libraries(extra PUBLIC table)
# CMake names `table` twice here.
add_executable(app main.cpp)
target_link_libraries(app table extra)
