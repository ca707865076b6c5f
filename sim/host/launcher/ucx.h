// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Default settings for UCX and Open MPI. */
#ifndef SIM_HOST_LAUNCHER_UCX_H
#define SIM_HOST_LAUNCHER_UCX_H

/* @data_dir holds our ucx.conf and mca-params.conf. */
void ucx_set_environment(const char *data_dir);

#endif
