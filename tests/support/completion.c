// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Waits for completions and events, and checks them. */
#include "tests/support/support.h"

#include <inttypes.h>
#include <poll.h>

#define stop_at(place, format, ...) stop("%s:%d: " format, (place).file, (place).line, __VA_ARGS__)

int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *wc)
{
	if (have(CLASSIC_API))
		return ibv_poll_cq(cq, room, wc);
	return poll_extended((struct ibv_cq_ex *)cq, room, wc);
}

struct ibv_wc next_wc_at(struct place place, struct ibv_cq *cq)
{
	uint64_t since = 0;
	struct ibv_wc wc;
	int count;

	/* A field that the provider forgets must not pass for zero. */
	memset(&wc, 0xa5, sizeof(wc));
	while (!(count = poll_cq(cq, 1, &wc)) && keep_waiting(&since))
		;
	if (count != 1)
		stop_at(place, "no completion: polling returns %d", count);
	return wc;
}

struct ibv_wc expect_at(struct place place, struct ibv_cq *cq, uint64_t first, uint32_t count,
			enum ibv_wc_status status)
{
	struct ibv_wc wc = {};

	for (uint64_t id = first; id - first < count; id++) {
		wc = next_wc_at(place, cq);
		if (wc.wr_id != id || wc.status != status)
			stop_at(place, "got WR %" PRIu64 " (%s, %#x), not %" PRIu64 " (%s)",
				wc.wr_id, ibv_wc_status_str(wc.status), wc.vendor_err, id,
				ibv_wc_status_str(status));
	}
	return wc;
}

void expect_empty_at(struct place place, struct ibv_cq *cq)
{
	struct ibv_wc wc = {};
	int count = poll_cq(cq, 1, &wc);

	if (!count) {
		settle();
		count = poll_cq(cq, 1, &wc);
	}
	if (count)
		stop_at(place, "polling returns %d, with WR %" PRIu64 " (%s)", count, wc.wr_id,
			ibv_wc_status_str(wc.status));
}

bool readable(int fd)
{
	struct pollfd wanted = { .fd = fd, .events = POLLIN };

	return poll(&wanted, 1, 0) == 1;
}

static struct ibv_cq *take_cq_event(struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq;
	void *context;

	assert_ok(ibv_get_cq_event(channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
	assert_ptr_equal(context, cq->cq_context);
	return cq;
}

void expect_cq_event_at(struct place place, struct ibv_cq *cq)
{
	for (uint64_t since = 0; !readable(cq->channel->fd);)
		if (!keep_waiting(&since))
			stop_at(place, "%s", "no completion event");
	assert_ptr_equal(take_cq_event(cq->channel), cq);
}

unsigned int take_cq_events(struct ibv_comp_channel *channel)
{
	unsigned int count = 0;

	for (settle(); readable(channel->fd); count++)
		take_cq_event(channel);
	return count;
}

static bool take_async_event(struct ibv_async_event *event)
{
	while (readable(dut.context->async_fd)) {
		assert_ok(ibv_get_async_event(dut.context, event));
		if (event->event_type != IBV_EVENT_GID_CHANGE &&
		    event->event_type != IBV_EVENT_PORT_ACTIVE)
			return true;
		ibv_ack_async_event(event);
	}
	return false;
}

struct ibv_async_event next_async_event(void)
{
	struct ibv_async_event event;

	WAIT_UNTIL(take_async_event(&event));
	return event;
}

void expect_async_event(enum ibv_event_type type, const void *element)
{
	struct ibv_async_event event;

	do {
		event = next_async_event();
		ibv_ack_async_event(&event);
	} while (event.event_type == IBV_EVENT_QP_FATAL &&
		 (type != IBV_EVENT_QP_FATAL || event.element.qp != element));
	assert_int_equal(event.event_type, type);
	if (element)
		assert_ptr_equal(event.element.qp, element);
}

void expect_no_async_event(void)
{
	struct ibv_async_event event;

	for (settle(); take_async_event(&event);) {
		ibv_ack_async_event(&event);
		if (event.event_type != IBV_EVENT_QP_FATAL)
			stop("unexpected event: %s", ibv_event_type_str(event.event_type));
	}
}
