# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# bench/run installs valgrind, and builds the target "bench".
find_path(VALGRIND_INCLUDE_DIR valgrind/callgrind.h)
if(NOT VALGRIND_INCLUDE_DIR)
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(bench_common STATIC EXCLUDE_FROM_ALL command.c rig.c row.c)
target_link_libraries(bench_common PUBLIC idle_setup)

add_library(bench_idle OBJECT EXCLUDE_FROM_ALL adapter_idle.c measures_idle.c memory.c threads.c
  ud.c)
target_link_libraries(bench_idle PUBLIC bench_common idle_adapter)

# One program twice, so that callgrind's markers cost the timed one nothing.
add_executable(bench-timed EXCLUDE_FROM_ALL round.c)
add_executable(bench-counted EXCLUDE_FROM_ALL round.c)
target_compile_definitions(bench-timed PRIVATE BENCH_TIMED)
target_link_libraries(bench-timed PRIVATE bench_idle)
target_link_libraries(bench-counted PRIVATE bench_idle)

add_executable(bench-model EXCLUDE_FROM_ALL adapter_model.c connections.c exchange.c growth.c
  measures_model.c round.c)
target_link_libraries(bench-model PRIVATE bench_common mana-sim-host)

add_executable(bench-baseline EXCLUDE_FROM_ALL baseline.c)
target_link_libraries(bench-baseline PRIVATE Threads::Threads)

add_custom_target(bench)
add_dependencies(bench bench-timed bench-counted bench-model bench-baseline)
