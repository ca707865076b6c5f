// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The names, values and 64-bit layouts of manadv.h. Ours and rdma-core's must both compile. */
#include <assert.h>
#include <stddef.h>

#include MANADV_HEADER

#define VALUE(constant, value) static_assert((constant) == (value), #constant)
#define SIZE(type, bytes) VALUE(sizeof(struct type), bytes)
#define MEMBER(type, member, offset, member_type)                                                  \
	static_assert(offsetof(struct type, member) == (offset) &&                                 \
			      __builtin_types_compatible_p(__typeof__((struct type){}.member),     \
							   member_type),                           \
		      #type "." #member)
#define FUNCTION(name, type)                                                                       \
	static_assert(__builtin_types_compatible_p(__typeof__(name), type), #name)

FUNCTION(manadv_set_context_attr, int(struct ibv_context *, enum manadv_set_ctx_attr_type, void *));
VALUE(MANADV_CTX_ATTR_BUF_ALLOCATORS, 0);

SIZE(manadv_ctx_allocators, 24);
MEMBER(manadv_ctx_allocators, alloc, 0, void *(*)(size_t, void *));
MEMBER(manadv_ctx_allocators, free, 8, void (*)(void *, void *));
MEMBER(manadv_ctx_allocators, data, 16, void *);

FUNCTION(manadv_init_obj, int(struct manadv_obj *, uint64_t));
VALUE((enum manadv_obj_type)MANADV_OBJ_QP, 1);
VALUE(MANADV_OBJ_CQ, 2);
VALUE(MANADV_OBJ_RWQ, 4);

MEMBER(manadv_obj, qp.in, 0, struct ibv_qp *);
MEMBER(manadv_obj, qp.out, 8, struct manadv_qp *);
MEMBER(manadv_obj, cq.in, 16, struct ibv_cq *);
MEMBER(manadv_obj, cq.out, 24, struct manadv_cq *);
MEMBER(manadv_obj, rwq.in, 32, struct ibv_wq *);
MEMBER(manadv_obj, rwq.out, 40, struct manadv_rwq *);

SIZE(manadv_qp, 32);
MEMBER(manadv_qp, sq_buf, 0, void *);
MEMBER(manadv_qp, sq_count, 8, uint32_t);
MEMBER(manadv_qp, sq_size, 12, uint32_t);
MEMBER(manadv_qp, sq_id, 16, uint32_t);
MEMBER(manadv_qp, tx_vp_offset, 20, uint32_t);
MEMBER(manadv_qp, db_page, 24, void *);

SIZE(manadv_cq, 16);
MEMBER(manadv_cq, buf, 0, void *);
MEMBER(manadv_cq, count, 8, uint32_t);
MEMBER(manadv_cq, cq_id, 12, uint32_t);

SIZE(manadv_rwq, 32);
MEMBER(manadv_rwq, buf, 0, void *);
MEMBER(manadv_rwq, count, 8, uint32_t);
MEMBER(manadv_rwq, size, 12, uint32_t);
MEMBER(manadv_rwq, wq_id, 16, uint32_t);
MEMBER(manadv_rwq, db_page, 24, void *);

#if MANADV_RELEASE >= 65
FUNCTION(manadv_alloc_pd, struct ibv_pd *(struct ibv_context *, uint32_t));
VALUE(MANADV_PD_FLAGS_SHORT_PDN, 1);
VALUE(MANADV_OBJ_PD, 8);

SIZE(manadv_obj, 64);
MEMBER(manadv_obj, pd.in, 48, struct ibv_pd *);
MEMBER(manadv_obj, pd.out, 56, struct manadv_pd *);

SIZE(manadv_pd, 4);
MEMBER(manadv_pd, pdn, 0, uint32_t);
#endif
