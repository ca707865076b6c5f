# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
mana_test_program(host_abi abi.c kernel.c LIBS mana-sim-host)
mana_test_program(host_accounting accounting.c kernel.c LIBS mana-sim-host)
mana_test_program(host_stores stores.c kernel.c LIBS mana-sim-host Threads::Threads)
mana_test_program(host_fabric fabric.c LIBS test_support)
mana_test_program(host_traffic traffic.c LIBS test_support)

set(kernels 6.12 7.3 next)
set(modes trap defer call)
foreach(kernel mode IN ZIP_LISTS kernels modes)
  mana_sim_test(host/abi-${kernel} PROGRAM host_abi SIM --kernel=${kernel} ARGS ${kernel})
  # ThreadSanitizer cannot follow a child that starts a thread, if its parent had several.
  if(NOT MANA_SANITIZE MATCHES thread)
    mana_sim_test(host/stores-${kernel}-${mode} PROGRAM host_stores
                  SIM --kernel=${kernel} --doorbell=${mode} ARGS ${kernel})
    mana_sim_test(host/fabric-${mode} PROGRAM host_fabric SIM --doorbell=${mode}
                  ARGS -a_full_fabric*)
  endif()
endforeach()
mana_sim_test(host/abi-6.17 PROGRAM host_abi SIM --kernel=6.17 ARGS 6.17)
mana_sim_test(host/accounting PROGRAM host_accounting SIM --memlock=64K ARGS next)
mana_test(host/launcher COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/launcher.sh)

# The rest start hundreds of processes, or bring their own allocator, runtime or debugger.
if(NOT MANA_SANITIZE)
  mana_sim_test(host/full-fabric PROGRAM host_fabric ARGS a_full_fabric*)

  mana_test_program(host_hooks hooks.c LIBS test_support ${CMAKE_DL_LIBS})
  set_target_properties(host_hooks PROPERTIES ENABLE_EXPORTS ON)
  mana_sim_test(host/hooks PROGRAM host_hooks)

  mana_test_program(host_threads threads.c LIBS mana-sim-host Threads::Threads)
  mana_sim_test(host/threads PROGRAM host_threads)

  mana_test_program(host_counters counters.c LIBS test_support)
  mana_sim_test(host/counters PROGRAM host_counters)

  mana_test(host/admin TIER apps COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/admin.sh)
  # The witness tier runs it again with rdma-core 65's.
  mana_test_program(host_tcp_echo tcp_echo.c)
  mana_test(host/rspreload COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/rspreload.sh
            ${VERBS_LIBRARY_DIR}/rsocket/librspreload.so)

  mana_test_program(host_traffic_asan traffic.c LIBS test_support)
  target_compile_options(host_traffic_asan PRIVATE -fsanitize=address)
  target_link_options(host_traffic_asan PRIVATE -fsanitize=address)
  foreach(tool gdb valgrind asan tshark)
    mana_test(host/${tool} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools.sh ${tool})
  endforeach()
endif()

# The fuzz tier links this with libFuzzer. Compiling it here keeps it from rotting.
add_library(host_fuzzers OBJECT fuzz_commands.c)
target_compile_options(host_fuzzers PRIVATE -Wno-unused-parameter)
