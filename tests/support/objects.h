// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Verbs objects that belong to the running test. Its end destroys them, newest first. */
#ifndef TESTS_SUPPORT_OBJECTS_H
#define TESTS_SUPPORT_OBJECTS_H

#include <stddef.h>
#include <stdint.h>

#include <infiniband/verbs.h>

#define ALL_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

enum object_kind {
	OBJECT_MEMORY,
	OBJECT_CONTEXT,
	OBJECT_TD,
	OBJECT_PD,
	OBJECT_MR,
	OBJECT_MW,
	OBJECT_DM,
	OBJECT_AH,
	OBJECT_CHANNEL,
	OBJECT_CQ,
	OBJECT_SRQ,
	OBJECT_QP,
};

/* Takes over what a verb has just returned, failing the test if that is NULL. */
#define own(object)                                                                                \
	((__typeof__(object))own_object(object, #object, _Generic((object),                        \
		struct ibv_context *: OBJECT_CONTEXT,                                              \
		struct ibv_td *: OBJECT_TD,                                                        \
		struct ibv_pd *: OBJECT_PD,                                                        \
		struct ibv_mr *: OBJECT_MR,                                                        \
		struct ibv_mw *: OBJECT_MW,                                                        \
		struct ibv_dm *: OBJECT_DM,                                                        \
		struct ibv_ah *: OBJECT_AH,                                                        \
		struct ibv_comp_channel *: OBJECT_CHANNEL,                                         \
		struct ibv_cq *: OBJECT_CQ,                                                        \
		struct ibv_cq_ex *: OBJECT_CQ,                                                     \
		struct ibv_srq *: OBJECT_SRQ,                                                      \
		struct ibv_qp *: OBJECT_QP,                                                        \
		void *: OBJECT_MEMORY)))
__attribute__((returns_nonnull)) void *own_object(void *object, const char *call,
						  enum object_kind kind);

/* Hands an object back to the caller, to destroy. */
void disown(void *object);
void destroy(void *object);
void destroy_all(void);

struct ibv_pd *make_pd(void);
struct ibv_mr *make_mr(struct ibv_pd *pd, void *address, size_t bytes, unsigned int access);
struct ibv_comp_channel *make_channel(void);
/* With MANA_TEST_API=extended it is an ibv_cq_ex. */
struct ibv_cq *make_cq(int entries, struct ibv_comp_channel *channel);
/* An ibv_cq_ex with these flags of ibv_create_cq_ex(), in @parent unless that is NULL. */
struct ibv_cq *make_cq_in(struct ibv_pd *parent, int entries, struct ibv_comp_channel *channel,
			  uint32_t flags);
/* A parent domain over dut.pd, with these allocators and @context for them. */
struct ibv_pd *
make_allocating_domain(void *(*allocate)(struct ibv_pd *, void *, size_t, size_t, uint64_t),
		       void (*release)(struct ibv_pd *, void *, void *, uint64_t), void *context);
/* A parent domain over dut.pd, with a thread domain of its own. */
struct ibv_pd *make_thread_domain(void);
struct ibv_srq *make_srq(uint32_t max_wr, uint32_t max_sge);

/* Page-aligned memory that holds the pattern of @seed. */
void *make_memory(size_t bytes, uint32_t seed);

/* No two seeds, and no two places in one pattern, look alike. */
void fill_pattern(void *memory, size_t bytes, uint32_t seed);
/* Checks that @memory holds what lies at @offset in the pattern. */
void expect_pattern(const void *memory, size_t bytes, uint32_t seed, size_t offset);

#endif
