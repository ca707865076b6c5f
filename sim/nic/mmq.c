// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The memory-management queue: fast registration and invalidation. */
#include "sim/nic/internal.h"

#define BAD_PAYLOAD(code, text) MISTAKE(code, WQE_FIELD, text)

static struct failure find_fast(struct nic *nic, uint32_t pd, uint32_t key, bool any_type,
				struct nic_mr **mr)
{
	*mr = nic_mr_find(nic, key);
	if (!*mr)
		return FAILURE(CMD_MISS);
	if ((*mr)->attr.pd != pd)
		return FAILURE(CMD_PD_MISMATCH);
	return (*mr)->attr.type == NIC_MR_FAST || any_type ? NO_FAILURE : FAILURE(CMD_RIGHTS);
}

struct failure nic_invalidate(struct nic *nic, uint32_t pd, uint32_t key)
{
	struct nic_mr *mr;
	struct failure failure = find_fast(nic, pd, key, nic_is(nic, NIC_INVALIDATE_ANY), &mr);

	if (failure.code)
		return failure;
	if (mr->attr.key != key)
		return FAILURE(CMD_TAG_MISMATCH);
	mr->valid = false;
	return NO_FAILURE;
}

static struct failure load_pages(struct nic *nic, uint32_t pd, const struct wqe *wqe,
				 uint64_t *pages, uint32_t count, uint32_t page_shift)
{
	struct failure failure =
		nic_gather(nic, pd, &wqe->sgl, 0, (uint8_t *)pages, count * sizeof(*pages));

	for (uint32_t i = 0; i < count && !failure.code; i++) {
		pages[i] = le64toh(pages[i]) ^ 1;
		if (pages[i] & ((1ULL << page_shift) - 1))
			failure = BAD_PAYLOAD(CMD_ILLEGAL,
					      "a page entry is unaligned or lacks bit 0");
	}
	return failure;
}

static struct failure register_fast(struct nic *nic, uint32_t pd, const struct wqe *wqe)
{
	uint32_t key = wqe->words[WQE_VALUE], list_bytes = wqe->length - FAST_DESCRIPTOR_BYTES;
	uint64_t descriptor[FAST_DESCRIPTOR_BYTES / 8], start, length, offset, count;
	uint32_t flags, page_shift;
	struct failure failure;
	struct nic_mr *mr;

	if (!wqe->length || wqe->length % FAST_DESCRIPTOR_BYTES)
		return BAD_PAYLOAD(CMD_ILLEGAL, "a REG_MR payload is not a multiple of 64 bytes");
	failure = nic_gather(nic, pd, &wqe->sgl, list_bytes, (uint8_t *)descriptor,
			     sizeof(descriptor));
	if (!failure.code)
		failure = find_fast(nic, pd, key, false, &mr);
	if (failure.code)
		return failure;
	if (mr->valid)
		return FAILURE(CMD_ILLEGAL);

	flags = le64toh(descriptor[0]) >> 32;
	start = le64toh(descriptor[2]);
	length = le64toh(descriptor[3]);
	if ((field(flags, FAST_RIGHTS) & FAST_RIGHTS_ALWAYS) != FAST_RIGHTS_ALWAYS ||
	    field(flags, FAST_ADDRESS_TYPE) != FAST_ADDRESS_VIRTUAL || start + length < start)
		return BAD_PAYLOAD(CMD_ILLEGAL, "a REG_MR descriptor's rights or range are wrong");
	page_shift = PAGE_SHIFT_MIN + field(flags, FAST_PAGE_SIZE);
	offset = start & ((1ULL << page_shift) - 1);
	count = length ? ((offset + length - 1) >> page_shift) + 1 : 0;
	if (count > mr->attr.max_fast_pages)
		return FAILURE(CMD_PAGES_OVERFLOW);
	if (count * 8 > list_bytes)
		return FAILURE(CMD_PAGES_MISMATCH);
	failure = load_pages(nic, pd, wqe, mr->attr.fast_pages, count, page_shift);
	if (failure.code)
		return failure;

	mr->attr.key = key;
	mr->attr.rights = field(flags, FAST_RIGHTS);
	mr->attr.iova = start;
	mr->attr.region = (struct nic_region){ offset, length, mr->attr.fast_pages, page_shift };
	mr->view = nic_region_view(&mr->attr.region);
	mr->valid = true;
	return NO_FAILURE;
}

static struct failure execute(struct nic *nic, const struct nic_qp *qp, const struct wqe *wqe)
{
	uint32_t injected = nic_inject_wqe(nic, &nic->faults.mmq_error, &nic->seen.mmq_wqes);
	uint32_t pd = qp->queues[NIC_MMQ].pd;

	if (injected)
		return FAILURE(injected);
	if (wqe->psn != qp->req.fsn)
		return MISTAKE(TX_WQE_FIELD, WQE_SEQUENCE, "the FSN is not the next one");
	if (wqe->type == WQE_REG_MR)
		return register_fast(nic, pd, wqe);
	return nic_invalidate(nic, pd, wqe->words[WQE_VALUE]);
}

enum turn nic_serve_mmq(struct nic *nic, struct nic_qp *qp, unsigned int *budget)
{
	struct nic_wq *mmq = &qp->queues[NIC_MMQ];
	struct wqe wqe;

	for (; mmq->tail != mmq->head; --*budget) {
		struct failure failure;

		if (!*budget)
			return TURN_MORE;
		failure = nic_wqe_read_send(nic, mmq, mmq->tail, &wqe);
		if (!failure.code && wqe.words[WQE_HEADER] & HEADER_FENCE &&
		    sequence_diff(qp->req.unacked_psn, wqe.words[WQE_FENCE_BOUND]) < 0)
			break;
		if (!failure.code)
			failure = execute(nic, qp, &wqe);
		if (failure.code) {
			nic_qp_fail(nic, mmq, failure);
			break;
		}
		nic_count(nic, NIC_STAT_MMQ_WQES);
		mmq->tail += MMQ_WQE_BYTES;
		qp->req.fsn = sequence_add(qp->req.fsn, 1);
		if (wqe.words[WQE_OPERATION] & OPERATION_SIGNALLED)
			nic_complete(nic, mmq,
				     (uint32_t[NIC_CQE_WORDS]){
					     CQE_LOCAL, wqe.words[WQE_FENCE_BOUND], wqe.psn });
		nic_schedule(nic, &qp->queues[NIC_SQ]);
	}
	return TURN_IDLE;
}
