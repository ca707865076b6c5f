// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Measures what differs from one machine to the next, and what libmana copes with either way. */
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "kernel-headers/mana_abi.h"
#include "libibverbs/cmd.h"
#include "tools/mana-check/traffic.h"

#define MIB (1UL << 20)
#define USUAL_MEMLOCK_BYTES (8 * MIB)
#define AMPLE_MEMLOCK_BYTES (128 * MIB)
#define CQE_BYTES 64
#define SMALLEST_RING 64
#define LARGEST_RING_TRIED (1 << 18)

/* The kernel exempts a process with CAP_IPC_LOCK, so only trying shows whether a limit holds. */
static bool can_lock(struct loop *loop, size_t bytes)
{
	void *memory = MAKE(calloc, 1, bytes);
	struct ibv_mr *mr = try_to_register(loop, memory, bytes);

	if (mr)
		TRY(ibv_dereg_mr, mr);
	else if (errno != ENOMEM && errno != EPERM)
		check_object("ibv_reg_mr", mr);
	free(memory);
	return mr;
}

static rlim_t memlock_bytes(void)
{
	struct rlimit limit;

	TRY(getrlimit, RLIMIT_MEMLOCK, &limit);
	return limit.rlim_cur;
}

static void check_memlock(struct loop *loop)
{
	size_t bytes = memlock_bytes();

	if (bytes == RLIM_INFINITY)
		pass("lockable memory is unlimited");
	if (bytes >= AMPLE_MEMLOCK_BYTES)
		pass("%zu MiB can be locked", bytes / MIB);
	if (can_lock(loop, bytes + 1))
		pass("ulimit -l is %zu KiB, but does not bind this process", bytes >> 10);
	if (bytes < USUAL_MEMLOCK_BYTES)
		fail("only %zu KiB can be locked, for all of a process's rings and MRs",
		     bytes >> 10);
	pass("%zu MiB can be locked, for rings and MRs together; large buffers need a higher ulimit -l",
	     bytes / MIB);
}

/* Leaves half of the lockable memory for whatever else is pinned. */
static int largest_ring_to_try(void)
{
	int entries = LARGEST_RING_TRIED;

	while (entries > 1 && (rlim_t)entries * CQE_BYTES > memlock_bytes() / 2)
		entries /= 2;
	return entries;
}

/* Asks the kernel itself, since the provider chooses a ring's size. Returns 0 or an errno. */
static int try_ring(struct loop *loop, uint32_t entries)
{
	const struct uverbs_file kernel = { loop->context->cmd_fd, MANA_DRIVER_ID };
	size_t bytes = roundup((size_t)entries * CQE_BYTES, getpagesize());
	void *ring = MAKE(aligned_alloc, getpagesize(), bytes);
	struct ib_uverbs_create_cq req = { .cqe = entries, .comp_channel = -1 };
	struct ib_uverbs_create_cq_resp resp = { 0 };
	struct mana_abi_cq_req driver_req = { .ring = (uintptr_t)memset(ring, 0, bytes),
					      .flags = MANA_IB_CREATE_RNIC_CQ };
	struct mana_abi_cq_resp driver_resp = { 0 };
	int error =
		uverbs_cmd(&kernel, IB_USER_VERBS_CMD_CREATE_CQ, .request = UVERBS_SPAN(req),
			   .response = UVERBS_SPAN(resp), .driver_request = UVERBS_SPAN(driver_req),
			   .driver_response = UVERBS_SPAN(driver_resp));
	struct ib_uverbs_destroy_cq destroy = { .cq_handle = resp.cq_handle };
	struct ib_uverbs_destroy_cq_resp destroyed = { 0 };

	if (!error)
		check_status("destroy CQ", uverbs_cmd(&kernel, IB_USER_VERBS_CMD_DESTROY_CQ,
						      .request = UVERBS_SPAN(destroy),
						      .response = UVERBS_SPAN(destroyed)));
	free(ring);
	return error;
}

static void check_largest_ring(struct loop *loop)
{
	int entries = SMALLEST_RING, error = 0;

	check_status("create CQ", try_ring(loop, entries));
	while (entries < largest_ring_to_try() && !(error = try_ring(loop, 2 * entries)))
		entries *= 2;
	if (error && error != ENOMEM)
		pass("a CQ's ring can have %d entries and no more; a larger CQ gets several",
		     entries);
	pass("a CQ's ring can have %d entries, the most that was tried", entries);
}

static void check_self_connect(struct loop *loop)
{
	static const char cure[] = "libmana wakes sleepers with two";
	struct end *a = &loop->a;
	struct request request;
	struct ibv_wc wc;
	int error;

	loop_open_half(loop);
	a->remote = loop_describe(loop, a);
	error = try_to_connect(loop, a);
	if (error)
		skip("a QP cannot connect to itself (%s); %s", strerror(error), cure);
	/* The WRITE moves this to byte 1, where it looks as if a peer had sent it. */
	a->buffer[0] = pattern(a->peer, 1);
	prepare(&request, a, IBV_WR_RDMA_WRITE, 0, 1);
	request.wr.wr.rdma.remote_addr++;
	submit(a, &request);
	wc = next_wc(a->send_cq);
	if (wc.status != IBV_WC_SUCCESS)
		skip("a QP cannot reach itself (%s); %s", ibv_wc_status_str(wc.status), cure);
	await_byte(a, 1);
}

const struct check memory_checks[] = {
	{ "memlock", check_memlock, ONE_FORMAT, "how much memory can be locked", RAISE_MEMLOCK },
	{ 0 },
};

const struct check probes[] = {
	{ "self-connect", check_self_connect, OURS_ONLY | ONE_FORMAT,
	  "a QP can be connected to itself", REPORT_IT },
	{ "largest-ring", check_largest_ring, OURS_ONLY | ONE_FORMAT,
	  "how many entries a CQ's ring can have", REPORT_IT },
	{ 0 },
};
