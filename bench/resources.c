// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Measures the memory and the firmware commands that a provider takes for a QP. */
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/measure.h"
#include "sim/host/control.h"

/* Enough to spread the cost of a table that grows in steps. */
#define QPS 256

/* The kernel's stand-in lives in this process, so what grows during its commands is set aside. */
static long stand_in_bytes;

/* Private writable memory, whether from malloc or from mmap, less what malloc holds free. */
static long footprint_bytes(void)
{
	int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
	char text[4096] = "";
	const char *field;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0 || !(field = strstr(text, "VmData:")))
		err(1, "cannot read VmData in /proc/self/status");
	close(fd);
	return strtol(field + strlen("VmData:"), NULL, 10) * 1024 - (long)mallinfo2().fordblks;
}

static void set_command_aside(bool before)
{
	stand_in_bytes += before ? -footprint_bytes() : footprint_bytes();
}

void measure_heap(struct ibv_pd *pd, const char *row)
{
	struct rig *rig = rig_create(pd, row);
	size_t cq_ring_bytes = idle_cq_ring_bytes;
	long bytes = -footprint_bytes();
	struct ibv_qp *qps[QPS];

	stand_in_bytes = 0;
	idle_command_hook = set_command_aside;
	for (int i = 0; i < QPS; i++) {
		qps[i] = rig_create_qp(rig);
		idle_connect(qps[i], IBV_MTU_1024, 0);
		bytes -= (long)idle_qp_of(qps[i])->pinned_bytes;
	}
	idle_command_hook = NULL;
	bytes += footprint_bytes() - stand_in_bytes - (long)(idle_cq_ring_bytes - cq_ring_bytes);

	for (int i = 0; i < QPS; i++)
		must(ibv_destroy_qp(qps[i]));
	rig_destroy(rig);
	print_figure("heap_bytes", row, (double)bytes / QPS);
}

/* The commands of the rig's MR are the benchmark's own, so those of such an MR are taken off. */
void count_commands(struct ibv_pd *pd, const char *row)
{
	uint64_t start = mana_sim_counter("firmware_commands"), of_mr;

	must(ibv_dereg_mr(need(ibv_reg_mr(pd, &start, sizeof(start), 0), "an MR")));
	of_mr = mana_sim_counter("firmware_commands") - start;
	start += of_mr;
	rig_destroy(rig_create(pd, row));
	print_figure("commands", row,
		     (double)(mana_sim_counter("firmware_commands") - start - of_mr));
}
