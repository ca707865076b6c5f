# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
mana_test_program(verbs-test main.c
  arm_race.c async_order.c bad_input.c child.c cq_rings.c cq_size.c cqes.c device.c domains.c
  doorbells.c errors.c extended_api.c fence.c flush.c format.c inline.c logging.c memory.c
  newer_flags.c notices.c qp.c queues.c reregister.c reset.c srq.c srq_buffers.c srq_bursts.c
  srq_few.c srq_held.c srq_memory.c srq_order.c srq_progress.c srq_threads.c threads.c transfer.c
  unpolled.c wakeup.c
  LIBS test_support ${CMAKE_DL_LIBS})
# Optimising the tests themselves would only double the time that they take to build.
target_compile_options(verbs-test PRIVATE -O0)

# verbs_run(NAME KERNEL DOORBELL [LEGACY] [EXTENDED_API] [WRAP] [FAULTS ITEM...] [ARGS ARG...])
function(verbs_run name kernel doorbell)
  cmake_parse_arguments(PARSE_ARGV 3 arg "LEGACY;EXTENDED_API;WRAP" "" "FAULTS;ARGS")
  set(env)
  if(arg_LEGACY)
    list(APPEND env MANA_WQE_FORMAT=legacy)
  endif()
  if(arg_EXTENDED_API)
    list(APPEND env MANA_TEST_API=extended)
  endif()
  if(arg_WRAP)
    list(APPEND env RDMAV_DRIVERS=${PROJECT_BINARY_DIR}/tests/wrap/libmana)
    list(APPEND arg_FAULTS near-wrap)
  endif()
  list(JOIN arg_FAULTS , faults)
  mana_sim_test(verbs-${name} PROGRAM verbs-test ARGS ${arg_ARGS}
    SIM --kernel=${kernel} --doorbell=${doorbell} ENV ${env} MANA_TEST_FAULTS=${faults})
endfunction()

# The other answer to every question about the hardware, but for those that change which
# completions a failure can give. Those have tests of their own.
set(other_answers fatal-after-cqe cqe-on-err extra-error-cqes uc-error-no-psn nak-cqes unknown-cqes
  junk-bits legacy-fence-waits legacy-send-inv legacy-padding empty-sges invalidate-any legacy-mmq
  any-doorbell-page short-doorbells any-transition reuse-ids unordered-doorbells
  deaf-to-same-psn no-modify-in-rts no-zero-read-depth)

verbs_run(next next call)
verbs_run(next-defer next defer EXTENDED_API)
verbs_run(next-trap next trap)
verbs_run(next-wrap next call WRAP)
verbs_run(next-slow-wire next call FAULTS delay=1ms)
verbs_run(next-other-answers next call FAULTS ${other_answers})
verbs_run(next-legacy-wrap next call LEGACY EXTENDED_API WRAP FAULTS ${other_answers})
verbs_run(7.3-defer 7.3 defer)
verbs_run(7.3-trap 7.3 trap EXTENDED_API)
verbs_run(6.12 6.12 call)
mana_sim_test(verbs-wake-ups-on-port-2 PROGRAM verbs-test SIM --ports=2 --link-down=1 ARGS wakeup)
mana_sim_test(verbs-a-million-racing-wrs PROGRAM verbs-test ARGS one_thread_posts_and_another_polls
              ENV MANA_TEST_RACE_WRS=1000000)
mana_sim_test(verbs-ten-million-arms PROGRAM verbs-test ARGS no_arm_is_lost_on_a_thread_domain
              TIER apps TIMEOUT 900 SERIAL ENV MANA_TEST_RACE_WRS=10000000)

# These move gigabytes, so they run in fewer configurations.
mana_test_program(verbs-long main.c long_rdma.c LIBS test_support)
mana_sim_test(verbs-long PROGRAM verbs-long SIM --doorbell=trap)
mana_sim_test(verbs-long-legacy-wrap PROGRAM verbs-long
  ENV MANA_WQE_FORMAT=legacy MANA_TEST_API=extended MANA_TEST_FAULTS=near-wrap,nak-cqes
      RDMAV_DRIVERS=${PROJECT_BINARY_DIR}/tests/wrap/libmana)

# Thousands of QPs. In the second run, firmware takes no CQ ring beyond max_cqe.
mana_test_program(verbs-scale main.c cq_scale.c srq_scale.c LIBS test_support)
mana_sim_test(scale PROGRAM verbs-scale)
mana_sim_test(scale-small-rings PROGRAM verbs-scale SIM --kernel=7.3
              ENV MANA_TEST_FAULTS=max-cqe=2048 MANA_TEST_API=extended)

# A sanitizer makes system calls of its own.
if(NOT MANA_SANITIZE)
  mana_test_program(verbs-cost main.c cost.c ledger.c LIBS test_support ${CMAKE_DL_LIBS})
  set_target_properties(verbs-cost PROPERTIES ENABLE_EXPORTS ON)
  mana_sim_test(verbs-cost PROGRAM verbs-cost SIM --doorbell=trap)
  mana_sim_test(verbs-cost-7.3 PROGRAM verbs-cost SIM --kernel=7.3 --doorbell=trap
                ENV MANA_TEST_API=extended)
endif()

# ThreadSanitizer must be the first to see allocations and threads.
if(NOT MANA_SANITIZE MATCHES thread)
  mana_test_program(verbs-resources main.c cq_arm.c exhaustion.c ledger.c locks.c no_rc.c srq_keys.c
                    LIBS test_support ${CMAKE_DL_LIBS})
  set_target_properties(verbs-resources PROPERTIES ENABLE_EXPORTS ON)
  set_source_files_properties(ledger.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
  mana_sim_test(verbs-resources PROGRAM verbs-resources)
  mana_sim_test(verbs-resources-7.3 PROGRAM verbs-resources SIM --kernel=7.3
                ENV MANA_TEST_API=extended)

  # It also forbids new threads after a fork, and has one of its own that keeps a process alive.
  mana_test_program(verbs-lifetime main.c cancel.c fork.c forked.c last_thread.c ledger.c
                    LIBS test_support ${CMAKE_DL_LIBS})
  set_target_properties(verbs-lifetime PROPERTIES ENABLE_EXPORTS ON)
  mana_sim_test(verbs-lifetime PROGRAM verbs-lifetime)
endif()
