// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Datagrams: UD QPs and the GSI QP, which only the kernel can make. */
#include "sim/nic/internal.h"
#include "sim/nic/ip.h"

#define GSI_QKEY 0x80010000U

/* An address vector, whose addresses are all stored backwards. */
enum {
	AV_DEST_IP = 0,
	AV_DEST_MAC = 16,
	AV_SRC_PORT = 22,
	AV_SRC_IP = 24,
	AV_FLAGS = 40,
	AV_BYTES = 48,
};

#define AV_HOP_LIMIT BITS(7, 0)
#define AV_DSCP BITS(25, 20)
#define AV_IPV6 BIT(31)

static void reverse(uint8_t *to, const uint8_t *from, size_t length)
{
	for (size_t i = 0; i < length; i++)
		to[i] = from[length - 1 - i];
}

static void take_ip(uint8_t *gid, const uint8_t *stored, bool ipv6)
{
	if (ipv6) {
		reverse(gid, stored, 16);
	} else {
		gid[10] = gid[11] = 0xff;
		reverse(gid + 12, stored + 12, 4);
	}
}

static struct failure read_route(struct nic *nic, uint32_t pd, const struct wqe *wqe,
				 struct nic_route *route)
{
	struct sgl sgl = { 1, wqe->oob_sge.length, { wqe->oob_sge } };
	uint8_t vector[AV_BYTES];
	struct failure failure;
	uint32_t flags;

	if (sgl.length < AV_BYTES)
		return MISTAKE(TX_WQE_FIELD, WQE_FIELD, "SGE 0 is too short for an address vector");
	failure = nic_gather(nic, pd, &sgl, 0, vector, AV_BYTES);
	if (failure.code)
		return failure;
	flags = __builtin_bswap32(get_be(vector + AV_FLAGS, 4));
	*route = (struct nic_route){
		.dest_qpn = wqe->words[WQE_SSN] & LOW24,
		.src_port = __builtin_bswap16(get_be(vector + AV_SRC_PORT, 2)),
		.hop_limit = field(flags, AV_HOP_LIMIT),
		.dscp = field(flags, AV_DSCP),
	};
	reverse(route->dest_mac, vector + AV_DEST_MAC, MAC_BYTES);
	take_ip(route->dest_ip, vector + AV_DEST_IP, flags & AV_IPV6);
	take_ip(route->src_ip, vector + AV_SRC_IP, flags & AV_IPV6);
	return NO_FAILURE;
}

static enum turn fail(struct nic *nic, struct nic_wq *sq, struct failure failure)
{
	nic_qp_fail(nic, sq, failure);
	return TURN_IDLE;
}

static enum turn send_datagram(struct nic *nic, struct nic_qp *qp)
{
	struct nic_wq *sq = &qp->queues[NIC_SQ];
	struct nic_route route;
	struct failure failure;
	struct packet packet;
	struct outgoing out;
	struct wqe wqe;

	failure = nic_wqe_read_send(nic, sq, sq->tail, &wqe);
	if (!failure.code)
		failure = read_route(nic, sq->pd, &wqe, &route);
	if (failure.code)
		return fail(nic, sq, failure);
	packet = (struct packet){
		.flags = PACKET_SEND | PACKET_ONLY | (wqe.type == WQE_UD_SEND_IMM ? PACKET_IMM : 0),
		.psn = wqe.psn,
		.solicited = wqe.words[WQE_OPERATION] & OPERATION_SOLICITED,
		.qkey = wqe.words[WQE_VALUE],
		.value = wqe.words[WQE_ADDRESS_LOW],
		.src_qpn = qp->queues[NIC_RQ].entry.id,
		.length = wqe.length,
	};
	if (!nic_packet_begin(nic, qp, &route, &packet, &out))
		return TURN_BLOCKED;
	qp->req.unacked_psn = wqe.psn;
	failure = FAILURE(nic_inject_send(nic));
	if (nic->removed)
		return TURN_IDLE;
	if (!failure.code)
		failure = nic_gather(nic, sq->pd, &wqe.sgl, 0, packet.payload, packet.length);
	if (failure.code)
		return fail(nic, sq, failure);
	nic_packet_send(nic, &out);
	nic_sq_finish_unreliable(nic, qp, &wqe);
	return TURN_MORE;
}

enum turn nic_serve_ud(struct nic *nic, struct nic_qp *qp, unsigned int *budget)
{
	for (; qp->queues[NIC_SQ].tail != qp->queues[NIC_SQ].head; --*budget) {
		enum turn turn;

		if (!*budget)
			return TURN_MORE;
		turn = send_datagram(nic, qp);
		if (turn != TURN_MORE)
			return turn;
	}
	return TURN_IDLE;
}

/* The first 40 bytes of a receive end with the packet's IP header. */
static struct failure place_datagram(struct nic *nic, uint32_t pd, const struct wqe *wqe,
				     const struct nic_route *route, const struct packet *packet)
{
	uint32_t headers = UDP_BYTES + BTH_BYTES + 8 + (packet->flags & PACKET_IMM ? 4 : 0);
	uint8_t grh[GRH_BYTES] = { 0 };
	struct failure failure;

	if (GRH_BYTES + packet->length > wqe->length)
		return FAILURE(RX_MSG_LEN_OVFL);
	nic_ip_build(nic_route_is_ipv4(route) ? grh + GRH_BYTES - IPV4_BYTES : grh, route,
		     headers + roundup(packet->length, 4) + NIC_ICRC_BYTES);
	failure = nic_scatter(nic, pd, &wqe->sgl, 0, grh, GRH_BYTES, NULL);
	if (failure.code)
		return failure;
	return nic_scatter(nic, pd, &wqe->sgl, GRH_BYTES, packet->payload, packet->length, NULL);
}

void nic_ud_receive(struct nic *nic, struct nic_qp *qp, const struct nic_route *route,
		    const struct packet *packet)
{
	struct nic_wq *rq = &qp->queues[NIC_RQ];
	uint32_t words[NIC_CQE_WORDS] = {
		packet->flags & PACKET_IMM ? CQE_DATAGRAM_IMM : CQE_DATAGRAM,
		GRH_BYTES + packet->length,
		packet->src_qpn,
		packet->value,
		rq->tail,
	};
	struct failure failure;
	struct wqe wqe;

	if (rq->head == rq->tail ||
	    packet->qkey != (qp->type == NIC_QP_GSI ? GSI_QKEY : qp->attr.qkey)) {
		nic_drop(nic);
		return;
	}
	failure = nic_wqe_read_recv(nic, rq, rq->tail, &wqe);
	if (!failure.code)
		failure =
			FAILURE(nic_inject_wqe(nic, &nic->faults.recv_error, &nic->seen.recv_wqes));
	if (!failure.code)
		failure = place_datagram(nic, rq->pd, &wqe, route, packet);

	if (failure.code == RX_MSG_LEN_OVFL && qp->type == NIC_QP_GSI) {
		/* Linux never recovers its GSI QP, so no peer's packet may be able to stop it. */
		nic_drop(nic);
	} else if (failure.code) {
		nic_qp_fail(nic, rq, failure);
	} else {
		nic_count(nic, NIC_STAT_MESSAGES_RECEIVED);
		nic->stats.count[NIC_STAT_BYTES_RECEIVED] += packet->length;
		rq->tail += wqe.size_bytes;
		nic_complete(nic, rq, words);
	}
}
