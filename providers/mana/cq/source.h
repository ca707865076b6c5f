// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completions that software makes. */
#ifndef MANA_CQ_SOURCE_H
#define MANA_CQ_SOURCE_H

#include "cq/cq.h"

void mana_cq_add_source(struct mana_cq *cq, struct mana_cq_source *source);
void mana_cq_remove_source(struct mana_cq *cq, struct mana_cq_source *source);
void mana_cq_poll_sources(struct mana_cq *cq, struct mana_wcs *wcs);
void mana_cq_flag(struct mana_cq *cq, unsigned int flag, bool on);
void mana_cq_overflowed(struct mana_cq *cq);
void mana_cq_note_armed(struct mana_cq *cq, uint32_t index);
bool mana_cq_claim_event(struct mana_cq *cq);

#endif
