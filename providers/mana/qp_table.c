// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Changes to the table of QPs. */
#include "qp_table.h"

#include <errno.h>
#include <stdlib.h>

int mana_qp_table_reserve(struct mana_qp_table *table, uint32_t queue)
{
	struct mana_qp_leaf *_Atomic *leaf = &table->leaf[field_get(MANA_QP_TABLE_TOP, queue)];

	if (!load_relaxed(leaf))
		store_release(leaf, calloc(1, sizeof(struct mana_qp_leaf)));
	return load_relaxed(leaf) ? 0 : ENOMEM;
}

void mana_qp_table_set(struct mana_qp_table *table, uint32_t queue, struct mana_qp *qp)
{
	struct mana_qp_leaf *leaf = load_relaxed(&table->leaf[field_get(MANA_QP_TABLE_TOP, queue)]);

	store_release(&leaf->qp[field_get(MANA_QP_TABLE_LEAF, queue)], qp);
}

void mana_qp_table_free(struct mana_qp_table *table)
{
	for (size_t i = 0; i < ARRAY_SIZE(table->leaf); i++)
		free(load_relaxed(&table->leaf[i]));
}
