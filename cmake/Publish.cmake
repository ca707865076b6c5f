# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What ships beside the binaries: public headers and man pages.

find_program(PANDOC pandoc)
if(NOT PANDOC)
  message(STATUS "No pandoc: the man pages will not be built")
endif()

# mana_public_header(FILE): offers FILE as <infiniband/FILE>, in the build folder and installed.
function(mana_public_header file)
  configure_file(${file} ${PROJECT_BINARY_DIR}/include/infiniband/${file} COPYONLY)
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/infiniband)
endfunction()

# mana_man_page(DIR/NAME.SECTION.md [ALIAS...]): builds and installs the page, under each name.
function(mana_man_page source)
  if(NOT PANDOC)
    return()
  endif()
  get_filename_component(page ${source} NAME_WLE)
  string(REGEX MATCH "[0-9]$" section ${page})
  set(folder ${PROJECT_BINARY_DIR}/man/man${section})
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${folder}/${page} DEPENDS ${source}
    COMMAND ${PANDOC} -s -f markdown-smart -t man -o ${folder}/${page}
            ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  add_custom_target(man-${page} ALL DEPENDS ${folder}/${page})
  set(files ${folder}/${page})
  foreach(alias ${ARGN})
    file(CREATE_LINK ${page} ${folder}/${alias}.${section} SYMBOLIC)
    list(APPEND files ${folder}/${alias}.${section})
  endforeach()
  install(FILES ${files} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endfunction()
