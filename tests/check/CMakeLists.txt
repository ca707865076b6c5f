# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
foreach(suite sound broken absent azure)
  mana_test(check-${suite} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
endforeach()
# These make namespaces.
foreach(suite unclaimed peer)
  mana_test(check-${suite} TIER apps COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
endforeach()
