// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Decides which check runs on which port in which format, and what to advise if it fails. */
#include "tools/mana-check/local.h"

#include "tools/mana-check/advice.h"
#include "tools/mana-check/loop.h"

#define ONLY_CM_WORKS                                                                                   \
	"QPs connect through rdma_cm here, but not by hand. Try another --gid-index, or have programs " \
	"use rdma_cm (perftest -R); flushes may not wake a sleeping one. " REPORT_IT

struct job {
	struct target target;
	const struct check *check;
};

/* The checks of one port in one format. They share a worker, and so its connection. */
struct round {
	struct report *report;
	const struct options *options;
	struct target target;
	unsigned int needed_flags;
	/* Bits, by the checks' places. */
	uint64_t passed, passed_as_legacy;
	bool cm_works;
};

const struct check *local_check(size_t place)
{
	static const struct check *const lists[] = { memory_checks, verb_checks, arming_checks,
						     hardware_checks, probes };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		for (const struct check *check = lists[i]; check->name; check++)
			if (!place--)
				return check;
	return NULL;
}

static void run_job(void *data)
{
	const struct job *job = data;

	job->check->run(loop_on(&job->target));
}

static bool is_in_round(const struct round *round, const struct check *check)
{
	if (round->target.extended && check->flags & ONE_FORMAT)
		return false;
	if (round->options->only)
		return !strcmp(round->options->only, check->name);
	return (check->flags & round->needed_flags) == round->needed_flags;
}

static const char *advise(const struct round *round, size_t place, const struct outcome *outcome)
{
	const struct check *check = local_check(place);

	if (outcome->error == ENOMEM)
		return RAISE_MEMLOCK;
	if (round->passed_as_legacy >> place & 1)
		return advise_on_error(outcome->error, "Set MANA_WQE_FORMAT=legacy. " REPORT_IT);
	if (check->flags & BASIC && round->cm_works)
		return ONLY_CM_WORKS;
	if (check->flags & (BASIC | BY_CM))
		return advise_on_connecting(round->target.device, outcome, check->advice);
	return advise_on_error(outcome->error, check->advice);
}

static struct outcome run_check(const struct round *round, const struct check *check,
				struct counters *counters)
{
	struct job job = { round->target, check };
	double timeout_s = round->options->timeout_s;
	struct outcome outcome;

	counters_read(counters, job.target.device, &job.target.port, timeout_s);
	outcome = worker_run(run_job, &job, sizeof(job), timeout_s);
	if (outcome.verdict == FAIL)
		counters_keep_risen(counters, timeout_s);
	if (outcome.verdict == PASS && !*outcome.detail)
		snprintf(outcome.detail, sizeof(outcome.detail), "%s", check->claim);
	return outcome;
}

static void run_round(struct round *round)
{
	const char *format = round->target.extended ? "extended" : "legacy";
	const struct check *check;
	struct outcome outcome;
	bool hopeless = false;

	for (size_t place = 0; (check = local_check(place)); place++) {
		struct counters counters;

		if (!is_in_round(round, check))
			continue;
		outcome = (struct outcome){ .verdict = SKIP, .detail = "a basic check failed" };
		if (check->flags & OURS_ONLY && !round->target.device->ours)
			strcpy(outcome.detail, "needs libmana's own provider");
		else if (!hopeless)
			outcome = run_check(round, check, &counters);
		report_traffic_check(round->report, check->name, format, &outcome,
				     advise(round, place, &outcome), &counters);
		round->passed |= (uint64_t)(outcome.verdict == PASS) << place;
		round->cm_works |= outcome.verdict == PASS && check->flags & BY_CM;
		hopeless |= outcome.verdict == FAIL && check->flags & BASIC;
	}
	outcome = worker_stop(loop_leave, round->options->timeout_s);
	if (outcome.verdict == FAIL)
		report_check(round->report, "close", format, &outcome, "See dmesg. " REPORT_IT);
}

/* The legacy format is always checked, since it is the cure if the extended one fails. */
static void check_port(struct round round)
{
	run_round(&round);
	if (round.needed_flags || round.target.device->dv.wqe_format != MANADV_WQE_EXTENDED)
		return;
	round.target.extended = true;
	round.passed_as_legacy = round.passed;
	run_round(&round);
}

/* An idle port is no fault while another works. */
static void report_unusable(struct report *report, const struct port *port, bool others_work)
{
	struct outcome outcome = { .verdict = others_work ? SKIP : FAIL };

	if (port->active)
		strcpy(outcome.detail, "there is no such GID");
	else
		snprintf(outcome.detail, sizeof(outcome.detail), "port %u is down", port->number);
	report_check(
		report, "port", NULL, &outcome,
		port->active ?
			"Give the network interface an address; ibv_devinfo -v lists the GIDs." :
			"Bring the adapter's network interface up.");
}

/* The first port that works gets every check, and the others only those that depend on the port. */
static void check_ports(struct report *report, const struct options *options,
			const struct device *device)
{
	struct round round = { .report = report, .options = options, .target.device = device };
	const struct port *end = device->ports + device->port_count;
	bool any_works = false;

	for (const struct port *port = device->ports; port < end; port++)
		any_works |= port_is_usable(port);
	for (const struct port *port = device->ports; port < end; port++) {
		report_port(report, port);
		if (!port_is_usable(port)) {
			report_unusable(report, port, any_works);
			continue;
		}
		round.target.port = *port;
		check_port(round);
		round.needed_flags = EVERY_PORT;
	}
	if (!device->port_count)
		report_check(
			report, "port", NULL,
			&(struct outcome){ .verdict = FAIL, .detail = "there is no such port" },
			"ibv_devinfo lists the ports.");
}

void local_check_all(struct report *report, const struct options *options,
		     const struct devices *devices)
{
	static const struct outcome raw = {
		.verdict = PASS,
		.detail = "it opens; its queues would take the port from the netdev"
	};
	bool only_raw = true;

	for (size_t i = 0; i < devices->count; i++) {
		const struct device *device = &devices->each[i];

		report_device(report, device);
		if (device->opening.verdict != PASS)
			report_unopened(report, device);
		else if (device->rdma)
			check_ports(report, options, device);
		else
			report_check(report, "open", NULL, &raw, NULL);
		only_raw &= device->opening.verdict == PASS && !device->rdma;
	}
	if (only_raw && !options->device)
		report_no_rdma(report);
}
