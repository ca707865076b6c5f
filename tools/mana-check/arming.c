// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Checks how the adapter treats the PSN doorbell, on which every RC send's completion depends.
 *
 * The provider flushes that doorbell and the SQ's with one fence, and no verb decides which of them
 * arrives first. So some of these checks ring it themselves, and watch the CQ's ring without
 * polling.
 */
#include <dlfcn.h>
#include <endian.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/mana-check/traffic.h"

enum {
	PSN_DOORBELL = 0x408,
	PSN_MASK = 0xffffff,
	CQE_WORDS = 16,
	OWNER_SHIFT = 29,
	OWNERS = 8,
};

/* End a's send CQ, and what cqes_written() gave at the start of the check. */
struct watch {
	struct manadv_cq ring;
	unsigned int start;
};

/* Each CQE raises its slot's owner by one. So this counts them, modulo OWNERS. */
static unsigned int cqes_written(const struct manadv_cq *ring)
{
	const uint32_t *words = ring->buf;
	unsigned int sum = 0;

	for (size_t slot = 1; slot <= ring->count; slot++)
		sum += le32toh(__atomic_load_n(&words[slot * CQE_WORDS - 1], __ATOMIC_ACQUIRE)) >>
		       OWNER_SHIFT;
	return sum;
}

static unsigned int new_cqes(const struct watch *watch)
{
	return (cqes_written(&watch->ring) - watch->start) % OWNERS;
}

/* Leaves a pair with nothing outstanding and its first arm used up. */
static struct watch open_and_watch(struct loop *loop)
{
	void *provider = MAKE(dlopen, loop->target.device->provider, RTLD_NOW | RTLD_NOLOAD);
	__typeof__(manadv_init_obj) *init_obj = MAKE(dlsym, provider, "manadv_init_obj");
	struct watch watch = { 0 };

	OPEN(loop, 0);
	transfer(loop, IBV_WR_RDMA_WRITE, 0, 1);
	check_status("manadv_init_obj",
		     init_obj(&(struct manadv_obj){ .cq = { loop->a.send_cq, &watch.ring } },
			      MANADV_OBJ_CQ));
	dlclose(provider);
	watch.start = cqes_written(&watch.ring);
	return watch;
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
	struct watch watch = open_and_watch(loop);

	arm_ahead(loop, PACKETS);
	/* The provider arms nothing for this, so a CQE can only be the answer to our arm. */
	write_unsignalled(loop, 1, PACKETS * loop_mtu_bytes(loop));
	while (!new_cqes(&watch))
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

static void check_far_psn_arm(struct loop *loop)
{
	struct watch watch = open_and_watch(loop);

	arm_ahead(loop, PSN_MASK / 2);
	if (new_cqes(&watch))
		fail("a PSN far ahead was taken for an old one");
	transfer(loop, IBV_WR_RDMA_WRITE, 0, 1);
}

static void check_one_ack_cqe(struct loop *loop)
{
	enum {
		WRITES = OWNERS / 2,
		UNKNOWN_CQES = 1 /* Of the types that nobody explains, and the provider skips. */
	};
	struct watch watch = open_and_watch(loop);

	for (size_t i = 1; i <= WRITES; i++) {
		post(&loop->a, IBV_WR_RDMA_WRITE, i, 1);
		await_byte(&loop->b, i);
	}
	pause_briefly();
	if (new_cqes(&watch) > 1 + UNKNOWN_CQES)
		fail("one arm gave %u CQEs", new_cqes(&watch));
	for (size_t i = 1; i <= WRITES; i++)
		expect_wc(loop->a.send_cq, i, IBV_WC_SUCCESS);
}

/* The SEND finds no receive, so its arm stays pending until the move to ERR replaces it. */
static void check_second_psn_arm(struct loop *loop)
{
	struct ibv_wc wc;

	OPEN(loop, 0);
	loop->spoilt = true;
	post(&loop->a, IBV_WR_RDMA_WRITE, 0, 1);
	await_byte(&loop->b, 0);
	pause_briefly();
	write_unsignalled(loop, 1, 1);
	post(&loop->a, IBV_WR_SEND, 2, 1);
	expect_wc(loop->a.send_cq, 0, IBV_WC_SUCCESS);
	pause_briefly();
	move(&loop->a, IBV_QPS_ERR);
	wc = next_wc(loop->a.send_cq);
	if (wc.wr_id == 1)
		fail("an acknowledged WRITE was flushed");
	check_wc(&wc, 2, IBV_WC_WR_FLUSH_ERR);
}

#define SENDS_HANG "Sends can hang, and there is no way round it. " REPORT_IT

const struct check arming_checks[] = {
	{ "early-psn-arm", check_early_psn_arm, OURS_ONLY,
	  "a PSN can be armed before its WQE is rung", SENDS_HANG },
	{ "late-psn-arm", check_late_psn_arm, 0, "arming an acknowledged PSN gives a CQE",
	  SENDS_HANG },
	{ "far-psn-arm", check_far_psn_arm, OURS_ONLY | ONE_FORMAT,
	  "a PSN can be armed almost 2^23 packets ahead",
	  "Keep less than 1 GiB of sends outstanding on a QP. " REPORT_IT },
	{ "one-ack-cqe", check_one_ack_cqe, OURS_ONLY, "an arm gives one CQE, and sends give none",
	  "Give each CQ an entry for every request, signalled or not. " REPORT_IT },
	{ "second-psn-arm", check_second_psn_arm, OURS_ONLY | ONE_FORMAT,
	  "an arm replaces a pending one, ahead of a move to ERR",
	  "A send that is flushed may have been delivered. " REPORT_IT },
	{ 0 },
};
