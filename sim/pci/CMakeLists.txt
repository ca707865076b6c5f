# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(mana_pci STATIC adapter.c commands.c control.c eq.c ethernet.c faults.c function.c
  guest.c hwc.c memory.c objects.c qp.c rnic.c vfio_user.c wire.c)
target_link_libraries(mana_pci PUBLIC mana_nic PRIVATE json_writer)

add_executable(mana-sim-pci main.c)
target_link_libraries(mana-sim-pci PRIVATE mana_pci)
install(TARGETS mana-sim-pci)
mana_man_page(mana-sim-pci.1.md)
