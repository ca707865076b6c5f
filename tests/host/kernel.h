// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Talks to the device node with no library in between, by each way that the kernel offers. */
#ifndef TESTS_HOST_KERNEL_H
#define TESTS_HOST_KERNEL_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernel-headers/mana_abi.h"
#include "sim/host/control.h"

#include <cmocka.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#define RING_BYTES 4096
#define CQ_ENTRIES 64

enum kernel {
	LINUX_6_12,
	LINUX_6_17,
	LINUX_7_3,
	LINUX_NEXT,
};

enum transport {
	BY_WRITE,
	BY_INVOKE_WRITE,
	BY_METHOD, /* Where the command has one that these tests know; otherwise INVOKE_WRITE. */
};

extern enum kernel kernel;
extern enum transport transport;

/* The running test's context, and a PD in it. */
extern struct session {
	int fd;
	int async_fd;
	uint32_t pd;
	uint64_t features;
} session;

struct bytes {
	void *at;
	size_t count;
};
#define BYTES(variable) ((struct bytes){ &(variable), sizeof(variable) })
#define FIRST(count, variable) ((struct bytes){ &(variable), count })
#define NO_BYTES ((struct bytes){ NULL, 0 })

#define PLAIN(name) IB_USER_VERBS_CMD_##name
#define EXTENDED(name) (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_##name)

/* These return 0 or an errno. */
int command(uint32_t number, struct bytes in, struct bytes out, struct bytes driver_in,
	    struct bytes driver_out);
int method(uint16_t object, uint16_t id, struct ib_uverbs_attr *attributes, size_t count);
#define METHOD(object, id, attributes)                                                             \
	method(UVERBS_OBJECT_##object, UVERBS_METHOD_##id, attributes,                             \
	       sizeof(attributes) / sizeof((attributes)[0]))

struct ib_uverbs_attr attribute_in(uint16_t id, struct bytes value);
struct ib_uverbs_attr attribute_out(uint16_t id, struct bytes value);
struct ib_uverbs_attr attribute_handle(uint16_t id, uint64_t handle);

void session_open(bool ethernet);
void session_close(void);
int rdma_setup(void **state);
int ethernet_setup(void **state);
int session_teardown(void **state);

/* Zeroed and aligned. It lasts until the session is closed. */
void *new_ring(void);
void *map_doorbells(void);

int create_cq(struct bytes request, struct bytes response, int channel,
	      struct ib_uverbs_create_cq_resp *made);
int create_qp(struct ib_uverbs_ex_create_qp core, struct bytes request, struct bytes response,
	      struct ib_uverbs_create_qp_resp *made);
int reg_mr(void *address, size_t bytes, uint32_t access, struct ib_uverbs_reg_mr_resp *made);

/* A CQ on @ring, of the kind that the session's device is for. Returns its handle. */
uint32_t new_cq(void *ring, bool ethernet, int channel);

/* Runs the tests by each transport, for the kernel that the argument names. */
int run_by_each_transport(const struct CMUnitTest *tests, size_t count, int argc, char **argv);

#endif
