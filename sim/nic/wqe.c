// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads WQEs from their rings, and refuses any that no known driver would write. */
#include "sim/nic/internal.h"

#define BAD_SIZE(text) MISTAKE(TX_WQE_SIZE, WQE_SIZE, text)
#define BAD_FIELD(text) MISTAKE(TX_WQE_FIELD, WQE_FIELD, text)
#define UNSUPPORTED(text) MISTAKE(TX_WQE_UNSUPPORTED, WQE_UNSUPPORTED, text)
#define BAD_RECV(text) MISTAKE(RX_MALFORMED_WQE, RECV_WQE, text)
#define BAD_ROLLBACK(text) MISTAKE(TX_CORRUPTED_WQE, ROLLBACK, text)

static bool read_words(struct nic *nic, const struct nic_wq *wq, uint32_t position, uint32_t *words,
		       uint32_t bytes)
{
	uint32_t offset = position & (wq->size_bytes - 1);
	uint32_t before_end = MIN(bytes, wq->size_bytes - offset);

	if (!nic_read(nic, &wq->ring, offset, words, before_end))
		return false;
	if (before_end < bytes &&
	    !nic_read(nic, &wq->ring, 0, words + before_end / 4, bytes - before_end))
		return false;
	for (uint32_t i = 0; i < bytes / 4; i++)
		words[i] = le32toh(words[i]);
	return true;
}

/* 0 for an unknown OOB code. */
static uint32_t sge_offset(uint32_t header)
{
	static const uint8_t offsets[8] = { [OOB_SMALL] = 16, [OOB_LARGE] = 32, [OOB_EXTRA] = 48 };

	return offsets[field(header, HEADER_OOB)];
}

static uint32_t size_of(uint32_t header)
{
	return roundup(sge_offset(header) + field(header, HEADER_SLOTS) * SGE_BYTES, UNIT_BYTES);
}

static struct failure fetch(struct nic *nic, const struct nic_wq *wq, uint32_t position,
			    struct wqe *wqe)
{
	bool send = wq_is_send(wq);
	uint32_t header;

	wqe->size_bytes = 0;
	if (!read_words(nic, wq, position, wqe->words, UNIT_BYTES))
		return MISTAKE(send ? TX_PCIE_WQE : RX_PCIE, DMA, "a ring is not mapped");
	header = wqe->words[WQE_HEADER];
	if (!sge_offset(header) || !field(header, HEADER_SLOTS) ||
	    size_of(header) > (send ? SEND_WQE_MAX_BYTES : RECV_WQE_MAX_BYTES))
		return send ? BAD_SIZE("no such OOB code or slot count") :
			      BAD_RECV("no such OOB code or SGE count");
	if (size_of(header) > wq->head - position)
		return MISTAKE(send ? TX_WQE_SIZE : RX_MALFORMED_WQE, DOORBELL_POSITION,
			       "a doorbell points into the middle of a WQE");
	wqe->size_bytes = size_of(header);
	if (!read_words(nic, wq, position + UNIT_BYTES, wqe->words + UNIT_BYTES / 4,
			wqe->size_bytes - UNIT_BYTES))
		return MISTAKE(send ? TX_PCIE_WQE : RX_PCIE, DMA, "a ring is not mapped");
	return NO_FAILURE;
}

static const uint32_t *slot_words(const struct wqe *wqe, uint32_t slot)
{
	return wqe->words + (sge_offset(wqe->words[WQE_HEADER]) + slot * SGE_BYTES) / 4;
}

static struct nic_remote_range sge_at(const struct wqe *wqe, uint32_t slot)
{
	const uint32_t *words = slot_words(wqe, slot);

	return (struct nic_remote_range){ (uint64_t)words[1] << 32 | words[0], words[2], words[3] };
}

static bool is_dummy(const struct sgl *sgl)
{
	return sgl->count == 1 && sgl->sges[0].address == 1 && !sgl->sges[0].key && !sgl->length;
}

/* Returns whether every SGE has a length, or is the lone dummy. */
static bool take_sges(const struct nic *nic, struct wqe *wqe, uint32_t first, uint32_t end)
{
	struct sgl *sgl = &wqe->sgl;
	bool empty = false;

	sgl->count = end - first;
	sgl->length = 0;
	for (uint32_t i = 0; i < sgl->count; i++) {
		sgl->sges[i] = sge_at(wqe, first + i);
		sgl->length += sgl->sges[i].length;
		empty |= !sgl->sges[i].length;
	}
	wqe->length = MIN(sgl->length, UINT32_MAX);
	return !empty || is_dummy(sgl) || nic_is(nic, NIC_EMPTY_SGES);
}

static bool padding_is_zero(const struct wqe *wqe)
{
	const uint32_t *end = slot_words(wqe, field(wqe->words[WQE_HEADER], HEADER_SLOTS));
	uint32_t bits = 0;

	for (const uint32_t *word = slot_words(wqe, wqe->sgl.count); word < end; word++)
		bits |= *word;
	return !bits;
}

static struct failure check_legacy(const struct nic *nic, const struct wqe *wqe)
{
	uint32_t header = wqe->words[WQE_HEADER];
	bool check_sn = wqe->type != WQE_WRITE && wqe->type != WQE_READ;

	if (wqe->type == WQE_SEND_INV && !nic_is(nic, NIC_LEGACY_SEND_INV))
		return UNSUPPORTED("SEND_WITH_INV is not known to work in a legacy WQE");
	if (field(header, HEADER_OOB) != (wqe->type == WQE_WRITE_IMM ? OOB_EXTRA : OOB_LARGE))
		return BAD_SIZE("the OOB code does not suit the opcode");
	if (sge_offset(header) + field(header, HEADER_SLOTS) * SGE_BYTES != wqe->size_bytes)
		return BAD_SIZE("the slots do not fill the last unit");
	if (field(wqe->words[WQE_FORMAT], FORMAT_PADDING) > 1 && !nic_is(nic, NIC_LEGACY_PADDING))
		return BAD_SIZE("a legacy WQE has more than one padding slot");
	if (!padding_is_zero(wqe))
		return BAD_FIELD("a legacy padding slot is not zero");
	if ((header & ~(HEADER_SLOTS | HEADER_OOB | HEADER_DATA_UNIT)) !=
	    (check_sn ? HEADER_CHECK_SN : 0))
		return BAD_FIELD("the header's flags do not suit the opcode");
	if (wqe->type == WQE_WRITE_IMM && wqe->words[WQE_FENCE_BOUND])
		return BAD_FIELD("a legacy WQE has a fence bound");
	return NO_FAILURE;
}

static struct failure check_extended(const struct nic *nic, const struct nic_qp *qp,
				     const struct wqe *wqe)
{
	const uint32_t fences = HEADER_FENCE | HEADER_FENCE_EXTENDED;
	uint32_t header = wqe->words[WQE_HEADER], bound = wqe->words[WQE_FENCE_BOUND];

	if (nic_breaks(nic, NIC_USER_EXTENDED) ||
	    (nic_breaks(nic, NIC_STALE_PADDING) && !padding_is_zero(wqe)))
		return FAILURE(TX_WQE_UNSUPPORTED);
	if (field(header, HEADER_OOB) != OOB_EXTRA || !(field(header, HEADER_SLOTS) & 1) ||
	    wqe->size_bytes != qp->fixed_wqe_bytes)
		return BAD_SIZE("an extended WQE does not have the QP's fixed size");
	if ((header & ~(HEADER_SLOTS | HEADER_OOB | HEADER_DATA_UNIT | fences)) !=
	    (wqe->type == WQE_READ ? HEADER_CHECK_RSN : HEADER_CHECK_SN))
		return BAD_FIELD("the header's flags do not suit the opcode");
	if (wqe->words[WQE_OPERATION] & OPERATION_FENCE ?
		    !(header & HEADER_FENCE) || bound > LOW24 :
		    header & HEADER_FENCE_EXTENDED || bound)
		return BAD_FIELD("no such combination of fences");
	if (wqe->type != WQE_WRITE_IMM &&
	    wqe->words[WQE_EXTRA] & ~(wqe->type == WQE_READ ? RSN_MASK : 0))
		return BAD_FIELD("an unused OOB word is not zero");
	return NO_FAILURE;
}

static bool unused_words_are_zero(const struct wqe *wqe)
{
	const uint32_t *words = wqe->words;
	uint32_t bits = words[WQE_SSN] & HIGH8;

	if (wqe->type < WQE_WRITE || wqe->type > WQE_READ)
		bits |= words[WQE_ADDRESS_LOW] | words[WQE_RKEY] | words[WQE_LENGTH];
	if (wqe->type == WQE_SEND)
		bits |= words[WQE_VALUE];
	if (field(words[WQE_HEADER], HEADER_OOB) == OOB_EXTRA)
		bits |= words[WQE_RESERVED_0] | words[WQE_RESERVED_1];
	return !bits;
}

static struct failure check_connected(const struct nic *nic, const struct nic_qp *qp,
				      struct wqe *wqe)
{
	struct failure failure;

	if (wqe->type < WQE_SEND || wqe->type > WQE_READ ||
	    (qp->type == NIC_QP_UC && (wqe->type == WQE_READ || wqe->type == WQE_SEND_INV)))
		return UNSUPPORTED("this QP's send queue has no such WQE type");
	if ((wqe->words[WQE_FORMAT] & ~FORMAT_PADDING) !=
	    (qp->fixed_wqe_bytes ? FORMAT_EXTENDED : 0))
		return BAD_FIELD("the generation is not the QP's");
	failure = qp->fixed_wqe_bytes ? check_extended(nic, qp, wqe) : check_legacy(nic, wqe);
	if (failure.code)
		return failure;
	if (!unused_words_are_zero(wqe))
		return BAD_FIELD("an unused OOB word is not zero");
	if (field(wqe->words[WQE_HEADER], HEADER_DATA_UNIT) != 1U << qp->mtu_shift)
		return MISTAKE(TX_MTU, WQE_MTU, "the data unit is not the path MTU");

	if (wqe->type == WQE_READ) {
		if (!is_dummy(&wqe->sgl))
			return BAD_FIELD("a READ's send WQE needs the dummy SGE");
		wqe->length = wqe->words[WQE_LENGTH];
	} else if (wqe->type >= WQE_WRITE && wqe->length != wqe->words[WQE_LENGTH]) {
		return MISTAKE(TX_WQE_LENGTH, WQE_LENGTH, "a WRITE's length is not its SGEs' sum");
	}
	if (wqe->length > NIC_MAX_MESSAGE_BYTES)
		return MISTAKE(TX_WQE_LENGTH, WQE_LENGTH, "a message is longer than 16 MiB");
	if (nic_breaks(nic, NIC_LARGE_MESSAGE) && wqe->length > NIC_MAX_MESSAGE_BYTES / 2)
		return FAILURE(TX_WQE_LENGTH);
	return NO_FAILURE;
}

static struct failure check_mmq(const struct nic *nic, const struct wqe *wqe)
{
	const uint32_t fences = HEADER_FENCE | HEADER_FENCE_EXTENDED;
	uint32_t header = wqe->words[WQE_HEADER];
	uint32_t wanted = place(1, HEADER_SLOTS) | place(OOB_EXTRA, HEADER_OOB);

	if (wqe->type != WQE_REG_MR && wqe->type != WQE_LOCAL_INV)
		return UNSUPPORTED("the MMQ has no such WQE type");
	if (wqe->type == WQE_REG_MR && nic->features & NIC_FEATURE_FMR_IN_OOB)
		wanted |= HEADER_OOB_IN_SGL;
	if (header & fences)
		wanted |= fences;
	if (wqe->words[WQE_FORMAT] != FORMAT_EXTENDED || header != wanted)
		return BAD_FIELD("not the header of an MMQ WQE");
	if (wqe->words[WQE_OPERATION] & (OPERATION_FENCE | OPERATION_SOLICITED) ||
	    wqe->words[WQE_EXTRA] || wqe->words[WQE_FENCE_BOUND] > LOW24 ||
	    !unused_words_are_zero(wqe))
		return BAD_FIELD("an unused OOB field is not zero");
	if (wqe->type == WQE_LOCAL_INV && !is_dummy(&wqe->sgl))
		return BAD_FIELD("LOCAL_INV needs the dummy SGE");
	return NO_FAILURE;
}

static struct failure check_datagram(struct nic *nic, struct wqe *wqe)
{
	uint32_t header = wqe->words[WQE_HEADER], mtu = field(header, HEADER_DATA_UNIT);

	if (wqe->type > WQE_UD_SEND_IMM)
		return UNSUPPORTED("a UD send queue has no such WQE type");
	if (wqe->words[WQE_FORMAT] || (header & ~(HEADER_SLOTS | HEADER_DATA_UNIT)) !=
					      (place(OOB_LARGE, HEADER_OOB) | HEADER_OOB_IN_SGL))
		return BAD_FIELD("not the header of a UD WQE");
	if (mtu < 256 || mtu > 4096 || !powerof2(mtu))
		return MISTAKE(TX_MTU, WQE_MTU, "the data unit is no MTU");
	wqe->oob_sge = sge_at(wqe, 0);
	if (!take_sges(nic, wqe, 1, field(header, HEADER_SLOTS)))
		return BAD_FIELD("an SGE has no length");
	return wqe->length > mtu ? FAILURE(TX_WQE_LENGTH) : NO_FAILURE;
}

struct failure nic_wqe_read_send(struct nic *nic, const struct nic_wq *sq, uint32_t position,
				 struct wqe *wqe)
{
	struct failure failure = fetch(nic, sq, position, wqe);
	uint32_t slots, padding;

	if (failure.code)
		return failure;
	slots = field(wqe->words[WQE_HEADER], HEADER_SLOTS);
	padding = field(wqe->words[WQE_FORMAT], FORMAT_PADDING);
	wqe->type = field(wqe->words[WQE_OPERATION], OPERATION_TYPE);
	wqe->psn = field(wqe->words[WQE_OPERATION], OPERATION_PSN);
	if (!sq->qp) {
		take_sges(nic, wqe, 0, slots);
		return NO_FAILURE;
	}
	if (sq->qp->type == NIC_QP_UD || sq->qp->type == NIC_QP_GSI)
		return check_datagram(nic, wqe);

	if (padding >= slots)
		return BAD_SIZE("every slot is padding");
	if (!take_sges(nic, wqe, 0, slots - padding))
		return BAD_FIELD("an SGE has no length");
	return sq->kind == NIC_MMQ ? check_mmq(nic, wqe) : check_connected(nic, sq->qp, wqe);
}

struct failure nic_wqe_read_recv(struct nic *nic, const struct nic_wq *rq, uint32_t position,
				 struct wqe *wqe)
{
	struct failure failure = fetch(nic, rq, position, wqe);
	bool for_read = rq->kind == NIC_REQUESTER_RQ, sges_are_legal;
	const uint32_t *words = wqe->words;

	if (failure.code)
		return failure;
	wqe->psn = words[WQE_OPERATION] & LOW24;
	sges_are_legal = take_sges(nic, wqe, 0, field(words[WQE_HEADER], HEADER_SLOTS));
	if (!rq->qp)
		return NO_FAILURE;
	if (words[WQE_FORMAT] ||
	    (words[WQE_HEADER] & ~HEADER_SLOTS) !=
		    (place(OOB_SMALL, HEADER_OOB) | (for_read ? HEADER_CHECK_SN : 0)))
		return BAD_RECV("not the header of a receive WQE");
	if ((words[WQE_OPERATION] | words[WQE_SSN]) & (for_read ? HIGH8 : UINT32_MAX))
		return BAD_RECV("an unused OOB field is not zero");
	return sges_are_legal ? NO_FAILURE : BAD_RECV("an SGE has no length");
}

/* Counts the WQEs between two positions; UINT32_MAX if they do not end at the second. */
uint32_t nic_wqe_count(struct nic *nic, const struct nic_wq *wq, uint32_t from, uint32_t to)
{
	uint32_t count = 0, words[2];

	for (; from != to; count++) {
		if (!read_words(nic, wq, from, words, sizeof(words)) ||
		    size_of(words[WQE_HEADER]) - 1 >= to - from)
			return UINT32_MAX;
		from += size_of(words[WQE_HEADER]);
	}
	return count;
}

/*
 * The device is thought to find a WQE to retransmit by walking from left to right, so every WQE
 * that it may need has to lie in that span. The driver moves both ends meanwhile; right is read
 * first, which can only make the span look shorter.
 */
struct failure nic_wqe_check_rollback(struct nic *nic, const struct nic_wq *sq, uint32_t position)
{
	size_t length = ROLLBACK_BYTES;
	const uint32_t *area = nic_map(nic, &sq->ring, sq->size_bytes, &length, false);
	uint32_t left, right;

	if (!area || length < ROLLBACK_BYTES || (uintptr_t)area % sizeof(*area))
		return MISTAKE(TX_PCIE_WQE, DMA, "the rollback area is not mapped");
	if (le32toh(area[0]) != ROLLBACK_SIGNATURE || le32toh(area[1]) != ROLLBACK_BYTES)
		return BAD_ROLLBACK("the rollback area lacks its signature or size");
	right = le32toh(__atomic_load_n(&area[3], __ATOMIC_ACQUIRE));
	left = le32toh(__atomic_load_n(&area[2], __ATOMIC_ACQUIRE));
	if ((left | right) > UINT32_MAX / UNIT_BYTES)
		return BAD_ROLLBACK("a rollback position has more than 27 bits");
	left *= UNIT_BYTES;
	right *= UNIT_BYTES;
	if (sq->tail - left > sq->size_bytes)
		return BAD_ROLLBACK("left is past an unacknowledged WQE, or a ring behind it");
	if (right - position >= sq->size_bytes || right - left >= sq->size_bytes)
		return BAD_ROLLBACK("right is behind the doorbell, or a ring ahead of left");
	return NO_FAILURE;
}
