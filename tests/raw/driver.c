// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Stands for DPDK's driver: a plug-in that links to libmana.so.1. */
#include <infiniband/manadv.h>

__typeof__(manadv_init_obj) *const driver_uses = manadv_init_obj;
