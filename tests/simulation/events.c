// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tells the reference of async events, and of the lines that the provider writes to stderr. */
#include <infiniband/drain.h>

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/simulation/world.h"

/* The QP numbers in the lines that the reference has yet to see. Any thread may add one. */
static uint32_t discarding_qps[2 * MAX_PARTIES];
static atomic_uint discard_count;

/* The provider writes a line at a time. */
static ssize_t intercept(void *cookie, const char *text, size_t bytes)
{
	char line[1024];
	const char *qp;

	snprintf(line, sizeof(line), "%.*s", (int)bytes, text);
	qp = strstr(line, "QP ");
	if (strncmp(line, "libmana: ", strlen("libmana: ")) != 0 || !strstr(line, "discard") || !qp)
		return write(STDERR_FILENO, text, bytes);
	if (discard_count == COUNT_OF(discarding_qps))
		abort();
	discarding_qps[discard_count] = strtoul(qp + strlen("QP "), NULL, 0);
	discard_count++;
	trace("%s", line);
	return (ssize_t)bytes;
}

void listen_to_stderr(void)
{
	FILE *listener = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = intercept });

	if (!listener || setvbuf(listener, NULL, _IOLBF, 0))
		abort();
	stderr = listener;
}

struct party *party_numbered(uint32_t qp_num)
{
	FOR_EACH_PARTY(party)
		if (party->qp_num == qp_num)
			return party;
	stop("there is no QP with the number %u", qp_num);
}

void take_notices(void)
{
	while (discard_count) {
		struct party *party = party_numbered(discarding_qps[--discard_count]);

		require(uses_srq(party));
		srq_note_discard(party);
	}
}

static void note_qp_event(struct party *party, enum ibv_event_type type)
{
	trace("QP %u: %s\n", party->number, ibv_event_type_str(type));
	note_state(party, IBV_QPS_ERR);
	if (uses_srq(party))
		srq_note_event(party, type);
	else
		require(type != IBV_EVENT_QP_LAST_WQE_REACHED);
}

static void note_event(const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		if (event->element.qp->recv_cq == world.bystanders_cq)
			require(world.removed);
		else
			note_qp_event(party_numbered(event->element.qp->qp_num), event->event_type);
		break;
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		trace("the SRQ has reached its limit\n");
		world.srq_is_low = true;
		srq_note_event(NULL, event->event_type);
		break;
	case IBV_EVENT_DEVICE_FATAL:
		require(world.removed);
		world.removal_reported = true;
		break;
	default:
		stop("unexpected event: %s", ibv_event_type_str(event->event_type));
	}
}

void take_async_events(void)
{
	struct ibv_async_event event;

	await_provider();
	/* After a removal the stream ends, and then stays readable. */
	while (readable(dut.context->async_fd) && !ibv_get_async_event(dut.context, &event)) {
		ibv_ack_async_event(&event);
		note_event(&event);
		if (world.drain)
			ibv_drain_feed_event(world.drain, &event);
	}
	take_notices();
	/* A device that has been removed owes no limit event. */
	if (world.srq.end && !world.removed)
		srq_note_no_more_events();
}
