# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(mana-top ${sources})
target_compile_definitions(mana-top PRIVATE VERSION="${PROJECT_VERSION}")
# It opens no device, and takes only constants from libibverbs.
target_include_directories(mana-top SYSTEM PRIVATE
  $<TARGET_PROPERTY:verbs,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(mana-top PRIVATE json_writer)
install(TARGETS mana-top)
mana_man_page(mana-top.1.md)
