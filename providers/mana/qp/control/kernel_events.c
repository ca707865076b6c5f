// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Reads the kernel's async events, and passes them on. That is how a QP comes to be flushed after
 * QP_FATAL or the device's removal, even if the program never reads an event.
 */
#include "qp/control/control.h"

#include <unistd.h>

#include "core/event.h"

/* The kernel reports a removal only after it has destroyed the queues, so DMA has ended. */
static void stop_all_qps(struct mana_context *ctx)
{
	struct mana_qp *qp;

	LIST_FOREACH(qp, &ctx->all_qps, link)
		if (qp->ops->stop)
			qp->ops->stop(qp);
}

static void pass_on(struct mana_context *ctx, const struct ib_uverbs_async_event_desc *event)
{
	void *object = address_to_pointer(event->element);

	switch (event->event_type) {
	case IBV_EVENT_QP_FATAL:
		mana_qp_fatal_event(to_qp(object));
		break;
	case IBV_EVENT_DEVICE_FATAL:
		stop_all_qps(ctx);
		mana_event_raise(ctx, object, NULL, event->event_type);
		break;
	default:
		/* The driver raises nothing else; the rest are the core's, about ports. */
		mana_event_raise(ctx, object, NULL, event->event_type);
	}
}

/* Passes on whatever the kernel has reported so far. Needs the control lock. */
void mana_kernel_events_read(struct mana_context *ctx)
{
	struct ib_uverbs_async_event_desc event;
	ssize_t got;

	if (ctx->device_gone)
		return;
	while ((got = read(ctx->kernel_events_fd, &event, sizeof(event))) == sizeof(event))
		pass_on(ctx, &event);
	if (got < 0 && errno == EIO) {
		ctx->device_gone = true;
		stop_all_qps(ctx);
	}
}
