// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the datapath of RC and UC QPs offers to the layers above. */
#ifndef MANA_QP_DATA_H
#define MANA_QP_DATA_H

#include "qp/data/rc.h"

/* send.c and send_ex.c */
int mana_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
uint64_t mana_send_ops(enum ibv_qp_type type, bool extended);
void mana_qp_offer_ex(struct mana_rc_qp *qp);

/* recv.c. Ringing tells the device of the receives that it has not heard of, under the RQ's lock.
 */
int mana_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
void mana_rq_ring(struct mana_rc_qp *qp);

/* poll.c, poll_ex.c and notify.c */
int mana_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc);
void mana_cq_offer_ex(struct mana_cq *cq);
int mana_req_notify_cq(struct ibv_cq *ibv, int solicited_only);

/*
 * unread.c, under the CQ's lock. One arms the PSN again for each QP that has a new ACK CQE in
 * @ring. The other removes the CQEs of a QP that the device has reset or destroyed, and needs the
 * control lock too.
 */
void mana_unread_index(struct mana_cq_ring *ring);
void mana_unread_remove(struct mana_rc_qp *qp, struct mana_cq_ring *ring);

#endif
