// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* /dev/infiniband/rdma_cm, as the rest of the model sees it. */
#ifndef SIM_HOST_KERNEL_CM_DEVICE_H
#define SIM_HOST_KERNEL_CM_DEVICE_H

#include <sys/sysmacros.h>

/* The node is a link to /dev/full, and has its number. */
#define HOST_CM_RDEV makedev(1, 7)

/* Returns a descriptor or a negative errno. */
int cm_open(int flags);

/* Has its thread look whether the device has been removed. It takes no lock. */
void cm_wake(void);

#endif
