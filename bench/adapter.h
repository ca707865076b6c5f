// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The adapter's part in a round. A program links one implementation of this. */
#ifndef BENCH_ADAPTER_H
#define BENCH_ADAPTER_H

#include "bench/rig.h"

/* Opens the device, whose provider must come from within @provider_folder. */
struct ibv_context *adapter_open(const char *provider_folder);

/* Takes the lane's new QP to RTS. */
void adapter_connect(struct rig *rig, struct lane *lane);

/* Carries out the sends of this round, and writes their CQEs. */
void adapter_send(struct rig *rig, struct lane *lane);

/* Delivers a message for each receive of this round. Its first and last words are @stamp. */
void adapter_receive(struct rig *rig, struct lane *lane, uint64_t stamp);

/* Called when a poll has come up short. Ends the program if nothing more is to come. */
void adapter_continue(struct rig *rig);

#endif
