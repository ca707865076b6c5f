// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Meets the peer, finds the port that leads to it, and takes the steps together with it. */
#include "tools/mana-check/peer.h"

#include <error.h>

#include "tools/mana-check/advice.h"
#include "tools/mana-check/meeting.h"

#define MEETING_ADVICE                                                                              \
	"Run mana-check --listen on one host first. Give the other its private address, and allow " \
	"TCP to the port of --tcp-port between them."

struct addrinfo *peer_look_up(const struct options *options)
{
	struct addrinfo hints = { .ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM }, *found;
	char service[8];
	int failure;

	snprintf(service, sizeof(service), "%d", options->tcp_port);
	failure = getaddrinfo(options->address, service, &hints, &found);
	if (failure)
		error(EXIT_USAGE, 0, "cannot find the address of '%s': %s; see --help",
		      options->address ? options->address : "this host", gai_strerror(failure));
	return found;
}

/* Returns the first device that does RDMA. If there is none, it reports why. */
static const struct device *first_for_rdma(struct report *report, const struct devices *devices)
{
	for (size_t i = 0; i < devices->count; i++)
		if (devices->each[i].rdma)
			return &devices->each[i];
	for (size_t i = 0; i < devices->count; i++) {
		report_device(report, &devices->each[i]);
		if (devices->each[i].opening.verdict != PASS)
			report_unopened(report, &devices->each[i]);
	}
	if (!report->totals[FAIL])
		report_no_rdma(report);
	return NULL;
}

/* RDMA takes the route that TCP took, so the port is the one with the connection's address. */
static struct outcome find_target(const struct devices *devices, const struct meeting *meeting,
				  struct target *target)
{
	struct outcome outcome = { .verdict = FAIL };

	for (size_t i = 0; i < devices->count; i++) {
		const struct device *device = &devices->each[i];
		struct port port;

		if (!device->rdma ||
		    !device_find_address(device, &meeting->own_gid, meeting->timeout_s, &port))
			continue;
		*target = (struct target){ device, port,
					   device->dv.wqe_format == MANADV_WQE_EXTENDED };
		outcome.verdict = PASS;
		snprintf(outcome.detail, sizeof(outcome.detail), "mana-check answers at %s",
			 address_of(&meeting->peer_gid).text);
		return outcome;
	}
	snprintf(outcome.detail, sizeof(outcome.detail),
		 "the hosts met through %s, which is the address of no active MANA port",
		 address_of(&meeting->own_gid).text);
	return outcome;
}

/* Swaps outcomes with the peer, and returns the worse, so that both hosts go on alike. */
static struct outcome agree(struct meeting *meeting, struct path *path, struct outcome own)
{
	struct outcome peer = meeting_swap(meeting, &own, &path->own, &path->peer);
	struct outcome quoted = { .verdict = peer.verdict };

	if (own.verdict == FAIL || peer.verdict == PASS || peer.verdict == own.verdict)
		return own;
	if (!meeting_is_open(meeting))
		return peer;
	snprintf(quoted.detail, sizeof(quoted.detail), "on the peer: %.180s", peer.detail);
	return quoted;
}

static struct outcome take_step(struct meeting *meeting, struct path *path, const struct step *step,
				struct counters *counters)
{
	struct outcome outcome;

	counters_read(counters, path->target.device, &path->target.port, meeting->timeout_s);
	outcome = worker_run(step->run, path, sizeof(*path), meeting->timeout_s);
	outcome = agree(meeting, path, outcome);
	if (outcome.verdict == FAIL)
		counters_keep_risen(counters, meeting->timeout_s);
	return outcome;
}

static void take_steps(struct report *report, struct meeting *meeting, struct path *path)
{
	const char *format = path->target.extended ? "extended" : "legacy", *reported = "";
	struct outcome outcome = { .verdict = PASS };

	for (const struct step *step = path_steps; step->name && meeting_is_open(meeting); step++) {
		const char *advice = MEETING_ADVICE;
		struct counters counters;

		if (!strcmp(step->name, reported))
			continue;
		if (step->needs_previous && outcome.verdict != PASS)
			outcome = (struct outcome){ .verdict = SKIP,
						    .detail = "an earlier check failed" };
		else
			outcome = take_step(meeting, path, step, &counters);
		if (outcome.verdict == PASS && !step->claim)
			continue;
		if (outcome.verdict == PASS && !*outcome.detail)
			snprintf(outcome.detail, sizeof(outcome.detail), "%s", step->claim);
		if (meeting_is_open(meeting))
			advice = advise_on_connecting(path->target.device, &outcome, step->advice);
		report_traffic_check(report, step->name, format, &outcome, advice, &counters);
		reported = step->name;
	}
	outcome = worker_stop(path_leave, meeting->timeout_s);
	if (outcome.verdict == FAIL)
		report_check(report, "close", format, &outcome, "See dmesg. " REPORT_IT);
}

void peer_check(struct report *report, const struct options *options, const struct devices *devices,
		const struct addrinfo *addresses)
{
	struct path path = { .target.device = first_for_rdma(report, devices),
			     .listener = options->listen };
	struct meeting meeting;
	struct outcome outcome;

	if (!path.target.device)
		return;
	outcome = meeting_open(&meeting, options, addresses);
	if (outcome.verdict == PASS)
		outcome = agree(&meeting, &path, find_target(devices, &meeting, &path.target));
	report_device(report, path.target.device);
	if (path.target.port.number)
		report_port(report, &path.target.port);
	report_check(report, "peer", NULL, &outcome, MEETING_ADVICE);
	if (outcome.verdict == PASS)
		take_steps(report, &meeting, &path);
	meeting_close(&meeting);
}
