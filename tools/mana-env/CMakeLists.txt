# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# mana-sim links the settings too, so that tests see what users see.
add_library(mpi_settings STATIC settings.c user.c)

add_executable(mana-env main.c device.c)
target_compile_definitions(mana-env PRIVATE VERSION="${PROJECT_VERSION}")
target_link_libraries(mana-env PRIVATE mpi_settings)
install(TARGETS mana-env)
install(FILES mana-env.sh mca-params.conf ucx.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/libmana)
mana_man_page(mana-env.1.md)
