# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# bench/run installs valgrind, and builds the target "bench".
find_path(VALGRIND_INCLUDE_DIR valgrind/callgrind.h)
if(NOT VALGRIND_INCLUDE_DIR OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(bench-fences SHARED EXCLUDE_FROM_ALL fences.c)
set_target_properties(bench-fences PROPERTIES C_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(bench_common OBJECT EXCLUDE_FROM_ALL adapter.c counts.c growth.c main.c resources.c
  rig.c row.c times.c ud.c)
target_link_libraries(bench_common PUBLIC bench-fences idle_adapter mana-sim-host)

# One program twice, so that the markers around each verb add nothing to a time.
add_executable(bench-plain EXCLUDE_FROM_ALL round.c)
add_executable(bench-marked EXCLUDE_FROM_ALL round.c)
target_compile_definitions(bench-marked PRIVATE BENCH_MARKED)
target_link_libraries(bench-plain PRIVATE bench_common)
target_link_libraries(bench-marked PRIVATE bench_common)

add_custom_target(bench)
add_dependencies(bench bench-plain bench-marked)
