// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Says in words what looks wrong. docs/troubleshooting.md quotes these, and gives the cures. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "tools/mana-top/top.h"

#define STUCK_MS 1000
/* A page is refreshed at least once a second. */
#define STALE_MS 3000
/* A QP may wait seconds between retries, so a rise counts for longer than one interval. */
#define RISING_MS 5000
/* Far more than starting a job takes. */
#define BULK_BYTES (16 << 20)

__attribute__((format(printf, 2, 3))) static void say(findings_t *findings, const char *format, ...)
{
	va_list arguments;
	char text[256];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	*APPEND(*findings) = must(strdup(text));
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static bool is_rising(const struct port *port, const char *name)
{
	uint64_t rose_ms = port ? port_counter(port, name).rose_ms : 0;

	return rose_ms && port->read_ms - rose_ms < RISING_MS;
}

void judge_port(struct port *port)
{
	findings_t *findings = &port->findings;

	if (is_rising(port, "requester_timeout") || is_rising(port, "requester_oos_nak"))
		say(findings,
		    "packets are being sent again: the path loses them, or a peer is gone");
	if (is_rising(port, "requester_rnr_nak"))
		say(findings, "RNR NAKs are coming in: a peer runs out of receives");
	if (is_rising(port, "responder_rnr_nak"))
		say(findings, "RNR NAKs are going out: a QP here runs out of receives");
	if (is_rising(port, "received_cnps"))
		say(findings, "congestion notices are coming in, so the adapter sends more slowly");
	FOR_EACH(counter, port->counters)
		if (counter_is_error(counter) && is_rising(port, counter->name))
			say(findings, "%s has risen to %" PRIu64, counter->name, counter->total);
}

static void judge_page(findings_t *findings, const struct page *page)
{
	const struct status_header *header = &page->header;

	if (page->condition == PAGE_EMPTY)
		say(findings, "libmana has not been able to write its status page");
	else if (page->condition == PAGE_DAMAGED)
		say(findings, "its status page is damaged");
	else if (page->condition == PAGE_OF_ANOTHER_VERSION)
		say(findings, "its status page has version %u: use the mana-top of its own libmana",
		    header->version);

	if (header->flags & STATUS_DEVICE_REMOVED)
		say(findings,
		    "%s was removed, as in a live migration: the program must open it again",
		    header->device);
	if (header->flags & STATUS_INCOMPLETE)
		say(findings, "only %u of its QPs on %s fit in the status page", header->qp_count,
		    header->device);
	if (header->srq_discarded)
		say(findings,
		    "an SRQ has discarded %" PRIu64 " message%s that the sender saw succeed",
		    header->srq_discarded, plural(header->srq_discarded));
	if (header->owed_wakeups)
		say(findings,
		    "a thread that sleeps on a CQ cannot be woken: that needs a port that is "
		    "up, a free QP and lockable memory");
	if (header->unpolled_ms >= STUCK_MS)
		say(findings, "completions have waited for %s: the program is not polling a CQ",
		    say_time(header->unpolled_ms).text);
}

void judge_process(struct process *process)
{
	uint64_t pinned = process->pinned_bytes, limit = process->memlock_bytes;
	findings_t *findings = &process->findings;
	bool stale = process->age_ms >= STALE_MS;

	if (process->state == 'T' || (process->state == 't' && stale))
		say(findings, "it is stopped, and its figures are %s old",
		    say_time(process->age_ms).text);
	else if (stale)
		say(findings,
		    "its figures are %s old: a verb has not returned, or the process is frozen",
		    say_time(process->age_ms).text);
	FOR_EACH(page, process->pages)
		judge_page(findings, page);
	/* The limit evidently does not bind a process that is beyond it. */
	if (pinned <= limit && limit - pinned <= limit / 10)
		say(findings, "it has pinned %s of its %s: raise 'ulimit -l'",
		    say_bytes(pinned).text, say_bytes(limit).text);
}

/* The counters are the whole port's, so what the QP itself shows comes first. */
static const char *why_sends_wait(const struct qp *qp)
{
	bool rnr = is_rising(qp->port, "requester_rnr_nak");

	if (qp->status->state == IBV_QPS_ERR)
		return " to be flushed: the program is not polling their CQ";
	if (qp->status->flags & STATUS_QP_UNPOLLED)
		return rnr ? ": the program is not polling their CQ, and RNR NAKs are rising too" :
			     ": the program is not polling their CQ";
	if (qp->port && !strcmp(qp->port->state, "DOWN"))
		return ": the port is down";
	if (rnr)
		return ", and RNR NAKs are rising: the peer has no receive posted";
	if (is_rising(qp->port, "requester_timeout"))
		return ", and timeouts are rising: the peer does not answer";
	return "";
}

static void judge_sends(struct qp *qp)
{
	const struct status_qp *status = qp->status;
	uint32_t count = status->sends_outstanding;
	bool signalled = status->flags & STATUS_QP_SIGNALLED;

	qp->stuck = count && status->waiting_ms >= STUCK_MS &&
		    (signalled || count >= status->send_depth);
	if (qp->stuck && signalled)
		say(&qp->findings, "%u send%s waiting for %s%s", count, plural(count),
		    say_time(status->waiting_ms).text, why_sends_wait(qp));
	else if (qp->stuck)
		say(&qp->findings, "its send queue is full, and none of the sends is signalled");
}

static const char *why_it_failed(enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_RETRY_EXC_ERR:
		return "the peer stopped answering";
	case IBV_WC_RNR_RETRY_EXC_ERR:
		return "the peer had no receive posted, and rnr_retry ran out";
	case IBV_WC_REM_ACCESS_ERR:
		return "a WRITE or READ had a bad rkey or address";
	case IBV_WC_REM_INV_REQ_ERR:
	case IBV_WC_REM_OP_ERR:
		return "the receiving end refused a request";
	case IBV_WC_LOC_PROT_ERR:
		return "a WR had a bad lkey or address";
	case IBV_WC_LOC_LEN_ERR:
		return "a message was too long for its buffer";
	default:
		return "the adapter reported an error";
	}
}

static void judge_ud(findings_t *findings, const struct status_ud *ud)
{
	for (int cause = 0; cause < STATUS_DROP_CAUSES; cause++)
		if (ud->drops[cause])
			say(findings, "%" PRIu64 " datagram%s dropped: %s", ud->drops[cause],
			    plural(ud->drops[cause]), drop_causes[cause].words);
	if (ud->sent_bytes >= BULK_BYTES)
		say(findings,
		    "bulk data is going over UD, which is software and far slower than RC");
}

void judge_qp(struct qp *qp)
{
	const struct status_qp *status = qp->status;

	if (status->error_status)
		say(&qp->findings, "it failed with vendor error %#x: %s", status->vendor_err,
		    why_it_failed(status->error_status));
	judge_sends(qp);
	if (status->srq_held && !status->receives_posted)
		say(&qp->findings, "%u message%s held: its SRQ has no receive posted",
		    status->srq_held, plural(status->srq_held));
	judge_ud(&qp->findings, &status->ud);
}
