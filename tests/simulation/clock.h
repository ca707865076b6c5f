// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The time of a run, which passes only when the simulated program says so. */
#ifndef TESTS_SIMULATION_CLOCK_H
#define TESTS_SIMULATION_CLOCK_H

#include <stdint.h>

#define NS_PER_US 1000ULL
#define LONGEST_DELAY_US 50

uint64_t simulated_ns(void);
/* A number that puts what the program does in order. */
uint64_t next_moment(void);

void pass_time(uint64_t ns);
void pass_to_next_timer(void);

/* For a loop that waits for something. It starts as zero. */
struct wait {
	uint64_t progress;
	uint64_t idle_ns;
};
/* Lets some time pass, and fails with @complaint if nothing has got anywhere for seconds. */
void wait_on(struct wait *wait, const char *complaint);

/* No verb may return with a doorbell unflushed. */
void check_doorbells(void);

/* These let the provider's own threads finish, so that a run is the same each time. */
void await_provider(void);
void await_datagrams(void);

#endif
