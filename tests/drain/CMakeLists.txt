# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(drain_double OBJECT double.c)
target_compile_options(drain_double PRIVATE -Wno-unused-parameter)
target_link_libraries(drain_double PUBLIC ibverbs-drain PkgConfig::CMOCKA)
foreach(subject blocking handle srq)
  mana_test_program(drain-${subject} ${subject}.c LIBS drain_double)
  mana_test(drain-${subject} COMMAND drain-${subject})
endforeach()

mana_test_program(drain-device device.c LIBS test_support ibverbs-drain)
