# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
mana_test(handshake COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run)
mana_test(handshake-deferred COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run -DDEFERRED)
foreach(thread poster poller stopper)
  string(TOUPPER ${thread} core)
  mana_test(handshake-unfenced-${thread} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run -DUNFENCED=${core})
endforeach()
