// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Joins the layers of the model together in a new process. */
#ifndef SIM_HOST_PRELOAD_START_H
#define SIM_HOST_PRELOAD_START_H

/* Our constructor calls this, but another library's may open a device before that has run. */
void preload_start(void);

#endif
