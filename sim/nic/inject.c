// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Carries out faults: the seeded draws, the counting, and the line that holds packets back. */
#include "sim/nic/internal.h"

enum {
	REORDER_NS = 100000
};

void nic_seed(struct nic *nic, uint64_t seed)
{
	nic->random = seed;
}

/* SplitMix64. */
uint32_t nic_random(struct nic *nic)
{
	uint64_t mixed = nic->random += 0x9e3779b97f4a7c15;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
	return (mixed ^ mixed >> 31) >> 32;
}

static double random_fraction(struct nic *nic)
{
	return nic_random(nic) / 0x1p32;
}

static bool strike(struct nic *nic, bool due)
{
	if (due)
		nic_count(nic, NIC_STAT_FAULTS_INJECTED);
	return due;
}

bool nic_inject(struct nic *nic, double probability)
{
	return strike(nic, probability > 0 && random_fraction(nic) < probability);
}

uint32_t nic_inject_wqe(struct nic *nic, const struct nic_wqe_fault *fault, uint64_t *seen)
{
	return strike(nic, ++*seen == fault->nth) ? fault->code & VENDOR_ERROR_MAX : 0;
}

uint32_t nic_inject_send(struct nic *nic)
{
	if (strike(nic, nic->seen.send_wqes + 1 == nic->faults.remove_nth))
		nic_remove(nic);
	return nic_inject_wqe(nic, &nic->faults.send_error, &nic->seen.send_wqes);
}

void nic_set_faults(struct nic *nic, const struct nic_faults *faults)
{
	nic->faults = *faults;
	nic->seen = (struct nic_fault_counts){ 0 };
	nic->remove_at = NIC_NEVER;
	nic_forget_time(nic);
	/* The shortest time means at once, even on a clock that stands still. */
	if (faults->remove_after_ns)
		nic->remove_at = nic_now(nic) + faults->remove_after_ns - 1;
	if (!nic_is(nic, NIC_HOLD_CQES))
		nic_release_cqes(nic);
}

const struct nic_faults *nic_faults(const struct nic *nic)
{
	return &nic->faults;
}

bool nic_refuses(struct nic *nic, enum nic_command command)
{
	const struct nic_faults *faults = &nic->faults;

	if (!faults->refuse ||
	    (faults->refuse_command != NIC_CMD_ANY && faults->refuse_command != command))
		return false;
	return strike(nic, ++nic->seen.commands == faults->refuse_nth || !faults->refuse_nth);
}

bool nic_delays(const struct nic *nic, enum nic_lane lane)
{
	return nic->delay[lane].count || nic->faults.delay_max_ns || nic->faults.reorder > 0 ||
	       nic->faults.duplicate > 0;
}

static void hold_packet(struct nic *nic, enum nic_lane lane, uint64_t due,
			const struct nic_route *route, const void *bytes, size_t length)
{
	struct nic_delay_line *line = &nic->delay[lane];
	struct nic_delayed_packet *packet = TAILQ_FIRST(&line->free), *before;

	if (packet)
		TAILQ_REMOVE(&line->free, packet, link);
	else
		packet = &nic->delayed[lane][line->touched++];
	packet->due = due;
	packet->length = length;
	packet->route = *route;
	memcpy(packet->bytes, bytes, length);

	before = TAILQ_LAST(&line->waiting, nic_packet_list);
	while (before && before->due > due)
		before = TAILQ_PREV(before, nic_packet_list, link);
	if (before)
		TAILQ_INSERT_AFTER(&line->waiting, before, packet, link);
	else
		TAILQ_INSERT_HEAD(&line->waiting, packet, link);
	line->count++;
}

bool nic_delay(struct nic *nic, enum nic_lane lane, const struct nic_route *route,
	       const void *bytes, size_t length)
{
	const struct nic_faults *faults = &nic->faults;
	struct nic_delay_line *line = &nic->delay[lane];
	uint64_t due = nic_now(nic) + faults->delay_min_ns;

	nic_release_packets(nic, lane);
	if (line->count + 2 > NIC_DELAYED_PACKETS)
		return false;
	if (faults->delay_max_ns > faults->delay_min_ns)
		due += random_fraction(nic) * (faults->delay_max_ns - faults->delay_min_ns);
	strike(nic, faults->delay_max_ns);
	due = line->last_due = MAX(due, line->last_due);
	if (nic_inject(nic, faults->duplicate))
		hold_packet(nic, lane, due, route, bytes, length);
	if (nic_inject(nic, faults->reorder))
		due += REORDER_NS;
	hold_packet(nic, lane, due, route, bytes, length);
	nic_release_packets(nic, lane);
	return true;
}

unsigned int nic_release_packets(struct nic *nic, enum nic_lane lane)
{
	struct nic_delay_line *line = &nic->delay[lane];
	struct nic_delayed_packet *packet;
	unsigned int flags = 0;

	while ((packet = TAILQ_FIRST(&line->waiting)) && packet->due <= nic_now(nic)) {
		line->stalled = !nic_deliver(nic, &packet->route, packet->bytes, packet->length);
		if (line->stalled)
			return flags | NIC_RUN_BLOCKED;
		TAILQ_REMOVE(&line->waiting, packet, link);
		TAILQ_INSERT_HEAD(&line->free, packet, link);
		line->count--;
		flags = NIC_RUN_WORKED;
	}
	return flags;
}
