// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Replays extended-wqes.txt, whose first lines give its format, and holds our WQEs and doorbells to
 * those of the kernel's encoder. The adapter hears no doorbell, and the test writes the CQEs.
 */
#include <arpa/inet.h>
#include <stdio.h>

#include "tests/support/forge.h"
#include "tests/support/support.h"

#define STREAMS 42
#define MAX_LIST_WRS 1024
#define PSN_DOORBELL 0x408
#define MAX_DOORBELLS 16
#define QUEUE_ID_MASK 0xffffff
#define BLANKS " \n"

/* In the order of a "sizes" line. */
enum queue {
	SQ,
	RESPONDER_SQ,
	MMQ,
	READ_RQ,
	RQ,
	QUEUES
};

static const char *const queue_names[QUEUES] = { "sq", "responder-sq", "mmq", "read-rq", "rq" };

static const char *const opcode_names[] = {
	[IBV_WR_RDMA_WRITE] = "WRITE",
	[IBV_WR_RDMA_WRITE_WITH_IMM] = "WRITE_IMM",
	[IBV_WR_SEND] = "SEND",
	[IBV_WR_SEND_WITH_IMM] = "SEND_IMM",
	[IBV_WR_RDMA_READ] = "READ",
	[IBV_WR_LOCAL_INV] = "LOCAL_INV",
	[IBV_WR_SEND_WITH_INV] = "SEND_INV",
};

struct ring {
	const uint8_t *base; /* Known from its first doorbell on. */
	size_t size_bytes;
	size_t wanted_bytes;
	uint32_t id;
};

static struct stream {
	struct end *end;
	struct forged_cq *send_cq;
	struct forged_cq *recv_cq;
	struct ring rings[QUEUES];

	/* The list that the next "post" posts. Receives use the SGEs of their sends. */
	struct send sends[MAX_LIST_WRS];
	struct ibv_recv_wr receives[MAX_LIST_WRS];
	size_t listed;
	bool receiving;

	struct mana_sim_doorbell doorbells[MAX_DOORBELLS];
	size_t rung;
	size_t compared;
} stream;

static unsigned int line_number;
static char *rest_of_line;

#define mismatch(format, ...) stop("%s:%u: " format, VECTORS, line_number, ##__VA_ARGS__)

static char *next_word(void)
{
	return strtok_r(NULL, BLANKS ":", &rest_of_line);
}

static const char *word(void)
{
	const char *text = next_word();

	if (!text)
		mismatch("the line ends early");
	return text;
}

static uint64_t number(void)
{
	return strtoull(word(), NULL, 16);
}

static size_t index_of(const char *name, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (names[i] && !strcmp(name, names[i]))
			return i;
	mismatch("%s is unknown", name);
}

static struct ring *named_ring(void)
{
	return &stream.rings[index_of(word(), queue_names, QUEUES)];
}

static void expect_equal(const char *what, uint64_t ours, uint64_t wanted)
{
	if (ours != wanted)
		mismatch("%s is %#lx, not %#lx", what, ours, wanted);
}

/* The low bits of an id give the queue's role. */
static struct ring *ring_of(const struct mana_sim_doorbell *doorbell)
{
	bool second = doorbell->value & 3;

	if (doorbell->offset == 0)
		return &stream.rings[second ? MMQ : SQ];
	return &stream.rings[second ? READ_RQ : RQ];
}

static bool note_doorbell(const struct mana_sim_doorbell *doorbell, void *context)
{
	struct ring *ring = ring_of(doorbell);

	/* The kernel's encoder arms only when it polls. tests/verbs/doorbells.c checks our arms. */
	if (doorbell->offset == PSN_DOORBELL && stream.listed)
		return false;
	if (stream.rung < MAX_DOORBELLS)
		stream.doorbells[stream.rung] = *doorbell;
	stream.rung++;
	if (doorbell->ring) {
		ring->base = doorbell->ring;
		ring->size_bytes = doorbell->ring_bytes;
		ring->id = doorbell->value & QUEUE_ID_MASK;
	}
	return false;
}

static void expect_no_other_doorbell(void)
{
	expect_equal("the number of doorbells before this line", stream.rung, stream.compared);
	stream.rung = stream.compared = 0;
}

static void start_stream(void)
{
	expect_no_other_doorbell();
	reopen_device();
	memset(&stream, 0, sizeof(stream));
	mana_sim_observe_doorbells(note_doorbell, NULL);
}

static void create_qp(void)
{
	struct end_attr attr = {};

	attr.send_wr = number();
	attr.recv_wr = number();
	attr.send_sge = number();
	attr.recv_sge = number();
	attr.signal_all = number();
	stream.send_cq = make_forged_cq(attr.send_wr, 0);
	stream.recv_cq = make_forged_cq(attr.recv_wr, 0);
	attr.send_cq = stream.send_cq->cq;
	attr.recv_cq = stream.recv_cq->cq;
	stream.end = make_end(&attr);
	stream.rings[RQ].id = stream.end->qp->qp_num;
	stream.rings[READ_RQ].id = stream.end->qp->qp_num + 1;
}

static void note_sizes(void)
{
	word(); /* The size of a WQE, which the doorbells' positions show too. */
	FOR_EACH(ring, stream.rings)
		ring->wanted_bytes = number();
}

static void connect_qp(void)
{
	stream.end->attr.mtu = IBV_MTU_256 + __builtin_ctz(number() / 256);
	stream.end->attr.psn = number();
	bring_up(stream.end, IBV_QPS_RTS);
}

static void add_wr(void)
{
	const char *opcode = word(), *flags = word();
	struct send *send = &stream.sends[stream.listed++];
	struct ibv_send_wr *wr = &send->wr;

	require(stream.listed <= MAX_LIST_WRS);
	stream.receiving = !strcmp(opcode, "RECV");
	*wr = (struct ibv_send_wr){
		.sg_list = send->sge,
		.opcode = stream.receiving ? 0 :
					     index_of(opcode, opcode_names, COUNT_OF(opcode_names)),
		.send_flags = (strchr(flags, 'F') ? IBV_SEND_FENCE : 0) |
			      (strchr(flags, 'S') ? IBV_SEND_SIGNALED : 0) |
			      (strchr(flags, 'E') ? IBV_SEND_SOLICITED : 0),
	};
	if (strstr(opcode, "IMM"))
		wr->imm_data = htonl(number());
	else
		wr->invalidate_rkey = number();
	wr->wr.rdma.remote_addr = number();
	wr->wr.rdma.rkey = number();
	wr->num_sge = number();
	require(wr->num_sge <= MAX_SEND_SGE);
	for (int i = 0; i < wr->num_sge; i++) {
		send->sge[i].addr = number();
		send->sge[i].length = number();
		send->sge[i].lkey = number();
	}
}

static void repeat_wr(void)
{
	size_t copies = number() - 1;

	require(stream.listed && stream.listed + copies <= MAX_LIST_WRS);
	for (; copies; copies--, stream.listed++)
		stream.sends[stream.listed].wr = stream.sends[stream.listed - 1].wr;
}

static void post_list(void)
{
	struct ibv_recv_wr *bad;

	expect_no_other_doorbell();
	for (size_t i = 0; i < stream.listed; i++) {
		struct ibv_send_wr *wr = &stream.sends[i].wr;
		bool last = i + 1 == stream.listed;

		wr->next = last ? NULL : &stream.sends[i + 1].wr;
		stream.receives[i] = (struct ibv_recv_wr){
			.next = last ? NULL : &stream.receives[i + 1],
			.sg_list = wr->sg_list,
			.num_sge = wr->num_sge,
		};
	}
	expect_equal("the post's result",
		     stream.receiving ? ibv_post_recv(stream.end->qp, stream.receives, &bad) :
					submit(stream.end, &stream.sends[0].wr),
		     0);
	stream.listed = 0;
}

/* The file leaves out the doorbells that polling rings. */
static void complete(struct forged_cq *cq, struct cqe cqe)
{
	struct ibv_wc wc;
	int count;

	expect_no_other_doorbell();
	forge(cq, cqe);
	while ((count = poll_cq(cq->cq, 1, &wc)) > 0)
		expect_equal("a completion's status", wc.status, IBV_WC_SUCCESS);
	expect_equal("the poll's result", count, 0);
	stream.rung = 0;
}

static void acknowledge(void)
{
	complete(stream.send_cq, armed_cqe(stream.end, number()));
}

static void finish_mmq_wqes(void)
{
	complete(stream.send_cq,
		 (struct cqe){ { CQE_MMQ, 0, number() }, stream.rings[MMQ].id | CQE_SEND_QUEUE });
}

static void receive(void)
{
	for (const char *position; (position = next_word());)
		complete(stream.recv_cq,
			 (struct cqe){ { CQE_RECV, 0, 0, 0, strtoul(position, NULL, 16) },
				       stream.rings[RQ].id });
}

static void compare_wqe(void)
{
	const struct ring *ring = named_ring();
	uint32_t start = number(), offset = 0;

	word(); /* Its size, which the next position or doorbell shows too. */
	if (!ring->base)
		mismatch("this queue has had no doorbell");
	for (const char *group; (group = next_word());) {
		for (; group[0] && group[1]; group += 2, offset++) {
			uint8_t ours = ring->base[(start + offset) % ring->size_bytes];
			char digits[] = { group[0], group[1], '\0' };

			if (digits[0] != '.' && ours != strtoul(digits, NULL, 16))
				mismatch("byte %u is %02x, not %s", offset, ours, digits);
		}
	}
}

static void compare_doorbell(void)
{
	uint32_t offset = number();
	const struct ring *ring = named_ring();
	uint64_t count = number(), value = number();
	const struct mana_sim_doorbell *ours;

	if (stream.compared == stream.rung || stream.compared == MAX_DOORBELLS)
		mismatch("this doorbell was not rung");
	ours = &stream.doorbells[stream.compared++];
	expect_equal("the doorbell's offset", ours->offset, offset);
	expect_equal("the doorbell", ours->value, ring->id | count << 24 | value << 32);
	if (ours->ring)
		expect_equal("the ring's size", ours->ring_bytes, ring->wanted_bytes);
}

static void replay_item(const char *name)
{
	static const struct {
		const char *name;
		void (*replay)(void);
	} items[] = {
		{ "stream", start_stream }, { "qp", create_qp },
		{ "sizes", note_sizes },    { "connect", connect_qp },
		{ "wr", add_wr },	    { "times", repeat_wr },
		{ "post", post_list },	    { "acked", acknowledge },
		{ "received", receive },    { "mmq-done", finish_mmq_wqes },
		{ "wqe", compare_wqe },	    { "bell", compare_doorbell },
	};

	FOR_EACH(item, items) {
		if (!strcmp(name, item->name)) {
			item->replay();
			return;
		}
	}
	mismatch("%s is unknown", name);
}

TEST(every_stream_matches_the_kernels_encoder, MODEL | EXTENDED_WQES)
{
	FILE *vectors = fopen(VECTORS, "r");
	unsigned int streams = 0;
	char line[4096];

	require(vectors);
	for (line_number = 1; fgets(line, sizeof(line), vectors); line_number++) {
		const char *name = strtok_r(line, BLANKS, &rest_of_line);

		if (!name || name[0] == '#')
			continue;
		streams += !strcmp(name, "stream");
		replay_item(name);
	}
	fclose(vectors);
	expect_no_other_doorbell();
	assert_int_equal(streams, STREAMS);
}
