// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds the QP that a CQE names, in a table of two levels. A poller reads it with only its CQ's
 * lock. Therefore a leaf is not freed until the context closes, and a QP is removed only under the
 * locks of both of its CQs.
 */
#ifndef MANA_QP_TABLE_H
#define MANA_QP_TABLE_H

#include "hw/gdma.h"

#define MANA_QP_TABLE_TOP GENMASK(24, 13)
#define MANA_QP_TABLE_LEAF GENMASK(12, 2)
static_assert((MANA_QP_TABLE_TOP | MANA_QP_TABLE_LEAF | GDMA_QUEUE_ROLE) == GDMA_CQE_QUEUE, "key");

struct mana_qp_leaf {
	struct mana_rc_qp *_Atomic qp[1 << __builtin_popcountll(MANA_QP_TABLE_LEAF)];
};

struct mana_qp_table {
	struct mana_qp_leaf *_Atomic leaf[1 << __builtin_popcountll(MANA_QP_TABLE_TOP)];
};

/* @queue is a queue as a CQE names it; its other bits do not matter. */
static inline struct mana_rc_qp *mana_qp_table_find(struct mana_qp_table *table, uint32_t queue)
{
	struct mana_qp_leaf *leaf = load_acquire(&table->leaf[field_get(MANA_QP_TABLE_TOP, queue)]);

	/* This is index * sizeof(pointer). Scaling the bits where they lie saves a shift. */
	size_t offset =
		(queue & MANA_QP_TABLE_LEAF) * (sizeof(leaf->qp[0]) / (GDMA_QUEUE_ROLE + 1));

	return load_acquire((struct mana_rc_qp * _Atomic *)((char *)leaf + offset));
}

/* These need the control lock. Once an entry is reserved, setting it cannot fail. */
void mana_qp_table_init(struct mana_qp_table *table);
int mana_qp_table_reserve(struct mana_qp_table *table, uint32_t queue);
void mana_qp_table_set(struct mana_qp_table *table, uint32_t queue, struct mana_rc_qp *qp);
void mana_qp_table_free(struct mana_qp_table *table);

#endif
