// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* DMA: regions, memory keys and scatter-gather lists. */
#include "sim/nic/internal.h"

enum {
	PAGE_SHIFT_MAX = 43
};

static bool region_is_legal(const struct nic_region *region)
{
	if (region->start + region->length < region->start)
		return false;
	return !region->pages ||
	       (region->page_shift >= PAGE_SHIFT_MIN && region->page_shift <= PAGE_SHIFT_MAX);
}

bool nic_ring_is_legal(const struct nic_region *region, uint64_t size_bytes)
{
	return region_is_legal(region) && !(region->start % RING_MIN_BYTES) &&
	       size_bytes >= RING_MIN_BYTES && size_bytes <= 1U << 31 && powerof2(size_bytes);
}

struct nic_view nic_region_view(const struct nic_region *region)
{
	return (struct nic_view){ region->start, region->pages, region->page_shift, false };
}

void *nic_map(struct nic *nic, const struct nic_view *view, uint64_t offset, size_t *length,
	      bool write)
{
	uint64_t address = view->start + offset;

	if (view->pages) {
		uint64_t page_bytes = 1ULL << view->page_shift, within = address & (page_bytes - 1);

		*length = MIN(*length, page_bytes - within);
		address = view->pages[address >> view->page_shift] + within;
	}
	if (!nic->ops.dma || view->on_device)
		return (void *)(uintptr_t)address;
	return nic->ops.dma(nic->ctx, address, length, write);
}

static inline bool copy(struct nic *nic, const struct nic_view *view, uint64_t offset,
			uint8_t *buffer, size_t length, bool write)
{
	while (length) {
		size_t step = length;
		void *memory = nic_map(nic, view, offset, &step, write);

		if (!memory || !step)
			return false;
		memcpy(write ? memory : buffer, write ? buffer : memory, step);
		buffer += step;
		offset += step;
		length -= step;
	}
	return true;
}

bool nic_read(struct nic *nic, const struct nic_view *view, uint64_t offset, void *to,
	      size_t length)
{
	return copy(nic, view, offset, to, length, false);
}

bool nic_write(struct nic *nic, const struct nic_view *view, uint64_t offset, const void *from,
	       size_t length)
{
	return copy(nic, view, offset, (uint8_t *)from, length, true);
}

struct nic_mr *nic_mr_find(struct nic *nic, uint32_t key)
{
	return nic_table_find(&nic->mrs, key >> 8);
}

static bool mr_attr_is_legal(const struct nic *nic, const struct nic_mr_attr *attr)
{
	switch (attr->type) {
	case NIC_MR_VIRTUAL:
		return attr->iova + attr->region.length >= attr->iova &&
		       region_is_legal(&attr->region);
	case NIC_MR_ZERO_BASED:
		return region_is_legal(&attr->region);
	case NIC_MR_FAST:
		return nic_features(nic) & NIC_FEATURE_EXTENDED_WQES && attr->fast_pages &&
		       attr->max_fast_pages <= NIC_MAX_FAST_PAGES;
	case NIC_MR_DEVICE:
		return attr->device_memory;
	case NIC_MR_WINDOW_1:
	case NIC_MR_WINDOW_2:
		return !nic_is(nic, NIC_NO_WINDOWS);
	case NIC_MR_BUS:
		return true;
	}
	return false;
}

int nic_mr_create(struct nic *nic, struct nic_mr *mr, const struct nic_mr_attr *attr)
{
	if (!(attr->key >> 8) || !mr_attr_is_legal(nic, attr))
		return EINVAL;
	if (nic_mr_find(nic, attr->key))
		return EEXIST;

	*mr = (struct nic_mr){
		.entry.id = attr->key >> 8,
		.attr = *attr,
		.view = nic_region_view(&attr->region),
		.valid = attr->type != NIC_MR_FAST && attr->type < NIC_MR_WINDOW_1,
	};
	mr->attr.rights |= NIC_LOCAL_READ;
	if (attr->type != NIC_MR_VIRTUAL)
		mr->attr.iova = 0;
	if (attr->type == NIC_MR_BUS) {
		mr->view = (struct nic_view){ 0 };
		mr->attr.region.length = UINT64_MAX;
		mr->attr.rights = NIC_LOCAL_READ | NIC_LOCAL_WRITE;
	} else if (attr->type == NIC_MR_DEVICE) {
		mr->view = (struct nic_view){ (uintptr_t)attr->device_memory, .on_device = true };
	}
	nic_table_add(&nic->mrs, &mr->entry);
	return 0;
}

void nic_mr_destroy(struct nic *nic, struct nic_mr *mr)
{
	nic_table_remove(&nic->mrs, &mr->entry);
}

struct failure nic_resolve(struct nic *nic, uint32_t pd, const struct nic_remote_range *range,
			   enum key_use use, struct nic_view *view)
{
	static const struct {
		uint16_t right, bad_key, no_right, out_of_range;
	} uses[] = {
		[KEY_GATHER] = { NIC_LOCAL_READ, TX_MSG_CONFIG, TX_MSG_ACCESS, TX_MSG_RANGE },
		[KEY_SCATTER] = { NIC_LOCAL_WRITE, RX_SGE_MISCONFIG, RX_SGE_RIGHT, RX_SGE_RANGE },
		[KEY_REMOTE_READ] = { NIC_REMOTE_READ, RX_RKEY_MISCONFIG, RX_RKEY_RIGHT,
				      RX_RKEY_RANGE },
		[KEY_REMOTE_WRITE] = { NIC_REMOTE_WRITE, RX_RKEY_MISCONFIG, RX_RKEY_RIGHT,
				       RX_RKEY_RANGE },
	};
	const struct nic_mr *mr = nic_mr_find(nic, range->key);
	uint64_t offset;

	if (!mr || !mr->valid || mr->attr.key != range->key ||
	    (mr->attr.pd != pd && mr->attr.pd != NIC_PD_ANY && pd != NIC_PD_ANY))
		return FAILURE(uses[use].bad_key);
	if (!(mr->attr.rights & uses[use].right))
		return FAILURE(uses[use].no_right);
	offset = range->address - mr->attr.iova;
	if (range->address < mr->attr.iova || offset > mr->attr.region.length ||
	    range->length > mr->attr.region.length - offset)
		return FAILURE(uses[use].out_of_range);
	*view = mr->view;
	view->start += offset;
	return NO_FAILURE;
}

struct failure nic_store(struct nic *nic, const struct nic_view *view, uint64_t offset,
			 const uint8_t *from, size_t length, struct last_byte *last)
{
	bool mapped = true;

	if (last && length) {
		size_t one = 1;

		length--;
		last->at = nic_map(nic, view, offset + length, &one, true);
		last->value = from[length];
		mapped = last->at;
	}
	if (!mapped || !nic_write(nic, view, offset, from, length))
		return MISTAKE(RX_PCIE, DMA, "a buffer to be written is not mapped");
	return NO_FAILURE;
}

/* An SGE is checked whole as soon as any of it is used. */
static inline struct failure transfer(struct nic *nic, uint32_t pd, const struct sgl *sgl,
				      uint64_t offset, uint8_t *buffer, uint32_t length,
				      enum key_use use, struct last_byte *last)
{
	for (const struct nic_remote_range *sge = sgl->sges; length; sge++) {
		struct failure failure;
		struct nic_view view;
		uint32_t step;

		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		failure = nic_resolve(nic, pd, sge, use, &view);
		if (failure.code)
			return failure;
		step = MIN(length, sge->length - offset);
		if (use == KEY_SCATTER)
			failure = nic_store(nic, &view, offset, buffer, step,
					    step == length ? last : NULL);
		else if (!nic_read(nic, &view, offset, buffer, step))
			failure = MISTAKE(TX_PCIE_MSG, DMA, "a buffer to be read is not mapped");
		if (failure.code)
			return failure;
		buffer += step;
		length -= step;
		offset = 0;
	}
	return NO_FAILURE;
}

struct failure nic_gather(struct nic *nic, uint32_t pd, const struct sgl *sgl, uint64_t offset,
			  uint8_t *to, uint32_t length)
{
	return transfer(nic, pd, sgl, offset, to, length, KEY_GATHER, NULL);
}

struct failure nic_scatter(struct nic *nic, uint32_t pd, const struct sgl *sgl, uint64_t offset,
			   const uint8_t *from, uint32_t length, struct last_byte *last)
{
	return transfer(nic, pd, sgl, offset, (uint8_t *)from, length, KEY_SCATTER, last);
}
