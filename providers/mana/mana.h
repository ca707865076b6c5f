// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The provider's top layer: the verbs that pick an implementation, and the context's thread. */
#ifndef MANA_H
#define MANA_H

#include "core/context.h"

/* device.c */
bool mana_is_our_context(struct ibv_context *ibv);

/* listing.c: whether libibverbs is to list the device. */
bool mana_match_device(struct verbs_sysfs_device *sysfs);

/* query_device.c */
int mana_query_device_ex(struct ibv_context *ibv, const struct ibv_query_device_ex_input *input,
			 struct ibv_device_attr_ex *attr, size_t attr_bytes);

/* cq_verbs.c */
struct ibv_cq *mana_create_cq(struct ibv_context *ibv, int cqe, struct ibv_comp_channel *channel,
			      int vector);
struct ibv_cq_ex *mana_create_cq_ex(struct ibv_context *ibv, struct ibv_cq_init_attr_ex *attr);

/* qp_verbs.c */
struct ibv_qp *mana_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
struct ibv_qp *mana_create_qp_ex(struct ibv_context *ibv, struct ibv_qp_init_attr_ex *attr);
int mana_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask);
int mana_query_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init_attr);
int mana_destroy_qp(struct ibv_qp *ibv);

/* status.c. A context works without its page. Only its thread refreshes that, under the lock. */
void mana_status_open(struct mana_context *ctx);
void mana_status_refresh(struct mana_context *ctx);
void mana_status_close(struct mana_context *ctx);

/* thread.c. A forked child has the thread's descriptors, but not the thread. */
int mana_thread_start(struct mana_context *ctx);
void mana_thread_stop(struct mana_context *ctx);
void mana_thread_close_inherited(struct mana_context *ctx);
void mana_take_async_event(struct ibv_context *ibv, struct ibv_async_event *event);

#endif
