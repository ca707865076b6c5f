// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Direct verbs for the Microsoft Azure Network Adapter: see manadv(7). Link with -lmana.
 *
 * Everything above "libmana's own" is compatible with rdma-core 44 to 65, in source and binary.
 */
#ifndef INFINIBAND_MANADV_H
#define INFINIBAND_MANADV_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include <infiniband/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

enum manadv_set_ctx_attr_type {
	MANADV_CTX_ATTR_BUF_ALLOCATORS = 0,
};

struct manadv_ctx_allocators {
	void *(*alloc)(size_t size, void *data);
	void (*free)(void *ptr, void *data);
	void *data;
};

int manadv_set_context_attr(struct ibv_context *context, enum manadv_set_ctx_attr_type type,
			    void *attr);

struct manadv_qp {
	void *sq_buf;
	uint32_t sq_count;
	uint32_t sq_size;
	uint32_t sq_id;
	uint32_t tx_vp_offset;
	void *db_page;
};

struct manadv_cq {
	void *buf;
	uint32_t count;
	uint32_t cq_id;
};

struct manadv_rwq {
	void *buf;
	uint32_t count;
	uint32_t size;
	uint32_t wq_id;
	void *db_page;
};

struct manadv_pd {
	uint32_t pdn;
};

struct manadv_obj {
	struct {
		struct ibv_qp *in;
		struct manadv_qp *out;
	} qp;
	struct {
		struct ibv_cq *in;
		struct manadv_cq *out;
	} cq;
	struct {
		struct ibv_wq *in;
		struct manadv_rwq *out;
	} rwq;
	struct {
		struct ibv_pd *in;
		struct manadv_pd *out;
	} pd;
};

enum manadv_obj_type {
	MANADV_OBJ_QP = 1 << 0,
	MANADV_OBJ_CQ = 1 << 1,
	MANADV_OBJ_RWQ = 1 << 2,
	MANADV_OBJ_PD = 1 << 3,
};

int manadv_init_obj(struct manadv_obj *obj, uint64_t obj_type);

enum {
	MANADV_PD_FLAGS_SHORT_PDN = 1 << 0,
};

struct ibv_pd *manadv_alloc_pd(struct ibv_context *context, uint32_t flags);

/* libmana's own. */

enum manadv_wqe_format {
	MANADV_WQE_LEGACY,
	MANADV_WQE_EXTENDED,
};

enum manadv_kernel_feature {
	MANADV_KERNEL_PD_NUMBER = 1 << 0,
	MANADV_KERNEL_RC_EXTENSIONS = 1 << 1,
	MANADV_KERNEL_NO_ROLLBACK = 1 << 2,
	MANADV_KERNEL_FAST_REGISTRATION = 1 << 3,
};

struct manadv_context {
	uint64_t comp_mask;	  /* Must be 0. */
	uint64_t kernel_features; /* enum manadv_kernel_feature */
	uint32_t wqe_format;	  /* What a new RC QP tries first: enum manadv_wqe_format. */
	uint32_t max_send_sge;
	uint32_t max_inline_data;
	uint32_t srq_depth;
	uint32_t srq_min_bytes;
	uint32_t srq_max_bytes;
};

int manadv_query_context(struct ibv_context *context, struct manadv_context *attr);

/* Returns the QP's enum manadv_wqe_format, or -1 with errno set. */
int manadv_qp_wqe_format(struct ibv_qp *qp);

/* Names a completion's vendor_err. Never returns NULL. */
const char *manadv_vendor_err_str(uint32_t vendor_err);

/* The resource_type that a parent domain's allocator sees. Its high half is MANA's driver id. */
#define MANADV_RES_TYPE_QP (UINT64_C(20) << 32 | 1)
#define MANADV_RES_TYPE_CQ (UINT64_C(20) << 32 | 2)
#define MANADV_RES_TYPE_RWQ (UINT64_C(20) << 32 | 3)
#define MANADV_RES_TYPE_INLINE (UINT64_C(20) << 32 | 4)
#define MANADV_RES_TYPE_SRQ (UINT64_C(20) << 32 | 5)

#ifdef __cplusplus
}
#endif

#endif
