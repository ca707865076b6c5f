# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Compiling it in every build keeps it from rotting.
add_library(provider_fuzzers OBJECT cqes.c)
target_compile_options(provider_fuzzers PRIVATE -Wno-unused-parameter)
target_link_libraries(provider_fuzzers PRIVATE test_support)

if(NOT MANA_SANITIZE MATCHES fuzzer-no-link)
  return()
endif()

add_custom_target(fuzzers DEPENDS mana mana-sim)

# fuzzer(NAME SOURCE LIB [SIM OPTION...]): with options, it runs under mana-sim.
function(fuzzer name source library)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "SIM")
  mana_test_program(fuzz-${name} ${source} LIBS ${library} ${CMAKE_DL_LIBS})
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  # The instrumented libraries that it loads find the runtimes in the program.
  set_target_properties(fuzz-${name} PROPERTIES ENABLE_EXPORTS ON)
  add_dependencies(fuzzers fuzz-${name})
  if(arg_SIM)
    set(launcher ${PROJECT_SOURCE_DIR}/tests/on-model ${arg_SIM} --)
  endif()
  set(corpus ${CMAKE_CURRENT_BINARY_DIR}/corpus-${name})
  file(MAKE_DIRECTORY ${corpus})
  math(EXPR timeout "${MANA_FUZZ_SECONDS} + 300")
  # libFuzzer's own status for a crash is 77, which here means a skip.
  mana_test(fuzz-${name} TIER fuzz TIMEOUT ${timeout}
    COMMAND ${launcher} $<TARGET_FILE:fuzz-${name}> ${corpus} -max_len=512 -len_control=0
            -timeout=60 -max_total_time=${MANA_FUZZ_SECONDS} -print_funcs=0 -error_exitcode=1
            -artifact_prefix=${CMAKE_CURRENT_BINARY_DIR}/${name}-)
endfunction()

set(MANA_FUZZ_SECONDS 3 CACHE STRING "How long each libFuzzer target runs")
fuzzer(cqes cqes.c test_support SIM --kernel=next)
fuzzer(commands ../host/fuzz_commands.c mana-sim-host SIM --provider=system)
fuzzer(packet ../nic/fuzz_packet.c nic_rig)
fuzzer(spec ../nic/fuzz_spec.c nic_rig)
fuzzer(ud-header ../ud/fuzz_header.c ud_header)
fuzzer(wqe ../nic/fuzz_wqe.c nic_rig)
