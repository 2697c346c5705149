# ompzc::runtime makes a program from plain clang use this runtime, and gives it ompzc.h.
# ompzc::ompzc is the command.
get_filename_component(_ompzc_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET ompzc::runtime)
  add_library(ompzc::runtime SHARED IMPORTED)
  set_target_properties(ompzc::runtime PROPERTIES
    IMPORTED_LOCATION "${_ompzc_prefix}/lib/ompzc/libomptarget.so"
    IMPORTED_SONAME "libomptarget.so.22.1"
    INTERFACE_INCLUDE_DIRECTORIES "${_ompzc_prefix}/include"
    INTERFACE_LINK_DIRECTORIES "${_ompzc_prefix}/lib/ompzc")
  add_executable(ompzc::ompzc IMPORTED)
  set_target_properties(ompzc::ompzc PROPERTIES IMPORTED_LOCATION "${_ompzc_prefix}/bin/ompzc")
endif()
unset(_ompzc_prefix)
