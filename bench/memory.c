// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Measures the memory that a provider takes for a QP and for a CQ. */
#include "bench/memory.h"

#include <err.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/command.h"
#include "bench/rig.h"
#include "tests/idle/idle.h"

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

void measure_qp_heap(struct ibv_pd *pd, const char *row)
{
	struct rig *rig = rig_create(pd, row);
	size_t cq_ring_bytes = idle_cq_ring_bytes;
	long bytes = -footprint_bytes();
	struct ibv_qp *qps[QPS];

	stand_in_bytes = 0;
	idle_command_hook = set_command_aside;
	for (int i = 0; i < QPS; i++) {
		qps[i] = rig_create_qp(rig);
		idle_connect(qps[i], IBV_MTU_1024, FIRST_PSN);
		bytes -= (long)idle_qp_of(qps[i])->pinned_bytes;
	}
	idle_command_hook = NULL;
	bytes += footprint_bytes() - stand_in_bytes - (long)(idle_cq_ring_bytes - cq_ring_bytes);

	for (int i = 0; i < QPS; i++)
		if (ibv_destroy_qp(qps[i]))
			errx(1, "cannot destroy a QP");
	rig_destroy(rig);
	print_figure("heap_bytes", row, (double)bytes / QPS);
}

void measure_cq_rings(struct ibv_pd *pd, const char *row)
{
	size_t before = idle_cq_ring_bytes;

	rig_destroy(rig_create(pd, row));
	print_figure("cq_bytes", row, (double)(idle_cq_ring_bytes - before));
}
