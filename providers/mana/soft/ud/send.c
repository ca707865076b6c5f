// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posts UD sends. Each goes to the kernel, and so completes, before its post returns. */
#include "soft/ud/ud.h"

#include "hw/vendor_err.h"

#define KNOWN_FLAGS (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE)
/* A Q_Key with this bit set stands for the sending QP's own. */
#define QKEY_CONTROLLED BIT(31)

/* Up to here it is cheaper to copy the payload than to give the kernel another piece. */
#define COPIED_BYTES 1024

/* More than setting up a large job's connections takes, or keeping them alive. */
#define BULK_BYTES (1 << 20)
#define BULK_PERIOD_NS (60 * NS_PER_SECOND)

static uint64_t length_of(const struct ibv_send_wr *wr)
{
	uint64_t bytes = 0;

	for (int i = 0; i < wr->num_sge; i++)
		bytes += wr->sg_list[i].length;
	return bytes;
}

/* Checks all but the room in the queue. */
enum mana_refusal mana_ud_send_check(struct mana_ud_qp *ud, const struct ibv_send_wr *wr)
{
	const struct ibv_qp_cap *cap = &ud->base.cap;
	enum ibv_qp_state state = mana_ud_state(ud);
	struct ibv_ah *ah = wr->wr.ud.ah;

	if (state < IBV_QPS_RTS)
		return MANA_REFUSE_STATE;
	if (wr->opcode != IBV_WR_SEND && wr->opcode != IBV_WR_SEND_WITH_IMM)
		return MANA_REFUSE_UD_OPCODE;
	if (wr->send_flags & ~KNOWN_FLAGS)
		return MANA_REFUSE_FLAGS;
	if ((uint32_t)wr->num_sge > cap->max_send_sge)
		return MANA_REFUSE_SGES;
	if ((wr->send_flags & IBV_SEND_INLINE) && length_of(wr) > cap->max_inline_data)
		return MANA_REFUSE_INLINE_LENGTH;
	/* A WR that will only be flushed needs no address. */
	if (state != IBV_QPS_RTS)
		return MANA_ACCEPTED;
	if (!ah || to_pd(ah->pd)->base != to_pd(mana_ud_ibv(ud)->pd)->base)
		return MANA_REFUSE_UD_AH;
	if (to_ah(ah)->port != ud->port_number)
		return MANA_REFUSE_UD_AH_PORT;
	return MANA_ACCEPTED;
}

/* A datagram as the kernel is to gather it. The first piece is the buffer. */
struct outgoing {
	char buffer[MANA_UD_HEADER_BYTES + COPIED_BYTES];
	struct iovec pieces[1 + GDMA_MAX_SEND_SGE];
	size_t count;
};

static void add_piece(struct outgoing *out, void *data, size_t bytes)
{
	size_t *used = &out->pieces[0].iov_len;

	if (out->count == 1 && bytes <= sizeof(out->buffer) - *used) {
		memcpy(out->buffer + *used, data, bytes);
		*used += bytes;
	} else {
		out->pieces[out->count++] = (struct iovec){ data, bytes };
	}
}

/* Leaves room for the header. Returns false if an SGE is not within an MR that the CPU can read. */
static bool gather(struct mana_ud_qp *ud, const struct ibv_send_wr *wr, struct outgoing *out)
{
	out->pieces[0] = (struct iovec){ out->buffer, MANA_UD_HEADER_BYTES };
	out->count = 1;
	for (int i = 0; i < wr->num_sge; i++) {
		const struct ibv_sge *sge = &wr->sg_list[i];
		void *data;

		if (!sge->length)
			continue;
		data = wr->send_flags & IBV_SEND_INLINE ?
			       address_to_pointer(sge->addr) :
			       mana_mr_reach(to_pd(mana_ud_ibv(ud)->pd), sge, 0);
		if (!data)
			return false;
		add_piece(out, data, sge->length);
	}
	return true;
}

static void count_sent(struct mana_ud_qp *ud, uint32_t bytes)
{
	struct mana_ud_sq *sq = &ud->sq;
	uint64_t now_ns;

	ud->counters.sent++;
	ud->counters.sent_bytes += bytes;
	sq->recent_bytes += bytes;
	if (likely(sq->recent_bytes < BULK_BYTES))
		return;
	now_ns = mana_ud_now_ns();
	if (now_ns - sq->recent_since_ns < BULK_PERIOD_NS)
		verbs_notice(
			mana_ud_ibv(ud)->context,
			"UD is carrying bulk data, but on MANA it is software over the kernel's "
			"UDP, and far slower than RC. Start the job with mana-env, which sets "
			"UCX_TLS=rc,sm,self for UCX and FI_PROVIDER=^ofi_rxd,sockets for libfabric");
	sq->recent_bytes = 0;
	sq->recent_since_ns = now_ns;
}

static struct mana_ud_header header_of(struct mana_ud_qp *ud, const struct ibv_send_wr *wr,
				       uint16_t payload_bytes)
{
	const struct mana_ah *ah = to_ah(wr->wr.ud.ah);

	return (struct mana_ud_header){
		.dest_qpn = wr->wr.ud.remote_qpn,
		.src_qpn = mana_ud_ibv(ud)->qp_num,
		.qkey = wr->wr.ud.remote_qkey & QKEY_CONTROLLED ? ud->qkey : wr->wr.ud.remote_qkey,
		.imm_data = wr->imm_data,
		.payload_bytes = payload_bytes,
		.hop_limit = ah->hop_limit,
		.traffic_class = ah->traffic_class,
		.flags = (wr->opcode == IBV_WR_SEND_WITH_IMM ? MANA_UD_IMM : 0) |
			 (wr->send_flags & IBV_SEND_SOLICITED ? MANA_UD_SOLICITED : 0),
	};
}

/* Returns the vendor error that the WR completes with, or 0. */
static uint32_t transmit(struct mana_ud_qp *ud, const struct ibv_send_wr *wr)
{
	const struct mana_ud_path *path = &to_ah(wr->wr.ud.ah)->path;
	uint64_t bytes = length_of(wr);
	struct mana_ud_header header;
	struct outgoing out;
	int err;

	if (bytes > mana_ud_mtu_bytes(ud))
		return MANA_ERR_SW_UD_TOO_LONG;
	if (!gather(ud, wr, &out))
		return MANA_ERR_SW_UD_BAD_SGE;
	if (!mana_ud_qpn_is_valid(wr->wr.ud.remote_qpn)) {
		mana_ud_drop(ud, MANA_UD_DROP_UNSENT, path,
			     "UD on MANA is software, and reaches only libmana's UD QPs");
		return 0;
	}

	header = header_of(ud, wr, bytes);
	mana_ud_header_write(&header, out.buffer);
	mana_ud_note_sent(ud, path, &header);
	err = mana_ud_socket_send(&ud->socket, &ud->shared->spare, path,
				  mana_ud_qpn_port(header.dest_qpn), out.pieces, out.count);
	if (err == EFAULT)
		return MANA_ERR_SW_UD_BAD_SGE;
	if (err)
		mana_ud_drop(ud, MANA_UD_DROP_UNSENT, path, strerror(err));
	else
		count_sent(ud, bytes);
	return 0;
}

/* A failed send stops only the send side. The receiver may have moved the QP to ERR meanwhile. */
static void enter_send_error(struct mana_ud_qp *ud)
{
	enum ibv_qp_state expected = IBV_QPS_RTS;

	atomic_compare_exchange_strong(&ud->base.state, &expected, IBV_QPS_SQE);
}

/* Sends or flushes a WR that has passed its checks, and for whose completion there is room. */
void mana_ud_send(struct mana_ud_qp *ud, const struct ibv_send_wr *wr)
{
	uint32_t vendor_err =
		mana_ud_state(ud) == IBV_QPS_RTS ? transmit(ud, wr) : MANA_ERR_SW_FLUSHED;
	struct ibv_wc wc;

	if (vendor_err)
		enter_send_error(ud);
	else if (!((wr->send_flags | ud->base.forced_flags) & IBV_SEND_SIGNALED))
		return;
	wc = (struct ibv_wc){
		.wr_id = wr->wr_id,
		.status = vendor_err ? mana_vendor_err_status(vendor_err) : IBV_WC_SUCCESS,
		.opcode = IBV_WC_SEND,
		.vendor_err = vendor_err,
		.qp_num = mana_ud_ibv(ud)->qp_num,
	};
	mana_ud_completions_add(&ud->sq.completions, &wc, false);
}

int mana_ud_send_finish(struct mana_ud_qp *ud, enum mana_refusal refusal)
{
	struct ibv_qp *ibv = mana_ud_ibv(ud);

	pthread_mutex_unlock(&ud->sq.lock);
	mana_run_deferred(ud->base.ctx);
	return refusal ? mana_refuse_send(ibv, refusal) : 0;
}

int mana_ud_post_send(struct mana_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	enum mana_refusal refusal = MANA_ACCEPTED;
	struct mana_ud_qp *ud = to_ud(qp);

	pthread_mutex_lock(&ud->sq.lock);
	for (; wr; wr = wr->next) {
		refusal = mana_ud_send_check(ud, wr);
		if (!refusal && !mana_ud_completions_room(&ud->sq.completions))
			refusal = MANA_REFUSE_FULL;
		if (refusal) {
			*bad_wr = wr;
			break;
		}
		mana_ud_send(ud, wr);
	}
	return mana_ud_send_finish(ud, refusal);
}
