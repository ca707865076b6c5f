// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What is measured on the whole model, because it depends on how an adapter answers. */
#include "bench/adapter_model.h"
#include "bench/command.h"
#include "bench/connections.h"
#include "bench/growth.h"
#include "bench/marker.h"
#include "bench/round.h"

/* The profile is for counting fences. */
static void count_traffic(struct ibv_pd *pd, const char *name)
{
	struct rig *rig = rig_create(pd, name);
	unsigned int rounds = PEER_WRS / rig->row.round_wrs - 1, wrs = rounds * rig->row.round_wrs;
	struct traffic before, after;

	run_rounds(rig, 1);
	before = adapter_traffic();
	profile_begin();
	run_rounds(rig, rounds);
	profile_end(name, wrs);
	after = adapter_traffic();
	print_figure("doorbells", name, (double)(after.doorbells - before.doorbells) / wrs);
	print_figure("cqes", name, (double)(after.cqes - before.cqes) / wrs);
	adapter_disconnect(rig);
	rig_destroy(rig);
}

const struct measure measures[] = {
	{ "traffic", count_traffic },
	{ "growth", profile_growth },
	{ "commands", count_commands },
	{ "srq_mib", measure_srq_buffers },
	{},
};
