// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Borrows the thread of a program whose poll finds nothing, to run the adapter. Otherwise two
 * processes that spin on two cores would leave the model's threads none. With trapped doorbells the
 * verbs are left as they are.
 */
#include <dlfcn.h>
#include <infiniband/verbs.h>

#include "next.h"
#include "sim/host/adapter/worker.h"
#include "sim/host/os/config.h"

/* The provider's own. The model has one device, so every context has the same. */
static __typeof__(ibv_poll_cq) *_Atomic real_poll_cq;
static __typeof__(ibv_create_cq_ex) *_Atomic real_create_cq_ex;
static __typeof__(ibv_start_poll) *_Atomic real_start_poll;

static int poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	int taken = real_poll_cq(cq, count, wc);

	return !taken && worker_poll() ? real_poll_cq(cq, count, wc) : taken;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	int error = real_start_poll(cq, attr);

	return error == ENOENT && worker_poll() ? real_start_poll(cq, attr) : error;
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	struct ibv_cq_ex *cq = real_create_cq_ex(context, attr);

	if (cq) {
		real_start_poll = cq->start_poll;
		cq->start_poll = start_poll;
	}
	return cq;
}

/* RTLD_NEXT would miss a libibverbs that came in with a plug-in, as it does under UCX. */
static struct ibv_context *real_open_device(struct ibv_device *device)
{
	void *library = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
	__typeof__(ibv_open_device) *open_device = dlsym(library, "ibv_open_device");

	dlclose(library);
	return open_device(device);
}

LIBC_ENTRY struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = real_open_device(device);

	if (!context || !host_config() || host_config()->doorbell == HOST_DOORBELL_TRAP)
		return context;
	real_poll_cq = context->ops.poll_cq;
	context->ops.poll_cq = poll_cq;
	real_create_cq_ex = verbs_get_ctx(context)->create_cq_ex;
	verbs_get_ctx(context)->create_cq_ex = create_cq_ex;
	return context;
}
