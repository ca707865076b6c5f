// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Decides which check runs on which port in which format, and what to advise if it fails. */
#include "tools/mana-check/local.h"

#include "tools/mana-check/advice.h"
#include "tools/mana-check/loop.h"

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
};

const struct check *local_check(size_t place)
{
	static const struct check *const lists[] = { memory_checks, verb_checks, hardware_checks,
						     probes };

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
		return "Set MANA_WQE_FORMAT=legacy, and report this with the output of --json.";
	if (check->flags & BASIC)
		return advise_on_connecting(round->target.device, outcome, check->advice);
	return check->advice;
}

static void run_round(struct round *round)
{
	const char *format = round->target.extended ? "extended" : "legacy";
	double timeout_s = round->options->timeout_s;
	struct job job = { .target = round->target };
	struct outcome outcome;
	bool hopeless = false;

	for (size_t place = 0; (job.check = local_check(place)); place++) {
		if (!is_in_round(round, job.check))
			continue;
		outcome = (struct outcome){ .verdict = SKIP, .detail = "a basic check failed" };
		if (job.check->flags & OURS_ONLY && !job.target.device->ours)
			strcpy(outcome.detail, "needs libmana's own provider");
		else if (!hopeless)
			outcome = worker_run(run_job, &job, sizeof(job), timeout_s);
		if (outcome.verdict == PASS && !*outcome.detail)
			snprintf(outcome.detail, sizeof(outcome.detail), "%s", job.check->claim);
		report_check(round->report, job.check->name, format, &outcome,
			     advise(round, place, &outcome));
		round->passed |= (uint64_t)(outcome.verdict == PASS) << place;
		hopeless |= outcome.verdict == FAIL && job.check->flags & BASIC;
	}
	outcome = worker_stop(loop_leave, timeout_s);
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
