# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(pci_rig OBJECT rig.c)
target_compile_options(pci_rig PRIVATE -Wno-unused-parameter)
target_link_libraries(pci_rig PUBLIC mana_pci PkgConfig::CMOCKA)
foreach(subject function firmware control)
  mana_test_program(pci-${subject} ${subject}.c LIBS pci_rig)
  mana_test(pci-${subject} COMMAND pci-${subject})
endforeach()
mana_test(pci-options COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/options)
