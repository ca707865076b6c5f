// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Binds a provider to the running libibverbs.
 *
 * The private ABI number does not tell the whole story: rdma-core 62 moved slots and kept 59. So
 * we measure the library before we register, and we look its private functions up by hand, because
 * the dynamic linker would kill a program that is linked to a provider that does not fit.
 */
#include "libibverbs/provider_abi.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define STRING_(x) #x
#define STRING(x) STRING_(x)

/* Picks this build's column of the table below. */
#if VERBS_RELEASE <= 58
#define SLOT(v39, v59, v62, v64, v65) v39
#elif VERBS_RELEASE <= 61
#define SLOT(v39, v59, v62, v64, v65) v59
#elif VERBS_RELEASE <= 63
#define SLOT(v39, v59, v62, v64, v65) v62
#elif VERBS_RELEASE == 64
#define SLOT(v39, v59, v62, v64, v65) v64
#else
#define SLOT(v39, v59, v62, v64, v65) v65
#endif

/* The library reads as many slots as it has, so we pass more than any release does. */
#define SLOTS 256

/*
 * Each op's slot in the library's table, and the public field to which the library copies it.
 * Releases only ever insert slots, so those with no such mirror are vouched for by their
 * neighbours.
 */
struct slot {
	uint16_t op_offset;
	uint16_t mirror_offset;
	uint8_t index;
};

#define OP(name, mirror, ...)                                                                      \
	{                                                                                          \
		offsetof(struct provider_ops, name), mirror, SLOT(__VA_ARGS__)                     \
	}
#define NO_MIRROR UINT16_MAX
#define PRIVATE(name, ...) OP(name, NO_MIRROR, __VA_ARGS__)
#define EXTENDED(name, ...) OP(name, offsetof(struct verbs_context, name), __VA_ARGS__)
#define INLINE(name, ...) OP(name, offsetof(struct verbs_context, context.ops.name), __VA_ARGS__)
#define COMPAT(name, ...)                                                                          \
	OP(name, offsetof(struct verbs_context, context.ops._compat_##name), __VA_ARGS__)

static const struct slot slots[] = {
	EXTENDED(alloc_dm, 1, 1, 1, 2, 2),
	INLINE(alloc_mw, 2, 3, 3, 4, 4),
	EXTENDED(alloc_parent_domain, 4, 5, 5, 6, 6),
	COMPAT(alloc_pd, 5, 6, 6, 7, 7),
	EXTENDED(alloc_td, 6, 7, 7, 8, 8),
	PRIVATE(async_event, 7, 8, 8, 9, 9),
	COMPAT(create_ah, 13, 14, 14, 15, 15),
	COMPAT(create_cq, 15, 16, 16, 17, 18),
	PRIVATE(create_cq_ex, 16, 17, 17, 18, 19),
	COMPAT(create_qp, 19, 20, 20, 21, 22),
	EXTENDED(create_qp_ex, 20, 21, 21, 22, 23),
	EXTENDED(create_rwq_ind_table, 21, 22, 22, 23, 24),
	COMPAT(create_srq, 22, 23, 23, 24, 25),
	EXTENDED(create_wq, 24, 25, 25, 26, 27),
	INLINE(dealloc_mw, 25, 27, 27, 28, 29),
	COMPAT(dealloc_pd, 26, 28, 28, 29, 30),
	EXTENDED(dealloc_td, 27, 29, 29, 30, 31),
	COMPAT(dereg_mr, 28, 30, 30, 31, 32),
	COMPAT(destroy_ah, 29, 31, 31, 32, 33),
	COMPAT(destroy_cq, 31, 33, 33, 34, 36),
	COMPAT(destroy_qp, 34, 36, 36, 37, 39),
	EXTENDED(destroy_rwq_ind_table, 35, 37, 37, 38, 40),
	COMPAT(destroy_srq, 36, 38, 38, 39, 41),
	EXTENDED(destroy_wq, 37, 39, 39, 40, 42),
	PRIVATE(free_context, 39, 41, 42, 44, 46),
	EXTENDED(free_dm, 40, 42, 43, 45, 47),
	COMPAT(modify_qp, 47, 49, 50, 52, 56),
	COMPAT(modify_srq, 49, 51, 52, 54, 58),
	INLINE(poll_cq, 53, 55, 56, 58, 62),
	INLINE(post_recv, 54, 56, 57, 59, 63),
	INLINE(post_send, 55, 57, 58, 60, 64),
	INLINE(post_srq_recv, 57, 59, 60, 62, 66),
	EXTENDED(query_device_ex, 58, 60, 61, 63, 69),
	PRIVATE(query_port, 60, 62, 63, 65, 71),
	COMPAT(query_qp, 61, 63, 65, 67, 73),
	COMPAT(query_srq, 64, 66, 68, 70, 76),
	EXTENDED(reg_dm_mr, 66, 68, 70, 72, 80),
	PRIVATE(reg_dmabuf_mr, 67, 69, 71, 73, 81),
	COMPAT(reg_mr, 68, 70, 72, 74, 82),
	INLINE(req_notify_cq, 69, 72, 74, 76, 84),
	COMPAT(rereg_mr, 70, 73, 75, 77, 85),
	COMPAT(resize_cq, 71, 74, 76, 78, 86),
};

#define SLOTS_USED (sizeof(slots) / sizeof(slots[0]))
static_assert(SLOTS_USED == sizeof(struct provider_ops) / sizeof(void *), "a slot for every op");

/* Set once, before the driver is registered. */
static struct {
	void (*register_driver)(const struct verbs_driver *driver);
	void *(*alloc_context)(struct ibv_device *device, int cmd_fd, size_t size_bytes,
			       void *context_offset, uint32_t driver_id);
	void (*set_ops)(struct verbs_context *context, const uintptr_t *table);
	void (*uninit_context)(struct verbs_context *context);
} library;

static void *private_function(const char *name)
{
	return dlvsym(RTLD_DEFAULT, name, "IBVERBS_PRIVATE_" STRING(VERBS_PRIVATE_ABI));
}

static bool find_functions(void)
{
	library.register_driver =
		private_function("verbs_register_driver_" STRING(VERBS_PRIVATE_ABI));
	library.alloc_context = private_function("_verbs_init_and_alloc_context");
	library.set_ops = private_function("verbs_set_ops");
	library.uninit_context = private_function("verbs_uninit_context");
	return library.register_driver && library.alloc_context && library.set_ops &&
	       library.uninit_context;
}

static uintptr_t pointer_at(const void *object, size_t offset)
{
	uintptr_t value;

	memcpy(&value, (const char *)object + offset, sizeof(value));
	return value;
}

/* Installs each slot's number as its op, and reads the numbers back. Nothing calls them. */
static bool slots_fit(struct verbs_context *context)
{
	uintptr_t table[SLOTS];

	for (size_t i = 0; i < SLOTS; i++)
		table[i] = i + 1;
	library.set_ops(context, table);

	for (const struct slot *slot = slots; slot < slots + SLOTS_USED; slot++)
		if (slot->mirror_offset != NO_MIRROR &&
		    pointer_at(context, slot->mirror_offset) != table[slot->index])
			return false;
	return true;
}

static bool qp_tail_fits(void)
{
	struct verbs_qp qp[2] = { { .mask = VERBS_QP_HAS_EX } };

	return ibv_qp_to_qp_ex(&qp[0].ibv);
}

/* Returns what is wrong with the running library, or NULL. Needs no device. */
static const char *probe(void)
{
	struct verbs_device device = { .references = 1 };
	struct verbs_context *context;
	bool fits;

	if (!find_functions())
		return "has another private ABI";
	context = library.alloc_context(&device.ibv, -1, 4 * sizeof(*context), NULL, 0);
	if (!context)
		return "is out of memory";
	fits = context->context.device == &device.ibv && slots_fit(context) && qp_tail_fits();
	provider_context_free(context);
	return fits ? NULL : "has another layout";
}

void provider_register(const struct verbs_driver *driver)
{
	const char *problem = probe();

	if (problem)
		fprintf(stderr,
			"lib%s: not loaded: built for rdma-core %d, and this libibverbs %s; rebuild against it\n",
			driver->name, VERBS_RELEASE, problem);
	else
		library.register_driver(driver);
}

void provider_context_set_ops(struct verbs_context *context, const struct provider_ops *ops)
{
	uintptr_t table[SLOTS] = { 0 };

	for (const struct slot *slot = slots; slot < slots + SLOTS_USED; slot++)
		table[slot->index] = pointer_at(ops, slot->op_offset);
	library.set_ops(context, table);
}

void *provider_context_alloc(struct ibv_device *device, int cmd_fd, size_t size_bytes,
			     uint32_t driver_id, const struct provider_ops *ops)
{
	struct verbs_context *context;

	context = library.alloc_context(device, cmd_fd, size_bytes, NULL, driver_id);
	if (context)
		provider_context_set_ops(context, ops);
	return context;
}

void provider_context_free(struct verbs_context *context)
{
	library.uninit_context(context);
	free(context);
}
