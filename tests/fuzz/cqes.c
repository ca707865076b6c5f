// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A libFuzzer target for the provider's CQE handling, which runs under mana-sim. An input mixes
 * verbs calls with CQEs of any content. Whatever those say, each WR must complete at most once and
 * in order, and a move to ERR must bring back all that are left.
 */
#include "tests/support/forge.h"
#include "tests/support/support.h"

#define PSN 0xfffff0
#define DEPTH 8
#define MAX_STEPS 100 /* Fewer than a CQ has entries. */
#define ID_QUEUE_SHIFT 16

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const uint8_t *input;
static size_t input_left;

struct queue {
	uint32_t posted;
	uint32_t finished;
	bool failed;
	bool signalled[MAX_STEPS];
};

static struct subject {
	struct end *end;
	uint32_t send_queue;
} subjects[4];
/* Two for each subject, the send queue first. The last subject's receive queue is an SRQ. */
static struct queue queues[2 * COUNT_OF(subjects)];
static struct queue *const shared_queue = &queues[COUNT_OF(queues) - 1];
static struct forged_cq *cqs[2];

/* Zeroes once the input has run out. */
static uint32_t take(size_t bytes)
{
	uint32_t value = 0;

	for (; bytes && input_left; bytes--, input_left--)
		value = value << 8 | *input++;
	return value;
}

static void account(const struct ibv_wc *wc)
{
	struct queue *queue = &queues[wc->wr_id >> ID_QUEUE_SHIFT];
	uint16_t number = wc->wr_id;

	require(queue < queues + COUNT_OF(queues));
	if (queue == shared_queue) {
		require(number == (uint16_t)queue->finished++);
		return;
	}
	require(number >= queue->finished && number < queue->posted);
	for (; queue->finished < number; queue->finished++)
		require(!queue->signalled[queue->finished] && !queue->failed);
	queue->finished++;
	if (wc->status == IBV_WC_SUCCESS)
		require(queue->signalled[number] && !queue->failed);
	else
		queue->failed = true;
}

static int poll_some(struct ibv_cq *cq, uint32_t choice)
{
	struct ibv_wc wc[4];
	int room = 1 + choice % COUNT_OF(wc);
	int count = choice & 4 ? ibv_poll_cq(cq, room, wc) :
				 poll_extended((struct ibv_cq_ex *)cq, room, wc);

	require(count >= 0 && count <= room);
	for (int i = 0; i < count; i++)
		account(&wc[i]);
	return count;
}

static void post_one(struct subject *subject, bool receive)
{
	struct queue *queue = &queues[2 * (subject - subjects) + receive];
	uint64_t id = (queue - queues) << ID_QUEUE_SHIFT | (uint16_t)queue->posted;
	uint32_t choice = take(1), flags = choice >> 4 & (IBV_SEND_FENCE | IBV_SEND_SIGNALED);
	uint32_t bytes = take(1) * 16;

	if (receive ? try_post_recv(subject->end, id, 0, bytes) :
		      try_post(subject->end, choice % 16, id, 0, bytes, flags))
		return;
	if (queue != shared_queue)
		queue->signalled[queue->posted] = receive || (flags & IBV_SEND_SIGNALED);
	queue->posted++;
}

/* Most words are near enough to a PSN, an FSN, a position or a length to matter. */
static uint32_t take_word(void)
{
	uint32_t choice = take(1), small = choice / 4;
	const uint32_t likely[] = { small, small * 32, (PSN - 2 + small) & 0xffffff };

	return choice % 4 < COUNT_OF(likely) ? likely[choice % 4] : take(4);
}

static void forge_one(const struct subject *subject)
{
	uint32_t choice = take(1);
	struct cqe cqe = { .word = { take(1) } };

	cqe.word[0] |= take(2) << 8;
	for (size_t i = 1; i < COUNT_OF(cqe.word); i++)
		cqe.word[i] = take_word();
	cqe.queue = (choice & 4 ? subject->send_queue : subject->end->qp->qp_num) + choice % 4;
	if (choice >= 0xf0)
		cqe.queue = take(4) & CQE_QUEUE_MASK;
	forge(choice & 16 ? cqs[1]->added : cqs[choice >> 3 & 1], cqe);
}

static void restart(struct subject *subject)
{
	struct queue *pair = &queues[2 * (subject - subjects)];

	move(subject->end, IBV_QPS_RESET);
	bring_up(subject->end, IBV_QPS_RTS);
	for (struct queue *queue = pair; queue < pair + 2 && queue != shared_queue; queue++)
		*queue = (struct queue){};
}

static void step(void)
{
	uint32_t choice = take(1), action = choice >> 2 & 31;
	struct subject *subject = &subjects[choice % COUNT_OF(subjects)];
	struct ibv_cq *cq = cqs[choice >> 7]->cq;

	if (action < 11)
		post_one(subject, action < 4);
	else if (action < 22)
		forge_one(subject);
	else if (action < 28)
		poll_some(cq, take(1));
	else if (action == 28)
		assert_ok(ibv_req_notify_cq(cq, 0));
	else if (action == 29)
		state_of(subject->end);
	else if (action == 30)
		move(subject->end, IBV_QPS_ERR);
	else
		restart(subject);
}

static void take_async_events(void)
{
	struct ibv_async_event event;

	while (readable(dut.context->async_fd) && !ibv_get_async_event(dut.context, &event))
		ibv_ack_async_event(&event);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input = data;
	input_left = size;
	for (int i = 0; i < MAX_STEPS && input_left; i++)
		step();

	FOR_EACH(subject, subjects)
		move(subject->end, IBV_QPS_ERR);
	while (poll_some(cqs[0]->cq, 7) + poll_some(cqs[1]->cq, 7))
		;
	FOR_EACH(queue, queues)
		require(queue == shared_queue || queue->finished == queue->posted);
	FOR_EACH(subject, subjects)
		restart(subject);
	take_async_events();
	return 0;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	/* The SRQ's ring too must hold a CQE for every step. */
	setenv("MANA_CQ_SPARE", "100", 1);
	device_setup(NULL);
	set_pace(MANA_SIM_MANUAL_STEP);
	mute_adapter();
	FOR_EACH(cq, cqs)
		*cq = make_forged_cq(MAX_STEPS, 0);
	for (size_t i = 0; i < COUNT_OF(subjects); i++) {
		struct end_attr attr = { .type = i == 2 ? IBV_QPT_UC : IBV_QPT_RC,
					 .send_wr = DEPTH,
					 .recv_wr = DEPTH,
					 .send_cq = cqs[0]->cq,
					 .recv_cq = cqs[i % 2]->cq,
					 .srq = i == 3 ? make_srq(DEPTH, 1) : NULL,
					 .psn = PSN };

		/* This makes the QP a legacy one. */
		set_faults(i == 1 ? "refuse=create-qp@1" : "none");
		subjects[i].end = make_end(&attr);
		bring_up(subjects[i].end, IBV_QPS_RTS);
		post(subjects[i].end, IBV_WR_SEND, 0, 0, 0);
		subjects[i].send_queue = last_send_queue();
		restart(&subjects[i]);
	}
	return 0;
}
