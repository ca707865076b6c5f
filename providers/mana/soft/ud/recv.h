// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The receive queue of a UD QP, which is its own or an SRQ. */
#ifndef MANA_SOFT_UD_RECV_H
#define MANA_SOFT_UD_RECV_H

#include "soft/ud/qp.h"

int mana_ud_post_recv(struct mana_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

/* These need the receiver's lock. */
uint32_t mana_ud_rq_room(struct mana_ud_qp *ud);
bool mana_ud_rq_deliver(struct mana_ud_qp *ud, struct mana_ud_datagram *datagram,
			const struct mana_ud_header *header);
void mana_ud_rq_flush(struct mana_ud_qp *ud);
void mana_ud_rq_discard(struct mana_ud_qp *ud);

#endif
