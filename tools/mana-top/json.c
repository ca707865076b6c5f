// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Prints a snapshot as one JSON object. */
#include "util/json.h"

#include "tools/mana-top/top.h"

static void put_findings(struct json *json, findings_t findings)
{
	json_begin_array(json, "findings");
	FOR_EACH(finding, findings)
		json_string(json, NULL, *finding);
	json_end_array(json);
}

static void put_if(struct json *json, const char *key, bool known, uint64_t number)
{
	if (known)
		json_number(json, key, number);
	else
		json_null(json, key);
}

static void put_port(struct json *json, const struct port *port)
{
	json_begin_object(json, NULL);
	json_string(json, "name", port->label);
	json_string(json, "device", port->device);
	json_number(json, "number", port->number);
	json_string(json, "state", port->state);
	json_begin_object(json, "counters");
	FOR_EACH(counter, port->counters)
		json_number(json, counter->name, counter->total);
	json_end_object(json);
	json_begin_object(json, "per_second");
	FOR_EACH(counter, port->counters)
		put_if(json, counter->name, port->has_rates, counter->per_second);
	json_end_object(json);
	put_findings(json, port->findings);
	json_end_object(json);
}

static void put_process(struct json *json, const struct process *process)
{
	json_begin_object(json, NULL);
	json_number(json, "pid", process->pid);
	json_string(json, "name", process->name);
	json_number(json, "age_ms", process->age_ms);
	json_number(json, "qp_count", process->qp_count);
	json_number(json, "pinned_bytes", process->pinned_bytes);
	put_if(json, "memlock_bytes", process->memlock_bytes != STATUS_UNLIMITED,
	       process->memlock_bytes);
	json_number(json, "failed_wakeups", process->failed_wakeups);
	put_findings(json, process->findings);
	json_end_object(json);
}

static void put_srq(struct json *json, const struct status_qp *status)
{
	json_begin_object(json, "srq");
	json_number(json, "messages_held", status->srq_held);
	json_number(json, "buffers", status->srq_buffers);
	json_number(json, "buffer_bytes", status->srq_buffer_bytes);
	json_end_object(json);
}

static void put_ud(struct json *json, const struct status_ud *ud)
{
	json_begin_object(json, "ud");
	json_number(json, "sent", ud->sent);
	json_number(json, "sent_bytes", ud->sent_bytes);
	json_number(json, "received", ud->received);
	json_number(json, "received_bytes", ud->received_bytes);
	json_begin_object(json, "drops");
	for (int cause = 0; cause < STATUS_DROP_CAUSES; cause++)
		json_number(json, drop_causes[cause].name, ud->drops[cause]);
	json_end_object(json);
	json_end_object(json);
}

static void put_qp(struct json *json, const struct qp *qp)
{
	const struct status_qp *status = qp->status;
	bool has_peer = qp_has_peer(status);

	json_begin_object(json, NULL);
	json_number(json, "pid", qp->process->pid);
	json_string(json, "device", qp->page->header.device);
	json_string(json, "port", qp->port ? qp->port->label : NULL);
	json_number(json, "qp_num", status->qp_num);
	json_string(json, "type", qp_type_name(status->type));
	json_string(json, "state", qp_state_name(status->state));
	json_string(json, "peer_address", has_peer ? say_address(status->peer_gid).text : NULL);
	put_if(json, "peer_qp_num", has_peer, status->peer_qp_num);
	json_number(json, "sends_outstanding", status->sends_outstanding);
	put_if(json, "waiting_ms", status->flags & STATUS_QP_SIGNALLED, status->waiting_ms);
	json_number(json, "sends_staged", status->sends_staged);
	json_number(json, "receives_posted", status->receives_posted);
	put_if(json, "vendor_err", status->error_status, status->vendor_err);
	if (status->flags & STATUS_QP_ON_SRQ)
		put_srq(json, status);
	if (status->type == IBV_QPT_UD)
		put_ud(json, &status->ud);
	json_bool(json, "stuck", qp->stuck);
	put_findings(json, qp->findings);
	json_end_object(json);
}

void print_json(FILE *file, const struct snapshot *snapshot)
{
	struct json json = { .file = file };

	json_begin_object(&json, NULL);
	json_string(&json, "version", VERSION);
	json_begin_array(&json, "ports");
	FOR_EACH(port, snapshot->ports)
		put_port(&json, port);
	json_end_array(&json);
	json_begin_array(&json, "processes");
	FOR_EACH(process, snapshot->processes)
		put_process(&json, process);
	json_end_array(&json);
	json_begin_array(&json, "qps");
	FOR_EACH(qp, snapshot->qps)
		put_qp(&json, qp);
	json_end_array(&json);
	json_end_object(&json);
}
