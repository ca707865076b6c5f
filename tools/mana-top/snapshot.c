// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Takes a snapshot, has it judged, and puts what needs attention first. */
#include <stdlib.h>

#include "tools/mana-top/top.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_processes(const void *first, const void *second)
{
	const struct process *a = first, *b = second;

	return COMPARE(!a->findings.count, !b->findings.count) ?: COMPARE(a->pid, b->pid);
}

static uint64_t urgency(const struct qp *qp)
{
	if (qp->stuck)
		return UINT64_C(2) + qp->status->waiting_ms;
	return qp->findings.count > 0;
}

static int compare_qps(const void *first, const void *second)
{
	const struct qp *a = first, *b = second;
	int order = COMPARE(urgency(b), urgency(a));

	if (!order)
		order = COMPARE(a->process->pid, b->process->pid);
	return order ?: COMPARE(a->status->qp_num, b->status->qp_num);
}

static void add_qps(struct snapshot *snapshot, const struct process *process,
		    const struct page *page)
{
	for (uint32_t i = 0; i < page->header.qp_count; i++) {
		struct qp *qp = APPEND(snapshot->qps);

		qp->status = &page->qps[i];
		qp->process = process;
		qp->page = page;
		qp->port = port_find(snapshot, page->header.sysfs_path, qp->status->port);
		judge_qp(qp);
	}
}

void snapshot_refresh(struct snapshot *snapshot, const struct options *options)
{
	struct snapshot earlier = *snapshot;

	*snapshot = (struct snapshot){ 0 };
	if (!options->pids.count)
		processes_add_all(snapshot);
	FOR_EACH(pid, options->pids)
		process_add(snapshot, *pid);
	ports_add(snapshot, &earlier);
	snapshot_free(&earlier);

	FOR_EACH(port, snapshot->ports)
		judge_port(port);
	FOR_EACH(process, snapshot->processes)
		judge_process(process);
	SORT(snapshot->processes, compare_processes);

	FOR_EACH(process, snapshot->processes)
		FOR_EACH(page, process->pages)
			add_qps(snapshot, process, page);
	SORT(snapshot->qps, compare_qps);
}

static void free_findings(findings_t findings)
{
	FOR_EACH(finding, findings)
		free(*finding);
	free(findings.each);
}

void snapshot_free(struct snapshot *snapshot)
{
	FOR_EACH(port, snapshot->ports) {
		free(port->sysfs_path);
		free(port->counters.each);
		free_findings(port->findings);
	}
	FOR_EACH(process, snapshot->processes) {
		FOR_EACH(page, process->pages)
			free(page->qps);
		free(process->pages.each);
		free_findings(process->findings);
	}
	FOR_EACH(qp, snapshot->qps)
		free_findings(qp->findings);
	free(snapshot->ports.each);
	free(snapshot->processes.each);
	free(snapshot->qps.each);
	*snapshot = (struct snapshot){ 0 };
}
