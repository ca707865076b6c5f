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
  mpi_script(${ucx}-no-settings no-settings debian)
  mpi_script(${ucx}-bulk-on-ud bulk-on-ud ucx)
  mpi_script(${ucx}-two-hosts two-hosts debian ucx)
  mpi_script(${ucx}-memlock memlock)
endforeach()
mpi_script(debian-libfabric two-hosts debian libfabric)
mpi_script(debian-forwarding forwarding debian)
mpi_script(debian-without-ucx without-ucx)
foreach(way ucx libfabric)
  mpi_script(conda-open-mpi-5-${way} two-hosts open-mpi-5 ${way})
  mpi_script(conda-mpich-${way} two-hosts mpich ${way})
endforeach()
mpi_script(conda-open-mpi-5-files two-hosts open-mpi-5 files)
mpi_script(conda-open-mpi-5-forwarding forwarding open-mpi-5)
mpi_script(conda-open-mpi-5-bulk-on-ud bulk-on-ud libfabric)
mpi_script(conda-mpich-no-settings no-settings mpich)

# With the settings that mana-sim supplies.
mpi_app(debian-hpcc hpcc)
mpi_app(debian-4-ranks-azure --profile=azure mpi 4)
mpi_app(conda-4-ranks-6.12 --kernel=6.12 mpi 4)
mpi_app(conda-8-ranks mpi 8)

# On the very file that ships.
mpi_app(debian-trap --doorbell=trap mpi 2)
mpi_app(conda-trap --profile=azure --doorbell=trap mpi 2)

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
