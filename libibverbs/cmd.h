// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Commands to the kernel's uverbs device. All go by ioctl, since the kernel refuses write() once a
 * process has changed its credentials. Every function returns 0 or an errno.
 */
#ifndef UVERBS_CMD_H
#define UVERBS_CMD_H

#include <stddef.h>
#include <stdint.h>

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

struct uverbs_file {
	int fd;
	uint32_t driver_id;
};

struct uverbs_span {
	void *data;
	size_t size_bytes;
};

#define UVERBS_SPAN(object) ((struct uverbs_span){ &(object), sizeof(object) })

/* A write-style command. Zero the responses first: older kernels leave unused bytes alone. */
struct uverbs_cmd {
	uint32_t code;
	struct uverbs_span request;
	struct uverbs_span response;
	struct uverbs_span driver_request;
	struct uverbs_span driver_response;
};

#define UVERBS_EX(name) (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_##name)

/* uverbs_cmd(file, CODE, .request = ..., ...) */
#define uverbs_cmd(file, ...) uverbs_execute(file, &(struct uverbs_cmd){ .code = __VA_ARGS__ })
int uverbs_execute(const struct uverbs_file *file, const struct uverbs_cmd *cmd);

/* Sends one of the commands that take a handle and answer nothing. */
int uverbs_release(const struct uverbs_file *file, uint32_t code, uint32_t handle);

/* Attributes of a method. The kernel returns a new object's handle in its attribute's data. */
struct ib_uverbs_attr uverbs_in(uint16_t id, struct uverbs_span span);
struct ib_uverbs_attr uverbs_out(uint16_t id, struct uverbs_span span);
struct ib_uverbs_attr uverbs_object(uint16_t id, uint32_t handle);

#define UVERBS_MAX_ATTRS 10
#define uverbs_method(file, object, method, attrs)                                                 \
	uverbs_invoke(file, object, method, attrs, sizeof(attrs) / sizeof((attrs)[0]))
int uverbs_invoke(const struct uverbs_file *file, uint16_t object, uint16_t method,
		  struct ib_uverbs_attr *attrs, size_t count);

/* Filters a destroy command's result: a removed device's EIO is success if the user said so. */
int uverbs_destroyed(int err);

#endif
