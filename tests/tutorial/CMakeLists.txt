# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
mana_test(tutorial COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run TIER apps TIMEOUT 900)
