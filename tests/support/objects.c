// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps the list of a test's objects, and makes the simple ones. */
#include "tests/support/support.h"

#include <unistd.h>

static struct owned {
	void *object;
	enum object_kind kind;
} owned[1 << 16];
static size_t owned_count;

void *own_object(void *object, const char *call, enum object_kind kind)
{
	if (!object)
		stop("%s: %s", call, strerror(errno));
	require(owned_count < COUNT_OF(owned));
	owned[owned_count++] = (struct owned){ object, kind };
	return object;
}

static struct owned take(const void *object)
{
	for (size_t i = owned_count; i--;) {
		struct owned found = owned[i];

		if (found.object == object) {
			memmove(&owned[i], &owned[i + 1], (--owned_count - i) * sizeof(found));
			return found;
		}
	}
	stop("the test does not own %p", object);
}

void disown(void *object)
{
	take(object);
}

static int release(void *object, enum object_kind kind)
{
	switch (kind) {
	case OBJECT_MEMORY:
		free(object);
		return 0;
	case OBJECT_CONTEXT:
		return ibv_close_device(object);
	case OBJECT_TD:
		return ibv_dealloc_td(object);
	case OBJECT_PD:
		return ibv_dealloc_pd(object);
	case OBJECT_MR:
		return ibv_dereg_mr(object);
	case OBJECT_MW:
		return ibv_dealloc_mw(object);
	case OBJECT_DM:
		return ibv_free_dm(object);
	case OBJECT_AH:
		return ibv_destroy_ah(object);
	case OBJECT_CHANNEL:
		return ibv_destroy_comp_channel(object);
	case OBJECT_CQ:
		return ibv_destroy_cq(object);
	case OBJECT_SRQ:
		return ibv_destroy_srq(object);
	case OBJECT_QP:
		return ibv_destroy_qp(object);
	}
	return EINVAL;
}

void destroy(void *object)
{
	enum object_kind kind = take(object).kind;
	int error = release(object, kind);

	if (error)
		stop("destroying an object of kind %d: %s", kind, strerror(error));
}

void destroy_all(void)
{
	/* QPs go first, so that no memory is freed under DMA. */
	for (size_t i = owned_count; i--;)
		if (owned[i].kind == OBJECT_QP)
			destroy(owned[i].object);
	while (owned_count)
		destroy(owned[owned_count - 1].object);
}

struct ibv_pd *make_pd(void)
{
	return own(ibv_alloc_pd(dut.context));
}

struct ibv_mr *make_mr(struct ibv_pd *pd, void *address, size_t bytes, unsigned int access)
{
	return own(ibv_reg_mr_iova2(pd, address, bytes, (uintptr_t)address, access));
}

struct ibv_comp_channel *make_channel(void)
{
	return own(ibv_create_comp_channel(dut.context));
}

struct ibv_cq *make_cq_in(struct ibv_pd *parent, int entries, struct ibv_comp_channel *channel,
			  uint32_t flags)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = entries,
		.channel = channel,
		.wc_flags = COMMON_WC_FIELDS,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS | (parent ? IBV_CQ_INIT_ATTR_MASK_PD : 0),
		.flags = flags,
		.parent_domain = parent,
	};

	return ibv_cq_ex_to_cq(own(ibv_create_cq_ex(dut.context, &attr)));
}

struct ibv_cq *make_cq(int entries, struct ibv_comp_channel *channel)
{
	if (have(CLASSIC_API))
		return own(ibv_create_cq(dut.context, entries, NULL, channel, 0));
	return make_cq_in(NULL, entries, channel, 0);
}

struct ibv_pd *
make_allocating_domain(void *(*allocate)(struct ibv_pd *, void *, size_t, size_t, uint64_t),
		       void (*release)(struct ibv_pd *, void *, void *, uint64_t), void *context)
{
	struct ibv_parent_domain_init_attr attr = {
		.pd = dut.pd,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = allocate,
		.free = release,
		.pd_context = context,
	};

	return own(ibv_alloc_parent_domain(dut.context, &attr));
}

struct ibv_pd *make_thread_domain(void)
{
	struct ibv_td_init_attr td = {};
	struct ibv_parent_domain_init_attr attr = { .pd = dut.pd };

	attr.td = own(ibv_alloc_td(dut.context, &td));
	return own(ibv_alloc_parent_domain(dut.context, &attr));
}

struct ibv_srq *make_srq(uint32_t max_wr, uint32_t max_sge)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = max_wr, .max_sge = max_sge } };

	return own(ibv_create_srq(dut.pd, &init));
}

void *make_memory(size_t bytes, uint32_t seed)
{
	size_t page = sysconf(_SC_PAGESIZE);
	void *memory = own(aligned_alloc(page, (bytes + page - 1) / page * page));

	fill_pattern(memory, bytes, seed);
	return memory;
}

static uint64_t pattern_word(uint32_t seed, size_t index)
{
	uint64_t word = (((uint64_t)seed << 32) + index + 1) * 0x9e3779b97f4a7c15;

	return (word ^ word >> 32) * 0xbf58476d1ce4e5b9 ^ word >> 29;
}

void fill_pattern(void *memory, size_t bytes, uint32_t seed)
{
	size_t whole = bytes / 8;
	uint64_t word;

	for (size_t i = 0; i < whole; i++) {
		word = pattern_word(seed, i);
		memcpy((char *)memory + 8 * i, &word, 8);
	}
	word = pattern_word(seed, whole);
	memcpy((char *)memory + 8 * whole, &word, bytes % 8);
}

void expect_pattern(const void *memory, size_t bytes, uint32_t seed, size_t offset)
{
	for (size_t done = 0, step; done < bytes; done += step) {
		size_t skip = (offset + done) % 8;
		uint64_t word = pattern_word(seed, (offset + done) / 8);
		const char *got = (const char *)memory + done;

		step = 8 - skip < bytes - done ? 8 - skip : bytes - done;
		if (step == 8 ? memcmp(got, &word, 8) : memcmp(got, (char *)&word + skip, step))
			stop("wrong data near byte %zu of %zu", done, bytes);
	}
}
