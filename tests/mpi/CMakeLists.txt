# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The tier mpi puts UCX 1.22 in the path. No test sets a UCX variable unless it is shown here.

function(mpi_test name)
  mana_test(mpi-${name} TIER mpi SERIAL COMMAND ${PROJECT_SOURCE_DIR}/tests/apps/run ${ARGN})
endfunction()

mpi_test(2-ranks mpi 2)
mpi_test(4-ranks-6.12 --kernel=6.12 mpi 4)
mpi_test(8-ranks mpi 8)

# With the transports spelt out, as job scripts do.
set(ucx UCX_TLS=rc_verbs,tcp:aux,self UCX_NET_DEVICES=mana_0:1,lo)
mpi_test(2-ranks-explicit ${ucx} mpi 2 --mca pml ucx --mca osc ucx --mca btl self
         --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS -x UCX_NET_DEVICES -x LD_PRELOAD)
mpi_test(ucx-am_lat ucx_perftest -t am_lat -x rc_verbs -d mana_0:1)
mpi_test(ucx-put_bw ucx_perftest -t put_bw -D zcopy -s 65536 -x rc_verbs -d mana_0:1)
mpi_test(ucx-tag_lat ${ucx} ucx_perftest -t tag_lat)
mpi_test(ucx-ucp_get ${ucx} ucx_perftest -t ucp_get)
mpi_test(ucx-ucp_fadd ${ucx} ucx_perftest -t ucp_fadd)
mpi_test(ucx-tag_bw-error-handling ${ucx} ucx_perftest -t tag_bw -e)
mpi_test(ucx-tag_lat-sleep ${ucx} ucx_perftest -t tag_lat -E sleep)

mana_test(mpi-ucx-defaults TIER mpi COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/ucx-defaults)
mana_test(mpi-settings COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/settings)
