# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
mana_test(examples/polling-and-raw-packet COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run)
mana_test(examples/reconnect COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/reconnect)
