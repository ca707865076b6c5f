// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* This process's adapter. */
#ifndef SIM_HOST_ADAPTER_MODEL_H
#define SIM_HOST_ADAPTER_MODEL_H

#include "counters.h"
#include "sim/host/os/lock.h"
#include "sim/host/os/network.h"
#include "sim/nic/nic.h"

struct observed_queue;

/* All that the adapter's layer knows of the kernel above it. Each is called under the lock. */
struct kernel_ops {
	void (*cq_event)(void *context, struct nic_cq *cq);
	void (*qp_fatal)(void *context, struct nic_qp *qp);
	/* A fault has unplugged the device. It may be called again before the device is back. */
	void (*device_removed)(void);
	void (*port_event)(struct host_port_event event);
	/* The adapter is a new one, whose queues and keys are numbered from the start. */
	void (*adapter_replaced)(void);
	struct observed_queue *(*find_queue)(bool send, uint32_t id);
};

void model_set_kernel(const struct kernel_ops *ops);
const struct kernel_ops *model_kernel(void);

/* Leaves a forked child with no adapter. Returns whether the parent may have used the model. */
bool model_after_fork(void);

/*
 * The adapter is on the fabric, and has its thread, while some device node is open. Called without
 * the lock. The first returns 0 or an errno.
 */
int model_get(void);
void model_put(void);

/* The rest need the lock. */

/* Powers the adapter up, if nothing has yet. */
struct nic *model_nic(void);

/* Tells the kernel of a removal, and of changes to the ports. */
void model_catch_up(void);

/* Replaces an adapter that holds no object with a new one. Counters and faults carry over. */
void model_restart(void);

/* Returns 0, or EINVAL after printing the mistake. */
int model_set_faults(const char *spec, uint64_t seed);

/* Lifts a fault that removes the device. */
void model_clear_removal_fault(void);

/* Brought up to date by each call. */
struct counters *model_counters(void);

const char *model_last_driver_error(void);

#endif
