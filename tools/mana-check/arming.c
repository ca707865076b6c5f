// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Checks how the adapter treats the PSN doorbell, on which every RC send's completion depends.
 *
 * The provider flushes that doorbell and the SQ's with one fence, and no verb decides which of them
 * arrives first. So some of these checks ring it themselves, and watch the CQ's ring without
 * polling.
 */
#include <endian.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/mana-check/traffic.h"

enum {
	PSN_DOORBELL = 0x408,
	PSN_MASK = 0xffffff,
	CQE_WORDS = 16,
};

/* The last word of each entry of a send CQ. It holds the owner bits, so every new CQE changes it.
 */
struct snapshot {
	struct manadv_cq ring;
	uint32_t words[1024];
};

static uint32_t last_word(const struct manadv_cq *ring, uint32_t slot)
{
	return __atomic_load_n((uint32_t *)ring->buf + (slot + 1) * CQE_WORDS - 1,
			       __ATOMIC_ACQUIRE);
}

/* Leaves a pair with nothing outstanding and its first arm used up. */
static void open_and_watch(struct loop *loop, struct snapshot *snapshot)
{
	OPEN(loop, 0);
	transfer(loop, IBV_WR_RDMA_WRITE, 0, 1);
	snapshot->ring = device_ring_of(loop->target.device, loop->a.send_cq);
	if (snapshot->ring.count > ARRAY_SIZE(snapshot->words))
		fail("a small CQ has a ring of %u entries", snapshot->ring.count);
	for (uint32_t slot = 0; slot < snapshot->ring.count; slot++)
		snapshot->words[slot] = last_word(&snapshot->ring, slot);
}

static unsigned int cqes_since(const struct snapshot *snapshot)
{
	unsigned int count = 0;

	for (uint32_t slot = 0; slot < snapshot->ring.count; slot++)
		count += snapshot->words[slot] != last_word(&snapshot->ring, slot);
	return count;
}

/* Arms the last of the next @packets PSNs of end a, through a mapping of its doorbell page. */
static void arm_ahead(struct loop *loop, uint32_t packets)
{
	uint64_t psn = (loop->a.next_psn + packets - 1) & PSN_MASK;
	uint32_t requester_rq = loop->a.qp->qp_num + 1;
	char *page = mmap(NULL, getpagesize(), PROT_WRITE, MAP_SHARED, loop->context->cmd_fd, 0);

	check_object("mmap", page == MAP_FAILED ? NULL : page);
	*(volatile uint64_t *)(page + PSN_DOORBELL) = htole64(psn << 32 | 1 << 24 | requester_rq);
	/* The page is write-combining. The doorbell must leave before the pause, not after it. */
	atomic_thread_fence(memory_order_seq_cst);
	munmap(page, getpagesize());
	pause_briefly();
}

static void write_unsignalled(struct loop *loop, size_t offset, size_t length)
{
	struct request request;

	prepare(&request, &loop->a, IBV_WR_RDMA_WRITE, offset, length);
	request.wr.send_flags = 0;
	submit(&loop->a, &request);
	await_byte(&loop->b, offset + length - 1);
}

static void check_early_psn_arm(struct loop *loop)
{
	enum {
		PACKETS = 4
	};
	struct snapshot snapshot;

	open_and_watch(loop, &snapshot);
	arm_ahead(loop, PACKETS);
	/* The provider arms nothing for this, so a CQE can only be the answer to our arm. */
	write_unsignalled(loop, 1, PACKETS * loop_mtu_bytes(loop));
	while (!cqes_since(&snapshot))
		keep_waiting("no CQE came");
	transfer(loop, IBV_WR_RDMA_WRITE, 0, 1);
}

static void check_late_psn_arm(struct loop *loop)
{
	OPEN(loop, 0);
	/* The second WRITE's PSN is armed only when the first is polled, long after its ACK. */
	for (size_t i = 0; i < 2; i++) {
		post(&loop->a, IBV_WR_RDMA_WRITE, i, 1);
		await_byte(&loop->b, i);
		pause_briefly();
	}
	expect_wc(loop->a.send_cq, 0, IBV_WC_SUCCESS);
	expect_wc(loop->a.send_cq, 1, IBV_WC_SUCCESS);
}

static void check_one_ack_cqe(struct loop *loop)
{
	enum {
		WRITES = 8,
		UNKNOWN_CQES = 1 /* A CQ has room for that many of a type that nobody explains. */
	};
	struct snapshot snapshot;

	open_and_watch(loop, &snapshot);
	for (size_t i = 1; i <= WRITES; i++) {
		post(&loop->a, IBV_WR_RDMA_WRITE, i, 1);
		await_byte(&loop->b, i);
	}
	pause_briefly();
	if (cqes_since(&snapshot) > 1 + UNKNOWN_CQES)
		fail("one arm gave %u CQEs", cqes_since(&snapshot));
	for (size_t i = 1; i <= WRITES; i++)
		expect_wc(loop->a.send_cq, i, IBV_WC_SUCCESS);
}

#define SENDS_HANG "Sends can hang, and there is no way round it. " REPORT_IT

const struct check arming_checks[] = {
	{ "early-psn-arm", check_early_psn_arm, OURS_ONLY,
	  "a PSN can be armed before its WQE is rung", SENDS_HANG },
	{ "late-psn-arm", check_late_psn_arm, 0, "arming an acknowledged PSN gives a CQE",
	  SENDS_HANG },
	{ "one-ack-cqe", check_one_ack_cqe, OURS_ONLY, "an arm gives one CQE, and sends give none",
	  "Give each CQ an entry for every request, signalled or not. " REPORT_IT },
	{ 0 },
};
