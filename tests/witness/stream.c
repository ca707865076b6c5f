// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Drives a provider with seeded random work on the idle adapter, and prints all that an adapter
 * would see of it: WQEs, doorbells and rollback words. Two providers must print the same.
 *
 * It leaves out what docs/witnesses.md lists as deliberate differences: every arm but the first,
 * the count in a READ's doorbell, and the time for which a fenced WR waits.
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/idle/idle.h"

#define STEPS 150
#define MAX_DEPTH 64
#define MAX_LIST 8
#define MAX_SEND_SGE 29
#define MAX_RECV_SGE 15
/* rdma-core gives the scatter lists of READs one page, whatever the QP's depth. */
#define MAX_READS (4096 / 256)

struct sent {
	uint32_t last_psn;
	uint32_t position_bytes;
	bool signalled;
	bool read;
};

struct stream {
	unsigned short random[3];
	struct ibv_qp_init_attr asked;
	struct ibv_qp *qp;
	struct idle_qp *adapter;
	/* The rest starts again at each connection. */
	struct connection {
		uint32_t mtu_bytes, next_psn;
		uint32_t sq_bytes, rq_bytes, read_rq_bytes;
		unsigned int posted, retired, reads, receives;
		struct sent sent[MAX_DEPTH];
	} now;
};

static uint32_t any(struct stream *s)
{
	return jrand48(s->random);
}

static uint64_t any_address(struct stream *s)
{
	uint64_t high = any(s);

	return high << 32 | any(s);
}

static uint32_t below(struct stream *s, uint32_t limit)
{
	return any(s) % limit;
}

static uint32_t smaller(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

/* Favours the lengths at which the count of packets changes. The adapter never reads the data. */
static uint32_t fill_sges(struct stream *s, struct ibv_sge *sge, int count)
{
	uint32_t total = 0;

	for (int i = 0; i < count; i++) {
		sge[i].addr = any_address(s);
		sge[i].lkey = any(s);
		if (below(s, 3))
			sge[i].length = 1 + below(s, 1U << below(s, 20));
		else
			sge[i].length = s->now.mtu_bytes - 1 + below(s, 3);
		total += sge[i].length;
	}
	return total;
}

/* Prints the WQE at @position_bytes, by the size in its own header, and returns the next one's. */
static uint32_t print_wqe(const char *name, const struct idle_ring *ring, uint32_t position_bytes)
{
	const uint8_t *header = idle_ring_at(ring, position_bytes);
	unsigned int oob_code = header[5] & 7;
	uint32_t bytes = (oob_code == 2 ? 16 : oob_code == 6 ? 32 : 48) + 16 * header[4];

	printf("%s WQE at %x:", name, position_bytes);
	for (uint32_t i = 0; i < bytes; i++)
		printf(i % 4 ? "%02x" : " %02x", *idle_ring_at(ring, position_bytes + i));
	putchar('\n');
	return position_bytes + ((bytes + 31) & ~31U);
}

/* Ids are the kernel's choice, so a queue goes by its name. */
static void print_doorbell(const struct idle_qp *qp, enum idle_doorbell which)
{
	uint64_t value = idle_doorbell(which);
	uint32_t id = value & IDLE_ID_MASK;
	const char *queue = "an unknown queue";

	if (!value)
		return;
	if (which == IDLE_DB_SEND && id == qp->sq.id)
		queue = "SQ";
	else if (which != IDLE_DB_SEND && id == qp->rq.id)
		queue = "RQ";
	else if (which != IDLE_DB_SEND && id == qp->read_rq.id)
		queue = "READ RQ";
	if (which == IDLE_DB_RECV && id == qp->read_rq.id)
		value &= ~(uint64_t)UINT32_MAX;
	printf("doorbell %03x: %010lx %s\n", which, value >> 24, queue);
	idle_doorbell_page[which / sizeof(value)] = 0;
}

static void print_state(const struct stream *s)
{
	const uint32_t *words = s->adapter->rollback;

	print_doorbell(s->adapter, IDLE_DB_SEND);
	print_doorbell(s->adapter, IDLE_DB_RECV);
	if (words)
		printf("rollback: %x %x %x %x\n", words[0], words[1], words[2], words[3]);
}

static void invent_send(struct stream *s, struct ibv_send_wr *wr, struct ibv_sge *sge)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_SEND_WITH_IMM,
						      IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
						      IBV_WR_RDMA_READ };
	struct connection *now = &s->now;
	struct sent *sent = &now->sent[now->posted % MAX_DEPTH];
	bool rc = s->qp->qp_type == IBV_QPT_RC;
	uint32_t bytes, max_sge = s->asked.cap.max_send_sge;

	*wr = (struct ibv_send_wr){ .wr_id = now->posted++, .sg_list = sge };
	wr->opcode = opcodes[below(s, rc && now->reads < MAX_READS ? 5 : 4)];
	sent->read = wr->opcode == IBV_WR_RDMA_READ;
	wr->num_sge = below(s, 1 + (sent->read ? smaller(max_sge, MAX_RECV_SGE) : max_sge));
	wr->send_flags = any(s) & (IBV_SEND_SIGNALED | IBV_SEND_SOLICITED);
	if (rc && !below(s, 4))
		wr->send_flags |= IBV_SEND_FENCE;
	/* A full UC queue with nothing signalled could never empty. */
	if (now->posted - now->retired == s->asked.cap.max_send_wr)
		wr->send_flags |= IBV_SEND_SIGNALED;
	wr->imm_data = any(s);
	wr->wr.rdma.remote_addr = any_address(s);
	wr->wr.rdma.rkey = any(s);

	bytes = fill_sges(s, sge, wr->num_sge);
	now->next_psn += bytes ? (bytes + now->mtu_bytes - 1) / now->mtu_bytes : 1;
	now->reads += sent->read;
	sent->last_psn = now->next_psn - 1;
	sent->signalled = s->asked.sq_sig_all || wr->send_flags & IBV_SEND_SIGNALED;
}

static void expect_completions(struct stream *s, int count)
{
	struct ibv_wc wc[MAX_DEPTH + 1];

	if (ibv_poll_cq(s->qp->send_cq, MAX_DEPTH + 1, wc) != count)
		errx(1, "there are not %d completions", count);
	for (int i = 0; i < count; i++)
		printf("completion of %lx: status %d, opcode %d\n", wc[i].wr_id, wc[i].status,
		       wc[i].opcode);
}

/* Acknowledges all but the newest WR, so that it has no READ left to wait for. */
static void release_fenced_wr(struct stream *s)
{
	struct connection *now = &s->now;
	int completions = 0;

	for (; now->retired != now->posted - 1; now->retired++) {
		now->reads -= now->sent[now->retired % MAX_DEPTH].read;
		completions += now->sent[now->retired % MAX_DEPTH].signalled;
	}
	idle_acknowledge(s->adapter, now->sent[(now->retired - 1) % MAX_DEPTH].last_psn,
			 now->retired);
	expect_completions(s, completions);
}

static void post_sends(struct stream *s)
{
	struct connection *now = &s->now;
	unsigned int first = now->posted, room = s->asked.cap.max_send_wr - (first - now->retired);
	unsigned int count = smaller(room, below(s, 2) ? 1 : 1 + below(s, MAX_LIST));
	struct ibv_sge sge[MAX_LIST][MAX_SEND_SGE];
	struct ibv_send_wr wr[MAX_LIST], *bad;
	bool waits = false;

	for (unsigned int i = 0; i < count; i++) {
		bool follows_read = now->reads;

		invent_send(s, &wr[i], sge[i]);
		waits = follows_read && (wr[i].send_flags & IBV_SEND_FENCE);
		if (waits)
			count = i + 1;
		wr[i].next = i + 1 < count ? &wr[i + 1] : NULL;
		printf("post opcode %d, flags %x, %d SGEs\n", wr[i].opcode, wr[i].send_flags,
		       wr[i].num_sge);
	}
	if (count && (errno = ibv_post_send(s->qp, wr, &bad)))
		err(1, "ibv_post_send");
	if (waits)
		release_fenced_wr(s);
	for (unsigned int i = first; i < now->posted; i++) {
		struct sent *sent = &now->sent[i % MAX_DEPTH];

		if (sent->read)
			now->read_rq_bytes =
				print_wqe("READ", &s->adapter->read_rq, now->read_rq_bytes);
		sent->position_bytes = now->sq_bytes;
		now->sq_bytes = print_wqe("send", &s->adapter->sq, now->sq_bytes);
	}
}

static void post_receives(struct stream *s)
{
	unsigned int count =
		smaller(s->asked.cap.max_recv_wr - s->now.receives, below(s, MAX_LIST));
	struct ibv_sge sge[MAX_LIST][MAX_RECV_SGE];
	struct ibv_recv_wr wr[MAX_LIST], *bad;

	for (unsigned int i = 0; i < count; i++) {
		wr[i] = (struct ibv_recv_wr){ any(s), i + 1 < count ? &wr[i + 1] : NULL, sge[i],
					      0 };
		wr[i].num_sge = below(s, 1 + s->asked.cap.max_recv_sge);
		fill_sges(s, sge[i], wr[i].num_sge);
	}
	if (count && (errno = ibv_post_recv(s->qp, wr, &bad)))
		err(1, "ibv_post_recv");
	for (; count; count--, s->now.receives++)
		s->now.rq_bytes = print_wqe("receive", &s->adapter->rq, s->now.rq_bytes);
}

/* An adapter waits for the armed PSN, so this goes at least as far as the oldest signalled WR. */
static void complete_sends(struct stream *s)
{
	struct connection *now = &s->now;
	bool rc = s->qp->qp_type == IBV_QPT_RC;
	unsigned int reached = now->retired, completions = 0;
	const struct sent *sent = NULL;

	while (reached < now->posted && (!completions || below(s, 8))) {
		sent = &now->sent[reached++ % MAX_DEPTH];
		now->reads -= sent->read;
		completions += sent->signalled;
		if (!rc && sent->signalled)
			idle_sent(s->adapter, sent->position_bytes);
		if (rc || sent->signalled)
			now->retired = reached;
	}
	if (rc && sent) {
		uint32_t psn = sent->last_psn;

		/* Perhaps into the middle of the next message. */
		if (reached < now->posted)
			psn += below(s, now->sent[reached % MAX_DEPTH].last_psn - psn);
		idle_acknowledge(s->adapter, psn, reached);
	}
	expect_completions(s, completions);
}

static void complete_receives(struct stream *s)
{
	unsigned int count = below(s, 1 + s->now.receives);

	for (unsigned int i = 0; i < count; i++)
		idle_receive(s->adapter, 0);
	s->now.receives -= count;
	expect_completions(s, count);
}

static void run_connection(struct stream *s)
{
	static void (*const steps[])(struct stream *) = { post_sends, post_sends, complete_sends,
							  post_receives, complete_receives };
	struct ibv_qp_attr reset = { .qp_state = IBV_QPS_RESET };
	enum ibv_mtu mtu = IBV_MTU_256 + below(s, 5);
	uint32_t psn = (below(s, 2) ? any(s) : -below(s, 1000)) & IDLE_PSN_MASK;

	s->now = (struct connection){ .mtu_bytes = 128 << mtu, .next_psn = psn };
	printf("connect with MTU %u, PSN %x\n", s->now.mtu_bytes, psn);
	idle_doorbell_page[IDLE_DB_ARM_PSN / sizeof(uint64_t)] = 0;
	idle_connect(s->qp, mtu, psn);
	print_doorbell(s->adapter, IDLE_DB_ARM_PSN);
	for (int i = 0; i < STEPS; i++) {
		print_state(s);
		steps[below(s, sizeof(steps) / sizeof(*steps))](s);
	}
	print_state(s);
	if ((errno = ibv_modify_qp(s->qp, &reset, IBV_QP_STATE)))
		err(1, "cannot reset the QP");
}

static void run_seed(struct ibv_pd *pd, unsigned int seed)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, 2 * MAX_DEPTH, NULL, NULL, 0);
	struct stream s = { .random = { seed, seed >> 16, 1 } };
	struct ibv_qp_init_attr attr = { .send_cq = cq, .recv_cq = cq };

	attr.qp_type = seed % 3 ? IBV_QPT_RC : IBV_QPT_UC;
	attr.sq_sig_all = !below(&s, 5);
	attr.cap.max_send_wr = 1 + below(&s, MAX_DEPTH);
	attr.cap.max_recv_wr = 1 + below(&s, MAX_DEPTH);
	attr.cap.max_send_sge = 1 + below(&s, below(&s, 2) ? 4 : MAX_SEND_SGE);
	attr.cap.max_recv_sge = 1 + below(&s, MAX_RECV_SGE);
	s.asked = attr;
	if (!cq || !(s.qp = ibv_create_qp(pd, &attr)))
		err(1, "seed %u: cannot make a QP", seed);
	s.adapter = idle_qp_of(s.qp);

	printf("seed %u: %s\n", seed, attr.qp_type == IBV_QPT_RC ? "RC" : "UC");
	run_connection(&s);
	run_connection(&s);
	if (ibv_destroy_qp(s.qp) || ibv_destroy_cq(cq))
		errx(1, "seed %u: cannot destroy the QP", seed);
}

int main(int argc, char **argv)
{
	struct ibv_context *context;
	struct ibv_pd *pd;

	if (argc != 4)
		errx(2, "usage: %s PROVIDER-FOLDER FIRST-SEED LAST-SEED", argv[0]);
	context = idle_open(argv[1]);
	pd = ibv_alloc_pd(context);
	if (!pd)
		err(1, "ibv_alloc_pd");
	for (long seed = atol(argv[2]); seed <= atol(argv[3]); seed++)
		run_seed(pd, seed);
	return ibv_dealloc_pd(pd) || ibv_close_device(context);
}
