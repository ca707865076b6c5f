// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The rules of an SRQ. They are those of one in hardware, with the exceptions in libmana(7):
 *
 * - QPs that compete for the last WRs may acknowledge a message before it has one. It then waits,
 *   and is lost only if its QP is reset or destroyed first.
 * - A WR that is too short, or whose MR goes after its post, may fail the receiver alone.
 * - A message may fail if it is larger than any WR was when its QP could first receive.
 */
#ifndef TESTS_SIMULATION_SRQ_REFERENCE_H
#define TESTS_SIMULATION_SRQ_REFERENCE_H

#include "tests/simulation/reference.h"

/* @ample says that nothing limits the provider's memory. */
void srq_begin(struct party *party, bool ample);
void srq_add_member(struct party *member);
void srq_note_bystanders(void);

/* Whether the SRQ is sure to refuse another WR. */
bool srq_is_full(void);
/* Whether it is sure to have a WR for every message that has been posted. */
bool srq_has_wrs_for_all(void);
bool srq_has_a_spare_wr(void);

void srq_note_post(uint32_t offered, uint32_t taken, int error);
/* The MR of every WR that is now in the SRQ is gone. */
void srq_note_deregistration(void);
void srq_note_limit(uint32_t limit);

/* These two follow note_post() and note_completion() for the peer of a member. */
void srq_note_sends(struct party *member, uint32_t taken);
void srq_note_send_completion(struct party *member, const struct ibv_wc *wc);

/* Returns what note_completion() does. */
const struct request *srq_note_completion(struct party *member, const struct ibv_wc *wc);
void srq_note_empty_cq(const struct ibv_cq *cq);
/* A drain of the member has returned 0. */
void srq_note_drained(struct party *member);

/* @member is NULL for an event of the SRQ itself. */
void srq_note_event(struct party *member, enum ibv_event_type type);
void srq_note_no_more_events(void);
void srq_note_discard(struct party *member);

/* These come before and after note_reset(). The second is for a new member too. */
void srq_note_reset(struct party *member);
void srq_note_new_life(struct party *member);

/* Every member has failed, and every CQ is empty. */
void srq_check_aftermath(void);

#endif
