// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The commands about memory: DMA regions, protection domains, keys and device memory. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "sim/pci/commands.h"

#define MAX_PAGE_ORDER 9 /* 2 MiB. */
#define MAX_REGION_PAGES (1U << 22)
#define MAX_DM_BYTES (16U << 20)

struct mr {
	struct object object;
	struct nic_mr model;
	uint64_t fast_pages[];
};

struct dm {
	struct object object;
	uint64_t length;
	uint8_t bytes[];
};

/* A page may be larger than the region, so only the part that the region uses must be mapped. */
static bool page_is_mapped(const struct adapter *adapter, const struct region *region,
			   uint64_t index, uint64_t address)
{
	uint64_t size = 1ULL << region->memory.page_shift;
	uint64_t start = index ? 0 : region->memory.start;
	uint64_t end = region->memory.start + region->memory.length - index * size;

	return address % size == 0 && guest_holds(&adapter->guest, address + start,
						  (end < size ? end : size) - start, false);
}

static uint32_t append_pages(struct command *c, struct region *region, const uint64_t *pages,
			     uint32_t count)
{
	size_t room = c->length - ((const char *)pages - (const char *)c->in);

	if (count > room / sizeof(*pages) || count > region->total_pages - region->page_count)
		return bad_command(c, "it counts more pages than it holds, or the region has");
	for (uint32_t i = 0; i < count; i++)
		if (!page_is_mapped(c->adapter, region, region->page_count + i, pages[i]))
			return driver_error(c->adapter, NIC_ERR_DMA,
					    "the page at %#" PRIx64 " is unaligned or not mapped",
					    pages[i]);
	memcpy(region->pages + region->page_count, pages, count * sizeof(*pages));
	region->page_count += count;
	return region->page_count < region->total_pages ? STATUS_MORE_PAGES : STATUS_OK;
}

static uint32_t create_region(struct command *c)
{
	const __auto_type in = &c->in->create_region;
	uint32_t shift = PAGE_SHIFT_4K + in->page_order, status;
	struct region *region;

	if (in->page_order > MAX_PAGE_ORDER || in->offset >> shift)
		return bad_command(c, "the page size or the offset is too large");
	if (!in->length || in->total_pages > MAX_REGION_PAGES)
		return STATUS_REFUSED;
	if (in->length > INT64_MAX ||
	    ((in->offset + in->length - 1) >> shift) + 1 != in->total_pages)
		return bad_command(c, "the pages do not add up to the length");

	region = object_new(c->adapter, OBJECT_REGION,
			    sizeof(*region) + in->total_pages * sizeof(*region->pages), 0);
	if (!region)
		return STATUS_REFUSED;
	region->memory = (struct nic_region){ in->offset, in->length, region->pages, shift };
	region->total_pages = in->total_pages;
	status = append_pages(c, region, in->pages, in->count);
	if (status == STATUS_REFUSED)
		return abandon(c, &region->object);
	c->out->created.handle = region->object.handle;
	return status;
}

static uint32_t add_pages(struct command *c)
{
	const __auto_type in = &c->in->add_pages;
	struct region *region = object_find(c->adapter, OBJECT_REGION, in->region);

	return region ? append_pages(c, region, in->pages, in->count) : STATUS_REFUSED;
}

static struct region *region_find(struct adapter *adapter, uint64_t handle)
{
	struct region *region = object_find(adapter, OBJECT_REGION, handle);

	if (!region || region->page_count == region->total_pages)
		return region;
	driver_error(adapter, NIC_ERR_COMMAND, "the region %#" PRIx64 " lacks pages", handle);
	return NULL;
}

struct region *ring_find(struct adapter *adapter, uint64_t handle)
{
	struct region *region = region_find(adapter, handle);

	if (!region || !region->memory.start)
		return region;
	driver_error(adapter, NIC_ERR_COMMAND, "the ring %#" PRIx64 " has an offset", handle);
	return NULL;
}

static uint32_t create_pd(struct command *c)
{
	struct pd *pd;

	/* Every number that the model gives is short. */
	if (c->in->pd_flags & ~(PD_ALLOWS_BUS_MRS | PD_ALLOWS_FAST_MRS | PD_SHORT_NUMBER))
		return bad_command(c, "it has an unknown flag");
	pd = object_new(c->adapter, OBJECT_PD, sizeof(*pd), BIT(ID_PD));
	if (!pd)
		return STATUS_REFUSED;
	pd->flags = c->in->pd_flags;
	c->out->created.handle = pd->object.handle;
	c->out->created.ids[0] = pd->object.ids[ID_PD];
	return STATUS_OK;
}

static bool describe_region_mr(struct command *c, struct nic_mr_attr *attr, struct object **backing)
{
	const __auto_type in = &c->in->create_mr;
	bool zero_based = in->type == NIC_MR_ZERO_BASED;
	struct region *region =
		region_find(c->adapter, zero_based ? in->zero_based.region : in->virtual.region);

	if (!region)
		return false;
	attr->region = region->memory;
	attr->iova = zero_based ? 0 : in->virtual.iova;
	attr->rights = zero_based ? in->zero_based.rights : in->virtual.rights;
	*backing = &region->object;
	return true;
}

static bool describe_device_mr(struct command *c, struct nic_mr_attr *attr, struct object **backing)
{
	const __auto_type in = &c->in->create_mr.device;
	struct dm *dm = object_find(c->adapter, OBJECT_DM, in->dm);

	if (!dm || in->offset > dm->length || in->length > dm->length - in->offset)
		return false;
	attr->device_memory = dm->bytes + in->offset;
	attr->region.length = in->length;
	attr->rights = in->rights;
	*backing = &dm->object;
	return true;
}

static bool pd_allows(struct command *c, const struct pd *pd, uint32_t flag)
{
	if (!(pd->flags & flag))
		bad_command(c, "the PD does not allow this type of MR");
	return pd->flags & flag;
}

/* Fills in what depends on the type. The backing is the region or device memory, if any. */
static bool describe_mr(struct command *c, const struct pd *pd, struct nic_mr_attr *attr,
			struct object **backing)
{
	const __auto_type in = &c->in->create_mr;

	switch (in->type) {
	case NIC_MR_BUS:
		attr->rights = NIC_LOCAL_READ | NIC_LOCAL_WRITE;
		return pd_allows(c, pd, PD_ALLOWS_BUS_MRS);
	case NIC_MR_FAST:
		attr->max_fast_pages = in->fast.pages;
		return pd_allows(c, pd, PD_ALLOWS_FAST_MRS) && !in->fast.zero &&
		       in->fast.pages <= NIC_MAX_FAST_PAGES;
	case NIC_MR_VIRTUAL:
	case NIC_MR_ZERO_BASED:
		return describe_region_mr(c, attr, backing);
	case NIC_MR_DEVICE:
		return describe_device_mr(c, attr, backing);
	case NIC_MR_WINDOW_1:
	case NIC_MR_WINDOW_2:
		return true;
	default:
		bad_command(c, "it has an unknown type");
		return false;
	}
}

static void release_mr(struct adapter *adapter, struct object *object)
{
	nic_mr_destroy(&adapter->nic, &((struct mr *)object)->model);
}

static uint32_t create_mr(struct command *c)
{
	struct pd *pd = object_find(c->adapter, OBJECT_PD, c->in->create_mr.pd);
	struct nic_mr_attr attr = { .type = c->in->create_mr.type };
	struct object *backing = NULL;
	struct mr *mr;

	if (!pd || !describe_mr(c, pd, &attr, &backing))
		return STATUS_REFUSED;
	mr = object_new(c->adapter, OBJECT_MR,
			sizeof(*mr) + attr.max_fast_pages * sizeof(*mr->fast_pages), BIT(ID_KEY));
	if (!mr)
		return STATUS_REFUSED;
	attr.pd = pd->object.ids[ID_PD];
	/* The tag varies, so that a dead key seldom opens the next MR with its index. */
	attr.key = mr->object.ids[ID_KEY] << 8 | (uint8_t)mr->object.handle;
	attr.fast_pages = mr->fast_pages;
	if (nic_mr_create(&c->adapter->nic, &mr->model, &attr))
		return abandon(c, &mr->object);

	mr->object.release = release_mr;
	object_use(&mr->object, &pd->object);
	if (backing && backing->kind == OBJECT_REGION)
		object_adopt(&mr->object, backing);
	else if (backing)
		object_use(&mr->object, backing);
	c->out->created.handle = mr->object.handle;
	c->out->created.ids[0] = c->out->created.ids[1] = attr.key;
	return STATUS_OK;
}

static uint32_t alloc_dm(struct command *c)
{
	uint64_t length = c->in->alloc_dm.length;
	struct dm *dm;

	if (!length || length > MAX_DM_BYTES)
		return STATUS_REFUSED;
	dm = object_new(c->adapter, OBJECT_DM, sizeof(*dm) + length, 0);
	if (!dm)
		return STATUS_REFUSED;
	dm->length = length;
	c->out->created.handle = dm->object.handle;
	return STATUS_OK;
}

static uint32_t destroy(struct command *c)
{
	static const enum object_kind kinds[] = {
		[CMD_DESTROY_REGION] = OBJECT_REGION,
		[CMD_DESTROY_PD] = OBJECT_PD,
		[CMD_DESTROY_MR] = OBJECT_MR,
		[CMD_DESTROY_DM] = OBJECT_DM,
	};

	return object_destroy(c->adapter,
			      object_find(c->adapter, kinds[c->in->header.code], c->in->handle));
}

const struct handler memory_handlers[] = {
	{ CMD_CREATE_REGION, create_region, THROUGH(create_region.count), NIC_CMD_OTHER },
	{ CMD_ADD_PAGES, add_pages, THROUGH(add_pages.unused), NIC_CMD_OTHER },
	{ CMD_DESTROY_REGION, destroy, THROUGH(handle), NIC_CMD_OTHER },
	{ CMD_CREATE_PD, create_pd, THROUGH(pd_flags), NIC_CMD_ALLOC_PD },
	{ CMD_DESTROY_PD, destroy, THROUGH(handle), NIC_CMD_DEALLOC_PD },
	{ CMD_CREATE_MR, create_mr, THROUGH(create_mr.virtual.rights), NIC_CMD_REG_MR },
	{ CMD_DESTROY_MR, destroy, THROUGH(handle), NIC_CMD_DEREG_MR },
	{ CMD_ALLOC_DM, alloc_dm, THROUGH(alloc_dm), NIC_CMD_ALLOC_DM },
	{ CMD_DESTROY_DM, destroy, THROUGH(handle), NIC_CMD_OTHER },
	{ 0 },
};
