// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UD QPs for tests, and a stranger who sends them datagrams through a socket of its own. */
#ifndef TESTS_UD_FIXTURE_H
#define TESTS_UD_FIXTURE_H

#include "tests/support/support.h"

#define QKEY 0x11223344
#define GRH_BYTES 40
#define HOP_LIMIT 37
#define TRAFFIC_CLASS 106

/* In RESET, and in RTS. */
struct end *make_idle_ud(const struct end_attr *attr);
struct end *make_ud(const struct end_attr *attr);
/* Two of them in RTS, each the other's peer. */
struct end *make_ud_pair(const struct end_attr *attr, const struct end_attr *peer_attr);

void move_ud(struct end *end, enum ibv_qp_state state);
void bring_ud_up(struct end *end);

union ibv_gid gid_at(uint8_t index);
struct ibv_ah *make_ah_to(uint8_t gid_index, union ibv_gid dest);
/* From the test's GID to itself. */
struct ibv_ah *make_ah(void);

uint32_t mtu_bytes(void);
uint16_t udp_port_of(const struct end *end);

/* A signalled SEND to the peer, from @offset of the buffer. */
struct ibv_send_wr *build_datagram(struct send *send, const struct end *from, struct ibv_ah *ah,
				   uint64_t id, size_t offset, uint32_t bytes);
/* Sends that from offset 0, and takes its completion. */
void send_datagram(struct end *from, struct ibv_ah *ah, uint32_t bytes);
/* Checks the next receive, which was posted at offset 0 and is the peer's send_datagram(). */
struct ibv_wc expect_datagram(struct end *to, uint64_t id, uint32_t bytes);
/*
 * @to has one receive, with id 0 and at offset 0. A datagram sent now must be the one to get it, so
 * whatever was sent before has been dropped.
 */
void expect_all_dropped(struct end *to);

/* A datagram as docs/ud.md describes it, written apart from the provider's encoder. */
struct forged_datagram {
	uint8_t bytes[8192];
	size_t length;
};
#define HEADER_BYTES 24
#define FLAGS_OFFSET 5
#define FLAG_PING 4
#define FLAG_PONG 8
#define FORGED_QPN 0x123402

void forge_datagram(struct forged_datagram *datagram, const struct end *to, uint16_t payload_bytes);
/* Sends to @to's UDP port at @address. Suits any thread, and returns false if the kernel refuses.
 */
bool send_forged(const struct forged_datagram *datagram, const struct end *to,
		 union ibv_gid address);

/* A plain socket on another loopback address, where a test plays the peer's provider. */
struct stand_in {
	int fd;
	struct ibv_ah *ah;
	uint32_t qp_num;
};

struct stand_in open_stand_in(uint8_t last_byte);
void send_to_stand_in(struct end *from, const struct stand_in *to, uint32_t bytes);
/* Sends from the stand-in's address and QP. */
void send_from_stand_in(const struct stand_in *from, struct forged_datagram *datagram,
			const struct end *to);
/* Waits for a datagram from @from, and checks every byte. */
void expect_at_stand_in(const struct stand_in *at, const struct end *from, uint8_t flags,
			uint16_t payload_bytes);

#endif
