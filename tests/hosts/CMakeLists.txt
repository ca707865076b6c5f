# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
find_library(RDMACM_LIBRARY rdmacm HINTS ${VERBS_LIBRARY_DIR} REQUIRED)

mana_test_program(hosts-cm cm.c ../cm/ends.c LIBS ${RDMACM_LIBRARY} verbs mana-sim-host)
mana_test_program(port-events port_events.c ../cm/ends.c LIBS ${RDMACM_LIBRARY} verbs)
foreach(script cm links programs)
  mana_test(hosts/${script} TIER apps COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script})
endforeach()
