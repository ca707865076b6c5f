# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(nic_rig STATIC rig.c driver.c)
target_link_libraries(nic_rig PUBLIC mana_nic)

foreach(suite examples rc errors mistakes cq keys datagram ethernet faults)
  mana_test_program(nic-${suite} ${suite}.c expect.c LIBS nic_rig)
  mana_test(nic-${suite} COMMAND nic-${suite})
endforeach()

# The fuzz tier links these with libFuzzer. Compiling them here keeps them from rotting.
add_library(nic_fuzzers OBJECT fuzz_packet.c fuzz_spec.c fuzz_wqe.c)
