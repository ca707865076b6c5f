# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
mana_test_program(runner-sample sample.c LIBS test_support)
mana_test(runner/skips COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/skips)
