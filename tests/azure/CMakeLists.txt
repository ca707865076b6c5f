# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The model of the VM that Azure's users have, and on it other folders' suites and real programs.

set(azure --profile=azure)
set(port_2_only --ports=2 --link-down=1)

mana_test_program(azure-model model.c LIBS test_support)
mana_sim_test(azure/model PROGRAM azure-model SIM ${azure})

mana_sim_test(azure/verbs PROGRAM verbs-test SIM ${azure})
mana_sim_test(azure/verbs-on-port-2 PROGRAM verbs-test SIM ${azure} --kernel=7.3 ${port_2_only}
              ENV MANA_TEST_API=extended)
mana_sim_test(azure/ud-on-port-2 PROGRAM ud-test SIM ${azure} ${port_2_only} ARGS -notices)
mana_sim_test(azure/drain-on-port-2 PROGRAM drain-device SIM ${azure} ${port_2_only})
mana_sim_test(azure/teardown-on-port-2 PROGRAM example-teardown SIM ${azure} ${port_2_only})
mana_sim_test(azure/raw PROGRAM raw-manadv SIM ${azure} --doorbell=trap)
mana_sim_test(azure/cm PROGRAM cm-connection SIM ${azure} --memlock=8M)
foreach(fault no-self-connect deaf-to-self)
  mana_sim_test(azure/wake-ups-${fault} PROGRAM verbs-test SIM ${azure} ARGS wakeup
                ENV MANA_TEST_FAULTS=${fault})
endforeach()
if(NOT MANA_SANITIZE MATCHES thread)
  mana_sim_test(azure/resources PROGRAM verbs-resources SIM ${azure})
endif()

set(usual_vm ${azure} --memlock=8M)
foreach(verb send write read)
  app_test(apps ${usual_vm} perftest ib_${verb}_bw)
  app_test(apps ${usual_vm} perftest ib_${verb}_lat)
endforeach()
app_test(apps ${usual_vm} perftest ib_write_bw -R -q 8)
app_test(apps ${usual_vm} perftest ib_send_bw -e -r 2048)
app_test(apps ${usual_vm} perftest ib_send_bw --use-srq -q 4)
app_test(apps ${usual_vm} ${port_2_only} perftest ib_send_bw -i 2)
app_test(apps ${usual_vm} rping)
# With -a, perftest itself registers 16 MiB.
app_test(apps ${azure} perftest ib_write_bw -a)
