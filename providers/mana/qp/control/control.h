// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The control side of QPs. Everything here needs the control lock. */
#ifndef MANA_QP_CONTROL_H
#define MANA_QP_CONTROL_H

#include "qp/data/rc.h"

/* attr.c, for any kind of QP */
const char *mana_address_problem(struct mana_context *ctx, const struct ibv_ah_attr *attr);
const char *mana_qp_attr_problem(struct mana_qp *qp, enum ibv_qp_state from, enum ibv_qp_state to,
				 const struct ibv_qp_attr *attr, int mask);
int mana_qp_refuse_modify(struct mana_qp *qp, int err, enum ibv_qp_state from, enum ibv_qp_state to,
			  int mask, const char *why);
void mana_qp_attr_merge(struct ibv_qp_attr *kept, const struct ibv_qp_attr *attr, int mask);
int mana_qp_kernel_modify(struct mana_qp *qp, const struct ibv_qp_attr *attr, int mask);

/* command.c, likewise */
struct mana_kernel_qp_attr {
	struct ibv_qp_cap cap;
	uint32_t send_cq_handle;
	uint32_t recv_cq_handle;
	const struct ibv_rwq_ind_table *table;
};

int mana_qp_kernel_create(struct mana_qp *qp, const struct mana_kernel_qp_attr *attr,
			  struct uverbs_span driver_req, struct uverbs_span driver_resp);
int mana_qp_kernel_destroy(struct mana_qp *qp);

/* create.c and rings.c */
extern const struct mana_qp_ops mana_rc_ops;
int mana_qp_make_queues(struct mana_rc_qp *qp, struct ibv_qp_cap cap, bool extended);

/* state.c */
void mana_qp_rewind(struct mana_rc_qp *qp);
void mana_qp_mute(struct mana_rc_qp *qp);
void mana_qp_unmute(struct mana_rc_qp *qp);
void mana_qp_set_in_table(struct mana_rc_qp *qp, struct mana_rc_qp *entry);
void mana_qp_discard(struct mana_rc_qp *qp, bool for_good);
int mana_rc_modify(struct mana_qp *base, const struct ibv_qp_attr *attr, int mask);
enum ibv_qp_state mana_rc_query_state(struct mana_qp *base);

/* error.c. Raises an async event about the QP; IBV_EVENT_QP_FATAL only once per connection. */
void mana_qp_raise_event(struct mana_rc_qp *qp, enum ibv_event_type type);

/* The deferred work of mana_qp_fail_later(): logs, raises any event, and moves to ERR. */
void mana_qp_finish_failure(struct mana_deferred *work);

/* For a QP that the device has stopped: tells the kernel, and enters ERR whatever it says. */
void mana_qp_halted(struct mana_rc_qp *qp);

/* Handles the kernel's IBV_EVENT_QP_FATAL. */
void mana_qp_fatal_event(struct mana_qp *base);

/* Call before a move to ERR that the device has not caused. */
void mana_qp_ask_for_progress(struct mana_rc_qp *qp);

/* Asks the kernel to move the QP to ERR, and enters ERR if DMA has then stopped. */
int mana_qp_force_error(struct mana_rc_qp *qp);

/* Our side of ERR, with no command: sets the state and starts the flush. */
void mana_qp_enter_error(struct mana_rc_qp *qp);

/* error_scan.c. Once started, the tick scans for as long as the context has a QP. */
void mana_error_scan_qp(struct mana_rc_qp *qp);
void mana_error_scan_start(struct mana_context *ctx);
uint64_t mana_error_scan_tick(struct mana_context *ctx, uint64_t now_ms);

/* stage_watch.c. Stop watching with the QP's posters shut out. */
void mana_stage_watch(struct mana_deferred *work);
void mana_stage_unwatch(struct mana_stage *stage);
uint64_t mana_stages_tick(struct mana_context *ctx, uint64_t now_ms);

/* kernel_events.c */
void mana_kernel_events_read(struct mana_context *ctx);

#endif
