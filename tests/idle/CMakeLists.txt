# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Not a suite: the idle adapter, on which the benchmark and the witness tests run.
add_library(idle_setup STATIC setup.c)
target_link_libraries(idle_setup PUBLIC verbs ${CMAKE_DL_LIBS})

add_library(idle_adapter STATIC idle.c tap.c)
target_link_libraries(idle_adapter PUBLIC idle_setup)
target_link_options(idle_adapter INTERFACE -rdynamic)
# ThreadSanitizer's runtime calls our mmap() before instrumented code can run.
set_source_files_properties(tap.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
