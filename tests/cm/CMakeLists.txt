# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
find_library(RDMACM_LIBRARY rdmacm HINTS ${VERBS_LIBRARY_DIR} REQUIRED)

foreach(suite address connection datagram processes)
  mana_test_program(cm-${suite} ${suite}.c ends.c LIBS ${RDMACM_LIBRARY} verbs mana-sim-host)
  mana_sim_test(cm-${suite} PROGRAM cm-${suite})
endforeach()
mana_sim_test(cm-connection-6.17-defer PROGRAM cm-connection SIM --kernel=6.17 --doorbell=defer)

# It also runs in the VM, so it does not link the model.
mana_test_program(cm-teardown teardown.c ends.c LIBS ${RDMACM_LIBRARY} verbs)
mana_sim_test(cm-teardown PROGRAM cm-teardown)

mana_test_program(cm-user-event user_event.c)
foreach(kernel 6.17 next)
  mana_sim_test(cm-user-event-${kernel} PROGRAM cm-user-event SIM --kernel=${kernel} ARGS ${kernel})
endforeach()
