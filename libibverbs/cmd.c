// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The uverbs command transport. */
#include "libibverbs/cmd.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

struct ib_uverbs_attr uverbs_out(uint16_t id, struct uverbs_span span)
{
	return (struct ib_uverbs_attr){
		.attr_id = id,
		.len = span.size_bytes,
		.flags = UVERBS_ATTR_F_MANDATORY,
		.data = (uintptr_t)span.data,
	};
}

struct ib_uverbs_attr uverbs_in(uint16_t id, struct uverbs_span span)
{
	struct ib_uverbs_attr attr = uverbs_out(id, span);

	/* A short input travels in place of its pointer. */
	if (span.size_bytes <= sizeof(attr.data)) {
		attr.data = 0;
		memcpy(&attr.data, span.data, span.size_bytes);
	}
	return attr;
}

struct ib_uverbs_attr uverbs_object(uint16_t id, uint32_t handle)
{
	return (struct ib_uverbs_attr){
		.attr_id = id,
		.flags = UVERBS_ATTR_F_MANDATORY,
		.data = handle,
	};
}

int uverbs_invoke(const struct uverbs_file *file, uint16_t object, uint16_t method,
		  struct ib_uverbs_attr *attrs, size_t count)
{
	size_t attrs_bytes = count * sizeof(*attrs);
	union {
		struct ib_uverbs_ioctl_hdr header;
		char room[sizeof(struct ib_uverbs_ioctl_hdr) + UVERBS_MAX_ATTRS * sizeof(*attrs)];
	} call = { .header = {
			   .length = sizeof(call.header) + attrs_bytes,
			   .object_id = object,
			   .method_id = method,
			   .num_attrs = count,
			   .driver_id = file->driver_id,
		   } };

	assert(count <= UVERBS_MAX_ATTRS);
	memcpy(call.room + sizeof(call.header), attrs, attrs_bytes);
	if (ioctl(file->fd, RDMA_VERBS_IOCTL, &call))
		return errno == EPROTONOSUPPORT ? EOPNOTSUPP : errno;
	memcpy(attrs, call.room + sizeof(call.header), attrs_bytes);
	return 0;
}

int uverbs_execute(const struct uverbs_file *file, const struct uverbs_cmd *cmd)
{
	struct ib_uverbs_attr attrs[5];
	uint64_t code = cmd->code;
	size_t count = 0;

	attrs[count++] = uverbs_in(UVERBS_ATTR_WRITE_CMD, UVERBS_SPAN(code));
	attrs[count++] = uverbs_in(UVERBS_ATTR_CORE_IN, cmd->request);
	if (cmd->response.size_bytes)
		attrs[count++] = uverbs_out(UVERBS_ATTR_CORE_OUT, cmd->response);
	if (cmd->driver_request.size_bytes)
		attrs[count++] = uverbs_in(UVERBS_ATTR_UHW_IN, cmd->driver_request);
	if (cmd->driver_response.size_bytes)
		attrs[count++] = uverbs_out(UVERBS_ATTR_UHW_OUT, cmd->driver_response);
	return uverbs_invoke(file, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE, attrs, count);
}

int uverbs_release(const struct uverbs_file *file, uint32_t code, uint32_t handle)
{
	return uverbs_destroyed(uverbs_cmd(file, code, .request = UVERBS_SPAN(handle)));
}

int uverbs_destroyed(int err)
{
	return err == EIO && getenv("RDMAV_ALLOW_DISASSOC_DESTROY") ? 0 : err;
}
