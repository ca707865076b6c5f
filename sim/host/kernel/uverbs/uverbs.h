// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The stand-in for the kernel's uverbs core and mana_ib, as the rest of the model sees it. */
#ifndef SIM_HOST_KERNEL_UVERBS_UVERBS_H
#define SIM_HOST_KERNEL_UVERBS_UVERBS_H

#include "sim/host/adapter/doorbell.h"
#include "sim/host/control.h"
#include "sim/host/os/network.h"
#include "sim/nic/nic.h"

/* These need no lock. */

/* The two states of a port, in the kernel's numbers. */
uint8_t uverbs_port_state(const struct host_port *port);
uint8_t uverbs_link_state(const struct host_port *port);

/* Opens a device node; it gives a descriptor or a negative errno. */
int uverbs_open(unsigned int device, int flags);
void uverbs_after_fork(void);

/* The rest need the model's lock. */

uint64_t uverbs_device_flags(unsigned int device);
unsigned int uverbs_live_objects(enum mana_sim_object kind);
bool uverbs_fail_command(unsigned int nth, int error);
void uverbs_restart_ids(void);

/* Takes every object away from its context, as unbinding the driver does. */
void uverbs_remove_device(void);

/* For struct kernel_ops. */
void uverbs_cq_event(void *context, struct nic_cq *cq);
void uverbs_qp_fatal(void *context, struct nic_qp *qp);
void uverbs_port_event(struct host_port_event event);
struct observed_queue *uverbs_find_queue(bool send, uint32_t id);

#endif
