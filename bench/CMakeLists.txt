# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# bench/run installs valgrind, and builds the target "bench".
find_path(VALGRIND_INCLUDE_DIR valgrind/callgrind.h)
if(NOT VALGRIND_INCLUDE_DIR)
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(bench_common OBJECT EXCLUDE_FROM_ALL adapter_idle.c main.c memory.c rig.c row.c
  threads.c)
target_link_libraries(bench_common PUBLIC idle_adapter)

# One program twice, so that callgrind's markers cost the timed one nothing.
add_executable(bench-timed EXCLUDE_FROM_ALL round.c)
add_executable(bench-counted EXCLUDE_FROM_ALL round.c)
target_compile_definitions(bench-timed PRIVATE BENCH_TIMED)
target_link_libraries(bench-timed PRIVATE bench_common)
target_link_libraries(bench-counted PRIVATE bench_common)

add_executable(bench-baseline EXCLUDE_FROM_ALL baseline.c)
target_link_libraries(bench-baseline PRIVATE Threads::Threads)

add_custom_target(bench)
add_dependencies(bench bench-timed bench-counted bench-baseline)
