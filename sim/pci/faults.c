// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The faults that need a PCI function: late replies, and removal of the RDMA device. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "sim/pci/adapter.h"

#define MAX_SPEC_BYTES 512
#define SERVICE_REMOVE (1U << 28)
#define SERVICE_ADD (2U << 28)

static uint64_t wqes_taken(const struct adapter *adapter)
{
	const uint64_t *count = nic_stats(&adapter->nic)->count;

	return count[NIC_STAT_LEGACY_WQES] + count[NIC_STAT_EXTENDED_WQES];
}

/* COMMAND@TIME, whose parts are spelt as in refuse= and delay=. */
static bool parse_slow(struct function_faults *faults, const char *value, char *error,
		       size_t error_size)
{
	const char *at = strchr(value, '@');
	struct nic_faults parsed = { 0 };
	char spec[MAX_SPEC_BYTES + 16];

	if (at) {
		snprintf(spec, sizeof(spec), "refuse=%.*s,delay=%s", (int)(at - value), value,
			 at + 1);
		if (nic_faults_parse(&parsed, spec, error, error_size) && !parsed.refuse_nth &&
		    parsed.delay_min_ns == parsed.delay_max_ns) {
			faults->slow_command = parsed.refuse_command;
			faults->slow_ns = parsed.delay_max_ns;
			return true;
		}
	}
	snprintf(error, error_size, "'slow=%s' needs COMMAND@TIME, such as modify-qp@200ms", value);
	return false;
}

static bool parse(struct function_faults *ours, struct nic_faults *models, const char *spec,
		  char *error, size_t error_size)
{
	char copy[MAX_SPEC_BYTES], *rest = copy, *item;

	if (snprintf(copy, sizeof(copy), "%s", spec) >= (int)sizeof(copy)) {
		snprintf(error, error_size, "a SPEC may have %zu characters", sizeof(copy) - 1);
		return false;
	}
	while ((item = strsep(&rest, ","))) {
		item += strspn(item, " ");
		if (strncasecmp(item, "slow=", 5) ?
			    !nic_faults_parse(models, item, error, error_size) :
			    !parse_slow(ours, item + 5, error, error_size))
			return false;
	}
	if (models->partition_count) {
		snprintf(error, error_size, "only mana-sim has partitions; use dead-peer");
		return false;
	}
	return true;
}

static void set_removed(struct adapter *adapter, bool removed)
{
	if (adapter->faults.removed != removed && adapter->hwc.up)
		eq_post(adapter, &adapter->hwc.eq, EQE_SERVICE,
			removed ? SERVICE_REMOVE : SERVICE_ADD);
	adapter->faults.removed = removed;
}

bool faults_set(struct adapter *adapter, const char *spec, char *error, size_t error_size)
{
	struct function_faults ours = { .removed = adapter->faults.removed };
	struct nic_faults models = { 0 };

	if (!parse(&ours, &models, spec, error, error_size))
		return false;
	/*
	 * The model's removal stops the whole adapter for good. Firmware takes away only the RDMA
	 * device, and asks the driver to let go of it, so that fault is ours to carry out.
	 */
	if (models.remove_after_ns)
		ours.remove_at_ns = now_ns() + models.remove_after_ns;
	if (models.remove_nth)
		ours.remove_at_wqe = wqes_taken(adapter) + models.remove_nth;
	ours.restore_after_ns = models.restore_after_ns;
	models.remove_after_ns = models.remove_nth = 0;

	nic_set_faults(&adapter->nic, &models);
	adapter->faults = ours;
	adapter->hwc.reply_due_ns = 0; /* A reply that the old faults held can go. */
	if (!ours.remove_at_ns && !ours.remove_at_wqe)
		set_removed(adapter, false);
	return true;
}

void faults_run(struct adapter *adapter)
{
	struct function_faults *faults = &adapter->faults;

	if ((faults->remove_at_ns && now_ns() >= faults->remove_at_ns) ||
	    (faults->remove_at_wqe && wqes_taken(adapter) >= faults->remove_at_wqe)) {
		faults->remove_at_ns = faults->remove_at_wqe = 0;
		if (faults->restore_after_ns)
			faults->restore_at_ns = now_ns() + faults->restore_after_ns;
		set_removed(adapter, true);
	}
	if (faults->restore_at_ns && now_ns() >= faults->restore_at_ns) {
		faults->restore_at_ns = 0;
		set_removed(adapter, false);
	}
}
