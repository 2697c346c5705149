project('library', 'c', 'cpp', default_options: ['cpp_std=c++17', 'werror=true'])
add_project_arguments('--offload-arch=sm_80', language: 'cpp')
needs = [dependency('openmp'), meson.get_compiler('c').find_library('m')]
table = static_library('table', 'table.cpp', 'extra.c', dependencies: needs)
executable('app', 'main.cpp', link_with: table, dependencies: needs)
