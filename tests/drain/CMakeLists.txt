# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(drain_double OBJECT double.c)
target_compile_options(drain_double PRIVATE -Wno-unused-parameter)
target_link_libraries(drain_double PUBLIC ibverbs-drain PkgConfig::CMOCKA)
foreach(subject blocking cancel handle removal srq)
  mana_test_program(drain-${subject} ${subject}.c LIBS drain_double)
  mana_test(drain-${subject} COMMAND drain-${subject})
endforeach()

mana_test_program(drain-device backlog.c device.c LIBS test_support ibverbs-drain)
foreach(kernel 6.12 7.3 next)
  mana_sim_test(drain-device-${kernel} PROGRAM drain-device
    SIM --kernel=${kernel})
endforeach()
mana_sim_test(drain-device-deferred PROGRAM drain-device SIM --doorbell=defer)
mana_sim_test(drain-device-slow-wire PROGRAM drain-device ENV MANA_TEST_FAULTS=delay=2ms)

# It fails if a message is wrong or a buffer does not come back.
mana_sim_test(example-teardown PROGRAM example-teardown)
mana_sim_test(example-teardown-bad-wire PROGRAM example-teardown SIM --fault=dup=5%,reorder=1% --seed=1)
