// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The rules of an SRQ. They are those of one in hardware, with the two exceptions in libmana(7):
 * QPs that compete for the last WRs may acknowledge early, and an error in a WR fails the receiver
 * alone. Either may end in messages being discarded, but never without a line on stderr.
 */
#ifndef TESTS_SIMULATION_SRQ_REFERENCE_H
#define TESTS_SIMULATION_SRQ_REFERENCE_H

#include "tests/simulation/reference.h"

/* @deep says that nothing has limited the number of a QP's private buffers. */
void srq_begin(struct party *party, bool deep);
void srq_add_member(struct party *member);

/* Whether the SRQ is sure to refuse another WR. */
bool srq_is_full(void);
/* Whether it is sure to have a WR for every message that has been posted. */
bool srq_has_wrs_for_all(void);

void srq_note_post(uint32_t offered, uint32_t taken, int error, uint64_t now_ns);
/* The MR of every WR that is now in the SRQ is gone. */
void srq_note_deregistration(void);
void srq_note_limit(uint32_t limit);

/* These two follow note_post() and note_completion() for the peer of a member. */
void srq_note_sends(struct party *member, uint32_t taken);
void srq_note_send_completion(struct party *member, const struct ibv_wc *wc);

void srq_note_completion(struct party *member, const struct ibv_wc *wc);
void srq_note_empty_cq(const struct ibv_cq *cq);
/* A drain of the member has returned 0. */
void srq_note_drained(struct party *member);

/* @member is NULL for an event of the SRQ itself. */
void srq_note_event(struct party *member, enum ibv_event_type type);
void srq_note_no_more_events(void);
void srq_note_discard(struct party *member, uint64_t now_ns);

/* These come before and after note_reset(). */
void srq_note_reset(struct party *member);
void srq_note_new_life(void);

/* Every member has been reset or closed. */
void srq_check_aftermath(void);

#endif
