// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The device node: opening it, its system calls, and taking the device away from under it. */
#include <rdma/rdma_user_ioctl_cmds.h>

#include "kinds.h"
#include "sim/host/adapter/doorbell.h"
#include "sim/host/adapter/model.h"
#include "sim/host/adapter/worker.h"
#include "sim/host/kernel/presence.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/memory.h"

static LIST_HEAD(, context) contexts;

static void context_empty(struct context *context, bool fatal)
{
	objects_free_all(context);
	event_files_shut(context, fatal);
	if (context->resource)
		resource_remove(context->resource);
	context->resource = NULL;
}

void uverbs_remove_device(void)
{
	struct context *context;

	doorbell_forget_contexts();
	LIST_FOREACH(context, &contexts, link) {
		context_empty(context, true);
		context->removed = true;
	}
}

void uverbs_port_event(struct host_port_event event)
{
	struct context *context;

	LIST_FOREACH(context, &contexts, link)
		if (context_has_port(context, event.port) &&
		    (context->device == HOST_DEVICE_RDMA || event.type != EVENT_GID_CHANGE))
			event_files_raise(context, event.type, event.port);
}

void uverbs_after_fork(void)
{
	LIST_INIT(&contexts);
	object_counts_reset();
	uverbs_restart_ids();
	uverbs_fail_command(0, 0);
	raw_after_fork();
}

struct observed_queue *uverbs_find_queue(bool send, uint32_t id)
{
	struct context *context;

	LIST_FOREACH(context, &contexts, link) {
		for (uint32_t handle = 0; id && handle < context->handles; handle++) {
			struct object *object = context->objects[handle];

			for (unsigned int i = 0; object && i < object->queue_count; i++)
				if (object->queues[i].id == id && object->queues[i].send == send)
					return &object->queues[i];
		}
	}
	return NULL;
}

int context_create(struct command *command)
{
	struct mana_abi_context_resp response = { MANA_IB_UCNTX_ALLOC_PDN_SUPPORT };
	int error = firmware_accepts(NIC_CMD_ALLOC_CONTEXT);

	if (error)
		return error;
	command->context->resource = resource_add(RESOURCE_CONTEXT, command->context->device);
	if (!command->context->resource)
		return ENOMEM;
	command->context->doorbell_page = doorbell_new_context();
	if (kernel_is_next())
		response.features |= MANA_IB_UCNTX_RC_EXT_SUPPORT;
	if (kernel_is_next() && nic_features(model_nic()) & NIC_FEATURE_POW2_SQ)
		response.features |= MANA_IB_UCNTX_RC_SQ_POW2_SUPPORT;
	if (kernel_is_recent())
		driver_respond(command, &response, sizeof(response));
	return 0;
}

/* The driver gives up a QP, CQ or WQ whatever firmware says. */
static int firmware_releases(enum mana_sim_object kind)
{
	switch (kind) {
	case MANA_SIM_PD:
		return firmware_accepts(NIC_CMD_DEALLOC_PD);
	case MANA_SIM_MR:
		return firmware_accepts(NIC_CMD_DEREG_MR);
	case MANA_SIM_MW:
	case MANA_SIM_DM:
		return firmware_accepts(NIC_CMD_OTHER);
	case MANA_SIM_CQ:
		firmware_accepts(NIC_CMD_DESTROY_CQ);
		return 0;
	case MANA_SIM_QP:
		firmware_accepts(NIC_CMD_DESTROY_QP);
		return 0;
	case MANA_SIM_WQ:
		firmware_accepts(NIC_CMD_DESTROY_WQ);
		return 0;
	default:
		return 0;
	}
}

int object_destroy(struct context *context, enum mana_sim_object kind, uint64_t handle,
		   uint32_t event_counts[2])
{
	struct object *object = object_find(context, kind, handle);
	int error;

	if (!object)
		return handle < context->handles && context->objects[handle] ? EINVAL : ENOENT;
	if (object->users)
		return EBUSY;
	error = firmware_releases(kind);
	if (error)
		return error;
	if (kind == MANA_SIM_CQ)
		*event_counts++ = ((struct cq *)object)->completions.read;
	*event_counts = object->events.read;
	object_free(object);
	return 0;
}

static struct context *enter(struct host_file *file)
{
	model_lock();
	/* A new event file must not hear of what came before it. */
	model_catch_up();
	return (struct context *)file;
}

static int leave(int error)
{
	worker_progress(false);
	model_unlock();
	return -error;
}

static ssize_t context_read(struct host_file *file, int fd, void *buffer, size_t bytes)
{
	return -EINVAL;
}

static ssize_t context_write(struct host_file *file, int fd, const void *buffer, size_t bytes)
{
	struct context *context = enter(file);
	int result = leave(context->removed ? EIO : uverbs_write(context, buffer, bytes));

	return result ? result : (ssize_t)bytes;
}

static int context_ioctl(struct host_file *file, unsigned long request, void *argument)
{
	struct context *context;

	if (request != RDMA_VERBS_IOCTL)
		return -ENOTTY;
	context = enter(file);
	return leave(context->removed ? EIO : uverbs_ioctl(context, argument));
}

static int context_mmap(struct host_file *file, size_t bytes, int protection, int flags,
			off_t offset, void **mapping)
{
	struct context *context = enter(file);

	if (context->removed)
		return leave(EIO);
	if (!context->doorbell_page || offset || !bytes || bytes > (size_t)getpagesize() ||
	    !(flags & MAP_SHARED) || flags & MAP_FIXED)
		return leave(EINVAL);
	return leave(doorbell_map(context->doorbell_page, mapping));
}

static void context_release(struct host_file *file)
{
	struct context *context = enter(file);

	/* The driver gives back the doorbell page. */
	firmware_count(context->doorbell_page && !context->removed);
	context_empty(context, false);
	LIST_REMOVE(context, link);
	object_count(MANA_SIM_CONTEXT, -1);
	memory_free(context);
	leave(0);
	model_put();
}

/* Returns a descriptor or a negative errno. */
static int install_context(unsigned int device, int flags)
{
	static const struct host_file_ops ops = {
		.read = context_read,
		.write = context_write,
		.ioctl = context_ioctl,
		.mmap = context_mmap,
		.release = context_release,
	};
	struct context *context = memory_alloc(sizeof(*context));
	int fd = context ? memfd_create("uverbs", flags & O_CLOEXEC ? MFD_CLOEXEC : 0) : -1;

	if (fd < 0) {
		fd = context ? -errno : -ENOMEM;
		memory_free(context);
		model_put();
		return fd;
	}
	context->file.ops = &ops;
	context->file.rdev = host_device_number(device);
	context->device = device;
	enter(&context->file);
	context->removed = !devices_are_present();
	LIST_INSERT_HEAD(&contexts, context, link);
	object_count(MANA_SIM_CONTEXT, 1);
	leave(0);
	return host_file_install(&context->file, fd);
}

int uverbs_open(unsigned int device, int flags)
{
	int error;

	if (!devices_are_present() || device >= host_device_count(host_config()))
		return -ENOENT;
	error = model_get();
	if (error)
		return -error;
	return install_context(device, flags);
}
