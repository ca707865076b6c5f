// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Lets the model be the adapter. Its clock moves only here, so every run gives the same counts.
 *
 * The rig's one QP talks to a peer QP that never polls, and so never asks for another ACK CQE. The
 * peer's share of the model's counters is then known: its doorbells, and one CQE for each receive.
 */
#include "bench/adapter_model.h"

#include "bench/need.h"
#include "sim/host/control.h"
#include "tests/idle/setup.h"

#define STEP_NS 10000
#define PATIENCE_STEPS 1000

static struct {
	uint64_t buffer[MAX_SGES * MESSAGE_WORDS];
	struct ibv_mr *mr;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct traffic share;
	uint64_t earlier_bytes;
	unsigned int steps_this_round;
} peer;

struct ibv_context *adapter_open(const char *provider_folder)
{
	mana_sim_set_pace(MANA_SIM_MANUAL_STEP);
	return setup_open(provider_folder);
}

void adapter_connect(struct rig *rig, struct lane *lane)
{
	struct ibv_qp_init_attr attr = { .cap = { PEER_WRS, PEER_WRS, 1, 1 },
					 .qp_type = IBV_QPT_RC };
	struct ibv_sge sge = { .addr = (uintptr_t)peer.buffer, .length = sizeof(peer.buffer) };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;
	struct ibv_pd *pd = rig->mr->pd;

	rig_check(rig, rig->row.qps == 1, "on the model, a row has one QP");
	peer.mr = need(ibv_reg_mr(pd, peer.buffer, sge.length, IBV_ACCESS_LOCAL_WRITE), "an MR");
	peer.cq = need(ibv_create_cq(pd->context, 2 * PEER_WRS, NULL, NULL, 0), "a CQ");
	attr.send_cq = attr.recv_cq = peer.cq;
	peer.qp = need(ibv_create_qp(pd, &attr), "a QP");
	setup_connect(lane->qp, peer.qp, IBV_MTU_1024, FIRST_PSN);
	setup_connect(peer.qp, lane->qp, IBV_MTU_1024, FIRST_PSN);
	sge.lkey = peer.mr->lkey;
	for (int i = 0; i < PEER_WRS; i++)
		must(ibv_post_recv(peer.qp, &wr, &bad));
	peer.earlier_bytes = mana_sim_counter("bytes");
}

void adapter_continue(struct rig *rig)
{
	rig_check(rig, ++peer.steps_this_round < PATIENCE_STEPS, "a completion is missing");
	mana_sim_advance(STEP_NS);
}

void adapter_send(struct rig *rig, struct lane *lane)
{
	(void)lane;
	peer.steps_this_round = 0;
	adapter_continue(rig);
	if (rig->row.work == WORK_SEND || rig->row.immediate)
		peer.share.cqes += rig->row.round_wrs;
	if (rig->row.work == WORK_SEND)
		rig_check(rig, peer.buffer[0] == rig->buffer[0][0], "the payload is wrong");
}

void adapter_receive(struct rig *rig, struct lane *lane, uint64_t stamp)
{
	struct ibv_sge sge = { (uintptr_t)peer.buffer, MESSAGE_BYTES, peer.mr->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND }, *bad;

	(void)lane;
	peer.buffer[0] = peer.buffer[MESSAGE_WORDS - 1] = stamp;
	peer.share.doorbells -= mana_sim_counter("doorbells");
	for (unsigned int i = 0; i < rig->row.round_wrs; i++)
		must(ibv_post_send(peer.qp, &wr, &bad));
	peer.share.doorbells += mana_sim_counter("doorbells");
	peer.steps_this_round = 0;
	adapter_continue(rig);
}

struct traffic adapter_traffic(void)
{
	return (struct traffic){ mana_sim_counter("doorbells") - peer.share.doorbells,
				 mana_sim_counter("cqes") - peer.share.cqes };
}

void adapter_disconnect(struct rig *rig)
{
	uint64_t bytes = 0;

	for (unsigned int i = 0; i < rig->row.sges; i++)
		bytes += rig->done * rig->sges[i].length;
	rig_check(rig, mana_sim_counter("bytes") - peer.earlier_bytes == bytes,
		  "the device did not carry every byte");
	rig_check(rig, !mana_sim_counter("driver_errors"), "the device saw a driver error");
	must(ibv_destroy_qp(peer.qp));
	must(ibv_destroy_cq(peer.cq));
	must(ibv_dereg_mr(peer.mr));
}
