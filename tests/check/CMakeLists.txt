# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
foreach(suite sound broken absent)
  mana_test(check-${suite} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
endforeach()
