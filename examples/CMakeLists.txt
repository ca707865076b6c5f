# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(example_loopback OBJECT loopback.c)
target_link_libraries(example_loopback PUBLIC verbs)

add_executable(example-teardown teardown.c)
target_link_libraries(example-teardown PRIVATE example_loopback ibverbs-drain)

add_executable(example-polling polling.c)
target_link_libraries(example-polling PRIVATE example_loopback)

add_executable(example-raw-packet raw_packet.c)
target_link_libraries(example-raw-packet PRIVATE example_loopback mana)

find_library(RDMACM_LIBRARY rdmacm HINTS ${VERBS_LIBRARY_DIR} REQUIRED)
add_executable(example-reconnect reconnect.c)
target_link_libraries(example-reconnect PRIVATE ${RDMACM_LIBRARY} verbs ibverbs-drain)
