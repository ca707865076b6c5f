// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the rdma_cm tests share: the ends of a connection, made through librdmacm. */
#ifndef TESTS_CM_ENDS_H
#define TESTS_CM_ENDS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>

#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>

enum {
	PATIENCE_MS = 60000,
	QUEUE_DEPTH = 8,
	SLOT_BYTES = 64,
	REJECT_NO_LISTENER = 8,
	REJECT_BY_CONSUMER = 28,
};

#define assert_ok(call) assert_return_code(call, errno)
#define assert_fails(call, error)                                                                  \
	do {                                                                                       \
		assert_int_equal(call, -1);                                                        \
		assert_int_equal(errno, error);                                                    \
	} while (0)

/* For going past the library, whose headers clash with the kernel's. */
enum {
	UCMA_CREATE_ID = 0,
	UCMA_DISCONNECT = 10,
	UCMA_GET_EVENT = 12,
	UCMA_NO_SUCH_COMMAND = 99,
};

struct ucma_command {
	uint32_t command;
	uint16_t in_bytes, out_bytes;
	uint64_t body[3];
};

/* An id on a channel of its own. */
struct end {
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	char slots[QUEUE_DEPTH][SLOT_BYTES];
	/* A copy of the latest event. */
	struct rdma_cm_event event;
	uint8_t private_data[256];
};

/* The address at which ends_connect() has both ends. */
extern const char *own_host;

bool readable(int fd, int timeout_ms);
struct sockaddr *address_of(const char *host, uint16_t port);

void end_open(struct end *end);
void end_close(struct end *end);
void end_expect(struct end *end, enum rdma_cm_event_type type, int status);
void end_add_qp(struct end *end);

/* Returns the port. */
uint16_t end_listen(struct end *end, const char *host);
/* Opens the end, resolves its route and gives it a QP. */
void end_aim(struct end *end, const char *host, uint16_t port);
/* Makes @end of the listener's next request, with a QP. */
void end_take_request(struct end *end, struct end *listener);
void ends_connect(struct end *active, struct end *passive);

void end_post_receive(struct end *end, int slot);
/* Sends a message, and checks that it arrives. */
void ends_exchange(struct end *from, struct end *to);

#endif
