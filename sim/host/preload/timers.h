// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs the provider's timers on the manual clock, for the contexts that have handed them over. */
#ifndef SIM_HOST_PRELOAD_TIMERS_H
#define SIM_HOST_PRELOAD_TIMERS_H

#include <stdint.h>

/* mana_sim_advance(). Called without the model's lock, since a timer may issue commands. */
uint64_t timers_advance(uint64_t ns);

void timers_closing(int fd);

#endif
