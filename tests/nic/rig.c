// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The rig's adapters, wire and clock. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "tests/nic/rig.h"

#define must(condition) ((condition) ? (void)0 : give_up(#condition))

static void give_up(const char *what)
{
	fprintf(stderr, "rig: failed: %s\n", what);
	abort();
}

static uint64_t now(void *ctx)
{
	return ((struct side *)ctx)->rig->now;
}

static void *dma(void *ctx, uint64_t address, size_t *length, bool write)
{
	struct side *side = ctx;
	uint64_t offset = address - BUS_ADDRESS;

	(void)write;
	if (offset >= sizeof(side->memory))
		return NULL;
	*length = MIN(*length, sizeof(side->memory) - offset);
	return (uint8_t *)&side->memory + offset;
}

static struct lane *lane_to(struct side *side, const struct nic_route *route, enum nic_lane lane)
{
	return &(memcmp(route->src_ip, route->dest_ip, 16) ? side->peer : side)->inbox[lane];
}

static void *tx_reserve(void *ctx, const struct nic_route *route, enum nic_lane which,
			size_t length)
{
	struct side *side = ctx;
	struct lane *lane = lane_to(side, route, which);

	must(length <= NIC_PACKET_MAX);
	if (lane->head - lane->tail == side->rig->options.wire_slots)
		return NULL;
	return lane->slots[lane->head % WIRE_SLOTS].bytes;
}

static void tx_commit(void *ctx, const struct nic_route *route, enum nic_lane which, void *packet,
		      size_t length)
{
	struct side *side = ctx;
	struct lane *lane = lane_to(side, route, which);
	struct slot *slot = &lane->slots[lane->head++ % WIRE_SLOTS];

	must(packet == slot->bytes);
	slot->length = length;
	slot->route = *route;
	if (side->rig->on_transmit)
		side->rig->on_transmit(side, packet, length);
}

static bool peer_busy(void *ctx, const struct nic_route *route)
{
	(void)route;
	return ((struct side *)ctx)->rig->peers_busy;
}

static void cq_event(void *ctx, struct nic_cq *cq)
{
	(void)cq;
	((struct side *)ctx)->events++;
}

static void qp_fatal(void *ctx, struct nic_qp *qp)
{
	struct side *side = ctx;

	must(nic_qp_state(qp) == NIC_QP_ERR);
	side->fatals++;
	side->cqes_at_fatal = counter(side, NIC_STAT_CQES);
}

static void driver_error(void *ctx, enum nic_driver_error error, uint32_t id, const char *detail)
{
	(void)error;
	(void)id;
	((struct side *)ctx)->detail = detail;
}

static bool eth_transmit(void *ctx, struct nic_eth_wq *sq, const void *frame, size_t length)
{
	struct side *side = ctx;

	(void)sq;
	must(length <= NIC_FRAME_MAX);
	if (side->frames == sizeof(side->sent) / sizeof(side->sent[0]))
		return false;
	side->sent[side->frames].length = length;
	memcpy(side->sent[side->frames++].bytes, frame, length);
	return true;
}

struct nic_region rig_region(const struct side *side, const void *start, size_t length)
{
	return (struct nic_region){
		.start = BUS_ADDRESS + ((const uint8_t *)start - (const uint8_t *)&side->memory),
		.length = length,
	};
}

struct nic_qp_attr rig_qp_attr(struct side *side)
{
	const struct options *options = &side->rig->options;
	bool rc = options->type == NIC_QP_RC;
	const size_t lengths[NIC_QUEUES] = {
		[NIC_SQ] = RING_BYTES + (rc && !options->wqe_bytes ? 16 : 0),
		[NIC_RESPONDER_SQ] = rc ? RING_BYTES : 0,
		[NIC_MMQ] = options->wqe_bytes || options->type == NIC_QP_UC ? RING_BYTES : 0,
		[NIC_REQUESTER_RQ] = rc ? RING_BYTES : 0,
		[NIC_RQ] = RING_BYTES,
	};
	struct nic_qp_attr attr = {
		.type = options->type,
		.sq_id = SQ_ID,
		.rq_id = options->type == NIC_QP_GSI ? 1 : RQ_ID,
		.pd = PD,
		.doorbell_page = PAGE,
		.send_cq = &side->cqs[SEND_CQ],
		.recv_cq = &side->cqs[RECV_CQ],
		.fixed_wqe_bytes = options->wqe_bytes,
		.msn_in_wqe = options->wqe_bytes,
	};

	for (int queue = 0; queue < NIC_QUEUES; queue++)
		attr.rings[queue] = rig_region(side, side->memory.rings[queue], lengths[queue]);
	return attr;
}

struct nic_qp_change rig_change(const struct side *side, enum nic_qp_state state)
{
	const struct options *options = &side->rig->options;
	uint8_t host = side == &side->rig->a ? 1 : 2;
	struct nic_qp_change change = {
		.mask = NIC_QP_STATE,
		.state = state,
		.access = 7,
		.qkey = QKEY,
		.mtu = 3,
		.rq_psn = options->psn,
		.sq_psn = options->psn,
		.dest_qpn = RQ_ID,
		.timeout = 10,
		.retry_count = options->no_retries ? 0 : 7,
		.rnr_retry = options->no_retries ? 0 : 7,
		.min_rnr_timer = 12,
		.max_reads = 4,
		.max_dest_reads = 4,
		.route.src_ip = { [10] = 0xff, 0xff, 192, 0, 2, host },
		.route.dest_ip = { [10] = 0xff, 0xff, 192, 0, 2, 3 - host },
	};

	if (state == NIC_QP_INIT)
		change.mask |= NIC_QP_ACCESS | NIC_QP_QKEY;
	if (state == NIC_QP_RTR && (options->type == NIC_QP_RC || options->type == NIC_QP_UC))
		change.mask |= NIC_QP_ROUTE | NIC_QP_MTU | NIC_QP_DEST_QPN | NIC_QP_RQ_PSN |
			       NIC_QP_MAX_DEST_READS | NIC_QP_MIN_RNR_TIMER;
	if (state == NIC_QP_RTS)
		change.mask |= NIC_QP_SQ_PSN | NIC_QP_TIMEOUT | NIC_QP_RETRY_COUNT |
			       NIC_QP_RNR_RETRY | NIC_QP_MAX_READS;
	return change;
}

void rig_connect(struct side *side)
{
	for (int state = NIC_QP_RESET; state <= NIC_QP_RTS; state++) {
		struct nic_qp_change change = rig_change(side, state);

		must(!nic_qp_modify(&side->nic, &side->qp, &change));
	}
	driver_reset(side);
}

void rig_faults(struct side *side, const char *spec)
{
	struct nic_faults faults = { 0 };
	char error[200];

	if (!nic_faults_parse(&faults, spec, error, sizeof(error)))
		give_up(error);
	nic_set_faults(&side->nic, &faults);
}

enum {
	PATTERN_BYTES = 251
};

uint8_t rig_pattern(const struct side *side, size_t offset)
{
	return offset % PATTERN_BYTES ^ (side == &side->rig->a ? 0 : 0xff);
}

static void register_memory(struct side *side)
{
	struct nic_region data = rig_region(side, side->memory.data, DATA_BYTES);
	const struct nic_mr_attr attrs[] = {
		{ NIC_MR_VIRTUAL, LKEY, PD, NIC_LOCAL_WRITE, LOCAL_ADDRESS, .region = data },
		{ NIC_MR_VIRTUAL, RKEY, PD, NIC_REMOTE_READ | NIC_REMOTE_WRITE, REMOTE_ADDRESS,
		  .region = data },
		{ NIC_MR_BUS, BUS_KEY, .pd = PD },
	};

	for (int i = 0; i < 3; i++)
		must(!nic_mr_create(&side->nic, &side->mrs[i], &attrs[i]));
	for (size_t i = 0; i < PATTERN_BYTES; i++)
		side->memory.data[i] = rig_pattern(side, i);
	for (size_t done = PATTERN_BYTES; done < DATA_BYTES; done *= 2)
		memcpy(side->memory.data + done, side->memory.data, MIN(done, DATA_BYTES - done));
}

static void open_side(struct rig *rig, struct side *side)
{
	static const struct nic_ops ops = { now,       dma,	     tx_reserve,
					    tx_commit, peer_busy,    cq_event,
					    qp_fatal,  driver_error, eth_transmit };
	struct nic_qp_attr attr;

	side->rig = rig;
	side->peer = side == &rig->a ? &rig->b : &rig->a;
	nic_init(&side->nic, &(struct nic_config){ &ops, side, NIC_FEATURES_ALL,
						   rig->options.seed * 2 + (side == &rig->a) });
	nic_enable_error_cqes(&side->nic, true);
	rig_faults(side, rig->options.faults ? rig->options.faults : "");
	register_memory(side);
	for (int which = SEND_CQ; which <= RECV_CQ; which++) {
		struct nic_cq_attr cq = { SEND_CQ_ID + which, PAGE,
					  rig_region(side, side->memory.cqs[which], RING_BYTES),
					  false };

		must(!nic_cq_create(&side->nic, &side->cqs[which], &cq));
		side->consumed[which] = CQ_ENTRIES;
	}
	attr = rig_qp_attr(side);
	must(!nic_qp_create(&side->nic, &side->qp, &attr));
	if (!rig->options.unconnected)
		rig_connect(side);
}

struct rig *rig_open(struct options options)
{
	static struct rig only;
	struct rig *rig = memset(&only, 0, sizeof(only));

	options.type = options.type ? options.type : NIC_QP_RC;
	options.psn = options.psn ? options.psn : 0x100;
	options.wire_slots = options.wire_slots ? options.wire_slots : WIRE_SLOTS;
	rig->options = options;
	open_side(rig, &rig->a);
	open_side(rig, &rig->b);
	return rig;
}

bool rig_step(struct side *side)
{
	bool worked = false;

	for (struct lane *lane = side->inbox; lane < side->inbox + NIC_LANES; lane++) {
		for (; lane->tail != lane->head; lane->tail++) {
			const struct slot *slot = &lane->slots[lane->tail % WIRE_SLOTS];

			if (!nic_receive(&side->nic, &slot->route, slot->bytes, slot->length))
				break;
			worked = true;
		}
	}
	return nic_run(&side->nic, 48) & NIC_RUN_WORKED || worked;
}

void rig_settle(struct rig *rig)
{
	for (bool worked = true; worked;) {
		worked = rig_step(&rig->a);
		worked |= rig_step(&rig->b);
	}
}

void rig_wait(struct rig *rig, uint64_t ns)
{
	uint64_t end = rig->now + ns;

	for (rig_settle(rig); rig->now < end; rig_settle(rig)) {
		uint64_t next = MIN(nic_deadline(&rig->a.nic), nic_deadline(&rig->b.nic));

		must(next > rig->now);
		rig->now = MIN(next, end);
	}
}
