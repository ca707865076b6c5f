// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The methods of RDMA_VERBS_IOCTL, and the attributes that each takes. */
#ifndef SIM_HOST_KERNEL_UVERBS_METHOD_H
#define SIM_HOST_KERNEL_UVERBS_METHOD_H

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "command.h"

#define METHOD_MAX_ATTRIBUTES 16

enum attribute_kind {
	ATTRIBUTE_UNKNOWN,
	ATTRIBUTE_IN,	 /* In the attribute itself, if it fits. */
	ATTRIBUTE_OUT,	 /* Always behind a pointer. */
	ATTRIBUTE_VALUE, /* A handle or a descriptor, given or returned. */
};

struct attribute_spec {
	uint8_t kind;
	bool optional;
	uint8_t min_bytes;
	uint8_t max_bytes; /* 0 is no limit. */
};

struct method_call {
	struct command command;
	const struct method *method;
	/* By id, in the program's memory; null where absent. */
	struct ib_uverbs_attr *attributes[METHOD_MAX_ATTRIBUTES];
	struct user_buffer buffers[METHOD_MAX_ATTRIBUTES];
};

struct method {
	uint16_t object;
	uint16_t id;
	int (*serve)(struct method_call *call);
	unsigned int flags;
	bool wraps_command; /* It makes the checks of command_begin() for itself. */
	enum mana_sim_object destroys;
	struct attribute_spec attributes[METHOD_MAX_ATTRIBUTES];
};

/* NULL if this kernel has no such method for that device. */
const struct method *method_find(const struct context *context, uint16_t object, uint16_t id);

/* A number or a handle; @absent if the attribute is. */
uint64_t method_get(const struct method_call *call, unsigned int id, uint64_t absent);
void method_set_handle(struct method_call *call, unsigned int id, uint64_t value);
void method_respond(struct method_call *call, unsigned int id, const void *response, size_t bytes);

#endif
