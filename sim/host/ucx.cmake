# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The settings with which MPI runs on MANA: for users to copy, and for mana-sim to supply.
foreach(file ucx.conf mca-params.conf model/ucx.conf)
  cmake_path(GET file PARENT_PATH folder)
  configure_file(share/${file} ${PROJECT_BINARY_DIR}/share/libmana/${file} COPYONLY)
  install(FILES share/${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/libmana/${folder})
endforeach()
