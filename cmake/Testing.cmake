# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# How tests are declared. A test's label is the tier that runs it.

# An option with an empty value counts as not given.
if(POLICY CMP0174)
  cmake_policy(SET CMP0174 NEW)
endif()

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# mana_test_program(NAME SOURCE... [LIBS LIB...]): a cmocka program, built as tests/bin/NAME.
function(mana_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LIBS")
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_compile_options(${name} PRIVATE -Wno-unused-parameter)
  target_link_libraries(${name} PRIVATE ${arg_LIBS} PkgConfig::CMOCKA)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endfunction()

# mana_test(NAME COMMAND ARG... [TIER quick] [TIMEOUT 300] [ENV NAME=VALUE...] [SERIAL])
# The command finds the build folder in $MANA_BUILD. SERIAL is for tests that spin on every core.
function(mana_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SERIAL" "TIER;TIMEOUT" "COMMAND;ENV")
  if(NOT arg_TIER)
    set(arg_TIER quick)
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 300)
  endif()
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  set_tests_properties(${name} PROPERTIES
    LABELS ${arg_TIER} TIMEOUT ${arg_TIMEOUT} SKIP_RETURN_CODE 77 RUN_SERIAL ${arg_SERIAL}
    ENVIRONMENT "MANA_BUILD=${PROJECT_BINARY_DIR};${arg_ENV}")
endfunction()

# mana_sim_test(NAME PROGRAM TARGET [SIM OPTION...] [ARGS ARG...] [options of mana_test])
# Runs the program under mana-sim, on a fabric of its own.
function(mana_sim_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SERIAL" "PROGRAM;TIER;TIMEOUT" "SIM;ARGS;ENV")
  if(arg_SERIAL)
    set(serial SERIAL)
  endif()
  mana_test(${name} ${serial} TIER ${arg_TIER} TIMEOUT ${arg_TIMEOUT} ENV ${arg_ENV}
    COMMAND ${PROJECT_SOURCE_DIR}/tests/on-model ${arg_SIM} --
            $<TARGET_FILE:${arg_PROGRAM}> ${arg_ARGS})
endfunction()
