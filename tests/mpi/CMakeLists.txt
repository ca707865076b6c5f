# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The tier mpi runs the tests named debian-* on the distribution's UCX, and those named conda-* with
# UCX 1.22 in the path. No test sets a UCX variable unless it is shown here or in its script.

function(mpi_script name script)
  mana_test(mpi-${name} TIER mpi SERIAL COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
endfunction()

function(mpi_app name)
  mpi_script(${name} ../apps/run ${ARGN})
endfunction()

foreach(ucx debian conda)
  mpi_script(${ucx}-no-settings no-settings open_mpi)
  mpi_script(${ucx}-large-job large-job)
  mpi_script(${ucx}-two-hosts two-hosts)
  mpi_script(${ucx}-memlock memlock)
endforeach()
mpi_script(conda-mpich no-settings mpich)
mpi_script(conda-mpich-libfabric mpich-libfabric)
mpi_script(debian-libfabric libfabric)
mpi_app(debian-hpcc hpcc)

# With the settings that mana-sim supplies.
mpi_app(debian-4-ranks-azure --profile=azure mpi 4)
mpi_app(conda-4-ranks-6.12 --kernel=6.12 mpi 4)
mpi_app(conda-8-ranks mpi 8)

# Without UD, as for hosts whose UDP ports are closed, and with the transports spelt out.
set(ucx MANA_UD=off UCX_TLS=rc_verbs,tcp:aux,self UCX_NET_DEVICES=mana_0:1,lo)
mpi_app(conda-without-ud ${ucx} mpi 2 --mca pml ucx --mca osc ucx --mca btl self
        --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS -x UCX_NET_DEVICES -x LD_PRELOAD)

mpi_app(conda-ucx-am_lat ucx_perftest -t am_lat -x rc_verbs -d mana_0:1)
mpi_app(conda-ucx-put_bw ucx_perftest -t put_bw -D zcopy -s 65536 -x rc_verbs -d mana_0:1)
mpi_app(conda-ucx-tag_lat ucx_perftest -t tag_lat)
mpi_app(conda-ucx-ucp_get ucx_perftest -t ucp_get)
mpi_app(conda-ucx-ucp_fadd ucx_perftest -t ucp_fadd)
mpi_app(conda-ucx-tag_bw-error-handling ucx_perftest -t tag_bw -e)
mpi_app(conda-ucx-tag_lat-sleep ucx_perftest -t tag_lat -E sleep)

mana_test(mpi-settings COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/settings)
