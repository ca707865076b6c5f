// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Changes to the table of QPs. */
#include "hw/qp_table.h"

#include <errno.h>
#include <stdlib.h>

/* Every slot that has no leaf yet points here, so that a lookup need not test for NULL. */
static struct mana_qp_leaf empty_leaf;

void mana_qp_table_init(struct mana_qp_table *table)
{
	for (size_t i = 0; i < ARRAY_SIZE(table->leaf); i++)
		store_relaxed(&table->leaf[i], &empty_leaf);
}

int mana_qp_table_reserve(struct mana_qp_table *table, uint32_t queue)
{
	struct mana_qp_leaf *_Atomic *slot = &table->leaf[field_get(MANA_QP_TABLE_TOP, queue)];
	struct mana_qp_leaf *leaf;

	if (load_relaxed(slot) != &empty_leaf)
		return 0;
	leaf = calloc(1, sizeof(*leaf));
	if (!leaf)
		return ENOMEM;
	store_release(slot, leaf);
	return 0;
}

void mana_qp_table_set(struct mana_qp_table *table, uint32_t queue, struct mana_rc_qp *qp)
{
	struct mana_qp_leaf *leaf = load_relaxed(&table->leaf[field_get(MANA_QP_TABLE_TOP, queue)]);

	store_release(&leaf->qp[field_get(MANA_QP_TABLE_LEAF, queue)], qp);
}

void mana_qp_table_free(struct mana_qp_table *table)
{
	for (size_t i = 0; i < ARRAY_SIZE(table->leaf); i++)
		if (load_relaxed(&table->leaf[i]) != &empty_leaf)
			free(load_relaxed(&table->leaf[i]));
}
