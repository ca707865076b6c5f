// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks an RDMA_VERBS_IOCTL and sorts out its attributes, as the kernel's core does. */
#include "method.h"

#include "sim/host/os/memory.h"

#define MAX_REQUEST_BYTES 4096

/* The two attributes that carry driver data, which any method takes. */
struct driver_attributes {
	struct ib_uverbs_attr *in, *out;
};

uint64_t method_get(const struct method_call *call, unsigned int id, uint64_t absent)
{
	uint32_t word;
	uint64_t wide;

	if (!call->attributes[id])
		return absent;
	if (call->buffers[id].bytes == sizeof(word)) {
		user_read(&word, sizeof(word), call->buffers[id]);
		return word;
	}
	user_read(&wide, sizeof(wide), call->buffers[id]);
	return wide;
}

void method_set_handle(struct method_call *call, unsigned int id, uint64_t value)
{
	user_write(call->buffers[id], &value, sizeof(value));
}

void method_respond(struct method_call *call, unsigned int id, const void *response, size_t bytes)
{
	if (!call->attributes[id])
		return;
	user_write(call->buffers[id], response, bytes);
	call->attributes[id]->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
}

static int locate(struct ib_uverbs_attr *attribute, struct attribute_spec spec,
		  struct user_buffer *buffer)
{
	if (attribute->attr_data.reserved || attribute->len < spec.min_bytes ||
	    (spec.max_bytes && attribute->len > spec.max_bytes))
		return EINVAL;
	*buffer = (struct user_buffer){ (uintptr_t)&attribute->data, attribute->len };
	if (spec.kind == ATTRIBUTE_VALUE) {
		buffer->bytes = sizeof(attribute->data);
		return attribute->len ? EINVAL : 0;
	}
	if (spec.kind == ATTRIBUTE_IN && attribute->len <= sizeof(attribute->data))
		return 0;
	buffer->address = attribute->data;
	return memory_probe(buffer->address, buffer->bytes, spec.kind == ATTRIBUTE_OUT) ? 0 :
											  EFAULT;
}

static int take(struct ib_uverbs_attr *attribute, struct attribute_spec spec,
		struct ib_uverbs_attr **slot, struct user_buffer *buffer)
{
	if (*slot)
		return EINVAL;
	*slot = attribute;
	return locate(attribute, spec, buffer);
}

static int sort_attribute(struct method_call *call, struct driver_attributes *driver,
			  struct ib_uverbs_attr *attribute)
{
	unsigned int id = attribute->attr_id;

	if (id == UVERBS_ATTR_UHW_IN)
		return take(attribute, (struct attribute_spec){ .kind = ATTRIBUTE_IN }, &driver->in,
			    &call->command.driver_in);
	if (id == UVERBS_ATTR_UHW_OUT)
		return take(attribute, (struct attribute_spec){ .kind = ATTRIBUTE_OUT },
			    &driver->out, &call->command.driver_out);
	if (id < METHOD_MAX_ATTRIBUTES && call->method->attributes[id].kind)
		return take(attribute, call->method->attributes[id], &call->attributes[id],
			    &call->buffers[id]);
	return attribute->flags & UVERBS_ATTR_F_MANDATORY ? EPROTONOSUPPORT : 0;
}

static int serve(struct method_call *call)
{
	const struct method *method = call->method;
	int error;

	for (unsigned int id = 0; id < METHOD_MAX_ATTRIBUTES; id++)
		if (method->attributes[id].kind && !method->attributes[id].optional &&
		    !call->attributes[id])
			return EINVAL;
	if (method->wraps_command)
		return method->serve(call);
	if ((error = command_begin(&call->command, method->flags)) || (error = method->serve(call)))
		return error;
	command_end(&call->command, method->flags);
	return 0;
}

int uverbs_ioctl(struct context *context, void *argument)
{
	struct ib_uverbs_ioctl_hdr *request = argument, header;
	struct method_call call = { .command.context = context };
	struct driver_attributes driver = { 0 };
	int error = 0;

	if (!memory_probe((uintptr_t)argument, sizeof(header), false))
		return EFAULT;
	header = *request;
	if (header.length > MAX_REQUEST_BYTES ||
	    header.length != sizeof(header) + header.num_attrs * sizeof(request->attrs[0]))
		return EINVAL;
	if (header.reserved1 || header.reserved2)
		return EPROTONOSUPPORT;
	if (header.driver_id != MANA_DRIVER_ID)
		return EINVAL;
	call.method = method_find(context, header.object_id, header.method_id);
	if (!call.method)
		return EPROTONOSUPPORT;
	if (!memory_probe((uintptr_t)argument, header.length, true))
		return EFAULT;

	for (unsigned int i = 0; !error && i < header.num_attrs; i++)
		error = sort_attribute(&call, &driver, &request->attrs[i]);
	if (!error)
		error = serve(&call);
	if (!error && driver.out)
		driver.out->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
	return error;
}
