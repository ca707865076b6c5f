# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
pkg_check_modules(LIBNL REQUIRED IMPORTED_TARGET libnl-3.0)
pkg_check_modules(LIBNL_ROUTE REQUIRED IMPORTED_TARGET libnl-route-3.0)

# Callbacks have the parameters that their tables give them.
add_compile_options(-Wno-unused-parameter)

file(GLOB stand_in CONFIGURE_DEPENDS os/*.c wire/*.c adapter/*.c kernel/*.c kernel/*/*.c preload/*.c)
add_library(mana-sim-host SHARED ${stand_in})
target_link_libraries(mana-sim-host PRIVATE mana_nic PkgConfig::LIBNL Threads::Threads
                      ${CMAKE_DL_LIBS})
target_include_directories(mana-sim-host SYSTEM PRIVATE ${VERBS_INCLUDE_DIR})
set_target_properties(mana-sim-host PROPERTIES C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/mana-sim)
# It defines the functions that fortifying would rename.
set_source_files_properties(preload/descriptors.c preload/paths.c PROPERTIES
  COMPILE_OPTIONS "-U_FORTIFY_SOURCE;-fno-delete-null-pointer-checks")
# ThreadSanitizer calls sigaction() before it is ready to watch anything.
set_source_files_properties(preload/next.c preload/signals.c PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=thread)
# Every sanitizer does the same with getrlimit() and clock_gettime().
set_source_files_properties(preload/limits.c preload/timers.c PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=all)
# ThreadSanitizer cannot follow a fence, but ours order only what other processes see.
target_compile_options(mana-sim-host PRIVATE $<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
# Binding lazily would enter the loader from a signal handler, and under the model's lock.
target_link_options(mana-sim-host PRIVATE LINKER:-z,now,-z,nodelete,--exclude-libs,ALL)
# A sanitizer's fstat() calls our __fxstat(), whose call of fstat() must not go back to it.
target_link_options(mana-sim-host PRIVATE LINKER:-Bsymbolic-functions)

# Programs must get the libibverbs that the provider was built for.
if(NOT VERBS_LIBRARY_DIR IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
  set(foreign_verbs_dir ${VERBS_LIBRARY_DIR})
endif()
# gcc's runtimes are libraries, which must be loaded ahead of an instrumented preload.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND MANA_SANITIZE MATCHES "address|thread")
  string(SUBSTRING ${CMAKE_MATCH_0} 0 1 letter)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=lib${letter}san.so
                  OUTPUT_VARIABLE sanitizer_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()

file(GLOB launcher CONFIGURE_DEPENDS launcher/*.c)
add_executable(mana-sim ${launcher} os/config.c os/libc.c os/lock.c os/log.c os/memory.c
               os/network.c wire/fabric.c wire/hosts.c wire/partition.c kernel/port_counters.c)
target_link_libraries(mana-sim PRIVATE json_writer mana_nic mpi_settings PkgConfig::LIBNL_ROUTE
                      ${CMAKE_DL_LIBS})
target_compile_definitions(mana-sim PRIVATE
  MANA_VERSION="${PROJECT_VERSION}" VERBS_PRIVATE_ABI="${VERBS_PRIVATE_ABI}"
  BIN_TO_LIB="${bin_to_lib}"
  FOREIGN_VERBS_DIR="${foreign_verbs_dir}" SANITIZER_RUNTIME="${sanitizer_runtime}")
add_dependencies(mana-sim mana mana-seam mana-sim-host)

install(TARGETS mana-sim)
install(TARGETS mana-sim-host LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/mana-sim)
set_target_properties(mana-sim mana-sim-host PROPERTIES INSTALL_RPATH "")
mana_man_page(mana-sim.1.md)
