// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Lays a snapshot out for people, in as many rows and columns as there are. */
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "tools/mana-top/top.h"

#define PORT_ROW "%-*s %-6s %7s %7s %7s %7s %6s %6s %6s"
#define PROCESS_ROW "%7s %6s %7s %7s %12s  %s"
#define QP_ROW "%7s %8s %-4s %-5s %-*s %5s %6s %6s %5s %7s%s%s"
#define INDENT 8

struct table {
	FILE *file;
	int rows_left;
	int columns;
};

__attribute__((format(printf, 2, 3))) static void row(struct table *table, const char *format, ...)
{
	va_list arguments;
	char text[512];
	int length;

	if (table->rows_left <= 0)
		return;
	table->rows_left--;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	/* Leave out a whole word, since half of a number would mislead. */
	length = MIN((size_t)table->columns, strlen(text));
	while (length && text[length] && text[length] != ' ')
		length--;
	fprintf(table->file, "%.*s\n", length, text);
}

/* Breaks @text between words where it is too wide. */
static void paragraph(struct table *table, char mark, const char *text)
{
	size_t width = MAX(table->columns - INDENT - 2, 1);

	while (*text) {
		const char *space = strlen(text) > width ? memrchr(text, ' ', width + 1) : NULL;
		int length = space ? (size_t)(space - text) : strlen(text);

		row(table, "%*s%c %.*s", INDENT, "", mark, length, text);
		text += length + !!space;
		mark = ' ';
	}
}

static void print_findings(struct table *table, findings_t findings)
{
	FOR_EACH(finding, findings)
		paragraph(table, '!', *finding);
}

/* Ends a list that has come to the last of its rows, with @left items to go. */
static bool is_cut_short(struct table *table, size_t left, int spare_rows)
{
	if (table->rows_left > spare_rows + 1 || (table->rows_left > spare_rows && left == 1))
		return false;
	row(table, "%*s(%zu more)", INDENT, "", left);
	return true;
}

static struct word number(uint64_t value)
{
	struct word word;

	snprintf(word.text, sizeof(word.text), "%" PRIu64, value);
	return word;
}

static const struct word none = { "-" };

/* The rate of one counter, or of two together. */
static struct word rate(const struct port *port, const char *name, const char *other)
{
	uint64_t sum = port_counter(port, name).per_second + port_counter(port, other).per_second;

	return port->has_rates ? say_amount(sum, strstr(name, "bytes") ? 1024 : 1000) : none;
}

static struct word errors(const struct port *port)
{
	uint64_t sum = 0;

	FOR_EACH(counter, port->counters)
		sum += counter_is_error(counter) ? counter->total : 0;
	return port->counters.count ? say_amount(sum, 1000) : none;
}

static void print_ports(struct table *table, const struct snapshot *snapshot)
{
	int width = strlen("PORT"), spare_rows = table->rows_left / 3 * 2;
	size_t left = snapshot->ports.count;

	FOR_EACH(port, snapshot->ports)
		width = MAX(width, (int)strlen(port->label));
	row(table, PORT_ROW, width, "PORT", "STATE", "TX-B/s", "RX-B/s", "TX-P/s", "RX-P/s",
	    "RNR/s", "LOST/s", "ERRORS");
	FOR_EACH(port, snapshot->ports) {
		if (is_cut_short(table, left--, spare_rows))
			break;
		row(table, PORT_ROW, width, port->label, port->state,
		    rate(port, "tx_bytes", "").text, rate(port, "rx_bytes", "").text,
		    rate(port, "tx_packets", "").text, rate(port, "rx_packets", "").text,
		    rate(port, "requester_rnr_nak", "responder_rnr_nak").text,
		    rate(port, "requester_timeout", "requester_oos_nak").text, errors(port).text);
		print_findings(table, port->findings);
	}
	row(table, "%s", "");
}

static void print_processes(struct table *table, const struct snapshot *snapshot)
{
	int spare_rows = snapshot->qps.count ? table->rows_left / 2 : 0;
	size_t left = snapshot->processes.count;

	row(table, PROCESS_ROW, "PID", "QPS", "PINNED", "LIMIT", "FAILED-WAKES", "COMMAND");
	FOR_EACH(process, snapshot->processes) {
		uint64_t limit = process->memlock_bytes;

		if (is_cut_short(table, left--, spare_rows))
			break;
		row(table, PROCESS_ROW, number(process->pid).text, number(process->qp_count).text,
		    say_bytes(process->pinned_bytes).text,
		    limit == STATUS_UNLIMITED ? "none" : say_bytes(limit).text,
		    number(process->failed_wakeups).text, process->name);
		print_findings(table, process->findings);
	}
}

static struct word peer(const struct status_qp *qp)
{
	struct word word = none;

	if (qp_has_peer(qp))
		snprintf(word.text, sizeof(word.text), "%.46s/%u", say_address(qp->peer_gid).text,
			 qp->peer_qp_num);
	return word;
}

static struct word held(const struct status_qp *qp)
{
	struct word word = none;

	if (qp->srq_buffers)
		snprintf(word.text, sizeof(word.text), "%u/%u", qp->srq_held, qp->srq_buffers);
	return word;
}

static void print_qp(struct table *table, const struct qp *qp, int peer_width, bool with_port)
{
	const struct status_qp *status = qp->status;
	const struct status_ud *ud = &status->ud;

	with_port = with_port && qp->port;
	row(table, QP_ROW, number(qp->process->pid).text, number(status->qp_num).text,
	    qp_type_name(status->type), qp_state_name(status->state), peer_width, peer(status).text,
	    number(status->sends_outstanding).text,
	    status->flags & STATUS_QP_SIGNALLED ? say_time(status->waiting_ms).text : none.text,
	    number(status->sends_staged).text, number(status->receives_posted).text,
	    held(status).text, with_port ? " " : "", with_port ? qp->port->label : "");
	if (status->type == IBV_QPT_UD)
		row(table, "%*s  datagrams: %" PRIu64 " sent (%sB), %" PRIu64 " received (%sB)",
		    INDENT, "", ud->sent, say_bytes(ud->sent_bytes).text, ud->received,
		    say_bytes(ud->received_bytes).text);
	print_findings(table, qp->findings);
}

static void print_qps(struct table *table, const struct snapshot *snapshot)
{
	size_t left = snapshot->qps.count;
	const struct port *port = NULL;
	int width = strlen("PEER");
	bool several_ports = false;

	FOR_EACH(qp, snapshot->qps) {
		width = MAX(width, (int)strlen(peer(qp->status).text));
		port = port ?: qp->port;
		several_ports |= qp->port && qp->port != port;
	}
	row(table, "%s", "");
	row(table, QP_ROW, "PID", "QP", "TYPE", "STATE", width, "PEER", "SENDS", "WAIT", "STAGED",
	    "RECVS", "HELD", several_ports ? " PORT" : "", "");
	FOR_EACH(qp, snapshot->qps) {
		if (is_cut_short(table, left--, 0))
			break;
		print_qp(table, qp, width, several_ports);
	}
}

static void print_summary(struct table *table, const struct snapshot *snapshot)
{
	size_t stuck = 0;

	FOR_EACH(qp, snapshot->qps)
		stuck += qp->stuck;
	row(table, "Processes: %zu   QPs: %zu   Stuck: %zu", snapshot->processes.count,
	    snapshot->qps.count, stuck);
	row(table, "%s", "");
}

void print_table(FILE *file, const struct snapshot *snapshot, int rows, int columns)
{
	struct table table = { file, rows, columns };

	print_summary(&table, snapshot);
	if (snapshot->ports.count)
		print_ports(&table, snapshot);
	if (snapshot->processes.count)
		print_processes(&table, snapshot);
	else
		row(&table, "No process that you may look at has a device open with libmana.");
	if (snapshot->qps.count)
		print_qps(&table, snapshot);
}
