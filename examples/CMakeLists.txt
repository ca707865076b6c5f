# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(example_loopback OBJECT loopback.c)
target_link_libraries(example_loopback PUBLIC verbs)

add_executable(example-teardown teardown.c)
target_link_libraries(example-teardown PRIVATE example_loopback ibverbs-drain)
