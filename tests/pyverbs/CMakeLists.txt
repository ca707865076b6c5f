# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
mana_test(pyverbs TIER pyverbs COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run)
