# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(test_support STATIC
  completion.c device.c end.c extended.c folder.c forge.c members.c notices.c objects.c pinned.c
  runner.c work.c)
target_compile_options(test_support PRIVATE -Wno-unused-parameter)
target_link_libraries(test_support PUBLIC verbs PkgConfig::CMOCKA)
