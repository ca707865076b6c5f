// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sends datagrams from one UD QP and receives them on another. If one QP did both, a firewall that
 * tracks flows would take the peer's datagrams for replies, and pass them though the port is shut.
 */
#include "tools/mana-check/datagram.h"

#include "tools/mana-check/traffic.h"

enum {
	QKEY = 0x4d414e41,
	COPIES = 8, /* Any one may be lost. */
	PAYLOAD_BYTES = 256,
};

static struct datagrams {
	struct half {
		struct ibv_cq *cq;
		struct ibv_qp *qp;
	} sender, receiver;
	struct ibv_mr *mr;
	struct {
		uint8_t out[PAYLOAD_BYTES];
		struct ibv_grh header;
		uint8_t in[PAYLOAD_BYTES];
	} memory;
} ud;

static void open_half(struct loop *loop, struct half *half)
{
	struct ibv_qp_init_attr init = { .cap = { 1, 1, 1, 1, 0 },
					 .qp_type = IBV_QPT_UD,
					 .sq_sig_all = true };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT,
				    .qkey = QKEY,
				    .port_num = loop->target.port.number };

	half->cq = MAKE(ibv_create_cq, loop->context, 2, NULL, NULL, 0);
	init.send_cq = init.recv_cq = half->cq;
	half->qp = ibv_create_qp(loop->pd, &init);
	if (!half->qp && (errno == EOPNOTSUPP || !loop->target.device->ours)) {
		datagrams_close();
		skip("UD needs libmana's own provider, and MANA_UD not to be off");
	}
	check_object("ibv_create_qp", half->qp);
	TRY(ibv_modify_qp, half->qp, &attr,
	    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	attr.qp_state = IBV_QPS_RTR;
	TRY(ibv_modify_qp, half->qp, &attr, IBV_QP_STATE);
	attr.qp_state = IBV_QPS_RTS;
	TRY(ibv_modify_qp, half->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN);
}

static void close_half(struct half *half)
{
	if (half->qp)
		TRY(ibv_destroy_qp, half->qp);
	if (half->cq)
		TRY(ibv_destroy_cq, half->cq);
}

void datagrams_close(void)
{
	close_half(&ud.sender);
	close_half(&ud.receiver);
	if (ud.mr)
		TRY(ibv_dereg_mr, ud.mr);
	ud = (struct datagrams){ 0 };
}

uint32_t datagrams_open(struct loop *loop)
{
	struct ibv_sge sge = { .addr = (uintptr_t)&ud.memory.header,
			       .length = sizeof(ud.memory.header) + PAYLOAD_BYTES };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	open_half(loop, &ud.sender);
	open_half(loop, &ud.receiver);
	for (size_t i = 0; i < PAYLOAD_BYTES; i++)
		ud.memory.out[i] = ~i;
	ud.mr = MAKE(ibv_reg_mr, loop->pd, &ud.memory, sizeof(ud.memory), IBV_ACCESS_LOCAL_WRITE);
	sge.lkey = ud.mr->lkey;
	TRY(ibv_post_recv, ud.receiver.qp, &wr, &bad);
	return ud.receiver.qp->qp_num;
}

static void send_copies(struct ibv_ah *ah, uint32_t qp_number)
{
	struct ibv_sge sge = { (uintptr_t)ud.memory.out, PAYLOAD_BYTES, ud.mr->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = IBV_WR_SEND,
				  .wr.ud = { ah, qp_number, QKEY } };
	struct ibv_send_wr *bad;

	for (int i = 0; i < COPIES; i++) {
		TRY(ibv_post_send, ud.sender.qp, &wr, &bad);
		expect_wc(ud.sender.cq, 0, IBV_WC_SUCCESS);
	}
}

void datagrams_exchange(struct loop *loop, const union ibv_gid *gid, uint32_t qp_number)
{
	struct ibv_ah_attr path = loop_path_to(loop, gid);
	struct ibv_ah *ah = MAKE(ibv_create_ah, loop->pd, &path);
	struct ibv_wc wc;

	send_copies(ah, qp_number);
	while (ibv_poll_cq(ud.receiver.cq, 1, &wc) < 1)
		keep_waiting("no datagram came");
	check_wc(&wc, 0, IBV_WC_SUCCESS);
	if (wc.byte_len != sizeof(ud.memory.header) + PAYLOAD_BYTES ||
	    memcmp(ud.memory.in, ud.memory.out, PAYLOAD_BYTES))
		fail("a datagram came with the wrong contents");
	TRY(ibv_destroy_ah, ah);
	datagrams_close();
}
