// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posts to an SRQ. */
#ifndef MANA_SOFT_SRQ_POST_H
#define MANA_SOFT_SRQ_POST_H

#include <infiniband/verbs.h>

int mana_post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

#endif
