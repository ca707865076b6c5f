# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(check-raw-only MODULE raw_only.c)
target_link_libraries(check-raw-only PRIVATE verbs ${CMAKE_DL_LIBS})
set_target_properties(check-raw-only PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

foreach(suite sound broken absent azure page)
  mana_test(check-${suite} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
endforeach()
# These make namespaces.
foreach(suite unclaimed peer)
  mana_test(check-${suite} TIER apps COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
endforeach()
