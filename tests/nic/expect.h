// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Assertions about a rig. */
#ifndef TESTS_NIC_EXPECT_H
#define TESTS_NIC_EXPECT_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/nic/rig.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define FOR_EACH(item, array)                                                                      \
	for (const __typeof__((array)[0]) *(item) = (array); (item) < (array) + ARRAY_SIZE(array); \
	     (item)++)

#define open_rig(...) rig_open((struct options){ __VA_ARGS__ })

/* Queue words of CQEs. */
enum {
	ON_SQ = 1 << 24 | SQ_ID,
	ON_RESPONDER_SQ = ON_SQ + 1,
	ON_MMQ = ON_SQ + 2,
	ON_RQ = RQ_ID,
	ON_REQUESTER_RQ = RQ_ID + 1,
};

const uint32_t *expect_cqe(struct side *side, uint32_t queue, uint32_t type);
const uint32_t *expect_error(struct side *side, uint32_t queue, uint32_t code);

/* Both CQs are empty, and there was no driver error. */
void expect_quiet(struct side *side);

/* Everything posted is acknowledged within ten seconds of the rig's time. Retires it. */
void expect_acked(struct side *side);

/* This span of the side's data holds the pattern of source, from its offset. */
void expect_data(const struct side *side, size_t offset, const struct side *source,
		 size_t source_offset, size_t length);

/* There was exactly one driver error, and it was this. */
void expect_mistake(const struct side *side, enum nic_driver_error error);

int move_qp(struct side *side, enum nic_qp_state state);

#endif
