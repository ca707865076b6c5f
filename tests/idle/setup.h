// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Set-up for programs that run over either provider. Any failure ends the program with a message.
 */
#ifndef TESTS_IDLE_SETUP_H
#define TESTS_IDLE_SETUP_H

#include <infiniband/verbs.h>

#define SETUP_PORT 1

/* Opens mana_0, and makes sure that its provider was loaded from within @provider_folder. */
struct ibv_context *setup_open(const char *provider_folder);

/* Takes @qp from RESET to RTS. @peer is on the same device, and may be @qp itself. */
void setup_connect(struct ibv_qp *qp, const struct ibv_qp *peer, enum ibv_mtu mtu, uint32_t psn);

#endif
