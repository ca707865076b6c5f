// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The measured work. */
#ifndef BENCH_ROUND_H
#define BENCH_ROUND_H

#include "bench/rig.h"

/* Posts, completes, polls and checks @count times over, each time on the rig's next QP. */
void run_rounds(struct rig *rig, unsigned int count);

#endif
