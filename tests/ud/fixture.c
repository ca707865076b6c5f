// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes UD QPs, and sends to them. */
#include "tests/ud/fixture.h"

#include <netinet/in.h>
#include <unistd.h>

/* A length that no test uses otherwise. */
#define LAST_DATAGRAM_BYTES 7

struct end *make_idle_ud(const struct end_attr *given)
{
	struct end_attr attr = given ? *given : (struct end_attr){};

	attr.type = IBV_QPT_UD;
	return make_end(&attr);
}

void move_ud(struct end *end, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state, .port_num = dut.port, .qkey = QKEY };
	int mask = IBV_QP_STATE;

	if (state == IBV_QPS_INIT)
		mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
	if (state == IBV_QPS_RTS && state_of(end) == IBV_QPS_RTR)
		mask |= IBV_QP_SQ_PSN;
	assert_ok(ibv_modify_qp(end->qp, &attr, mask));
}

void bring_ud_up(struct end *end)
{
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		move_ud(end, state);
}

struct end *make_ud(const struct end_attr *attr)
{
	struct end *end = make_idle_ud(attr);

	bring_ud_up(end);
	return end;
}

struct end *make_ud_pair(const struct end_attr *attr, const struct end_attr *peer_attr)
{
	struct end *end = make_ud(attr);

	end->peer = make_ud(peer_attr);
	end->peer->peer = end;
	return end;
}

union ibv_gid gid_at(uint8_t index)
{
	union ibv_gid gid;

	assert_ok(ibv_query_gid(dut.context, dut.port, index, &gid));
	return gid;
}

/* With the odd values that UCX gives. */
struct ibv_ah *make_ah_to(uint8_t gid_index, union ibv_gid dest)
{
	struct ibv_ah_attr attr = {
		.grh = { .dgid = dest,
			 .flow_label = 0xffffffff,
			 .sgid_index = gid_index,
			 .hop_limit = HOP_LIMIT,
			 .traffic_class = TRAFFIC_CLASS },
		.dlid = 0xc000,
		.is_global = 1,
		.port_num = dut.port,
	};

	return own(ibv_create_ah(dut.pd, &attr));
}

struct ibv_ah *make_ah(void)
{
	return make_ah_to(dut.gid_index, dut.gid);
}

uint32_t mtu_bytes(void)
{
	struct ibv_port_attr port;

	assert_ok(ibv_query_port(dut.context, dut.port, &port));
	return 128U << port.active_mtu;
}

uint16_t udp_port_of(const struct end *end)
{
	return end->qp->qp_num >> 8;
}

struct ibv_send_wr *build_datagram(struct send *send, const struct end *from, struct ibv_ah *ah,
				   uint64_t id, size_t offset, uint32_t bytes)
{
	struct ibv_send_wr *wr = build_send(send, from, IBV_WR_SEND, id, offset, bytes);

	wr->wr.ud.ah = ah;
	wr->wr.ud.remote_qpn = from->peer->qp->qp_num;
	wr->wr.ud.remote_qkey = QKEY;
	return wr;
}

void send_datagram(struct end *from, struct ibv_ah *ah, uint32_t bytes)
{
	struct send send;

	assert_ok(submit(from, build_datagram(&send, from, ah, bytes, 0, bytes)));
	expect_success(from->send_cq, bytes);
}

struct ibv_wc expect_datagram(struct end *to, uint64_t id, uint32_t bytes)
{
	struct ibv_wc wc = expect_success(to->recv_cq, id);

	assert_int_equal(wc.opcode, IBV_WC_RECV);
	assert_int_equal(wc.byte_len, GRH_BYTES + bytes);
	assert_int_equal(wc.qp_num, to->qp->qp_num);
	assert_int_equal(wc.src_qp, to->peer->qp->qp_num);
	assert_true(wc.wc_flags & IBV_WC_GRH);
	expect_pattern(to->data + GRH_BYTES, bytes, to->peer->seed, 0);
	return wc;
}

void expect_all_dropped(struct end *to)
{
	send_datagram(to->peer, make_ah(), LAST_DATAGRAM_BYTES);
	expect_datagram(to, 0, LAST_DATAGRAM_BYTES);
	expect_empty(to->recv_cq);
	assert_int_equal(state_of(to), IBV_QPS_RTS);
}

static void put_be32(uint8_t *to, uint32_t value)
{
	value = htonl(value);
	memcpy(to, &value, sizeof(value));
}

void forge_datagram(struct forged_datagram *datagram, const struct end *to, uint16_t payload_bytes)
{
	uint8_t *bytes = datagram->bytes;

	*datagram = (struct forged_datagram){ .bytes = "MAUD\1",
					      .length = HEADER_BYTES + payload_bytes };
	bytes[6] = payload_bytes >> 8;
	bytes[7] = payload_bytes;
	put_be32(bytes + 8, HOP_LIMIT << 24 | to->qp->qp_num);
	put_be32(bytes + 12, TRAFFIC_CLASS << 24 | FORGED_QPN);
	put_be32(bytes + 16, QKEY);
	fill_pattern(bytes + HEADER_BYTES, payload_bytes, FORGED_QPN);
}

bool send_forged(const struct forged_datagram *datagram, const struct end *to,
		 union ibv_gid address)
{
	struct sockaddr_in6 dest = { .sin6_family = AF_INET6, .sin6_port = htons(udp_port_of(to)) };
	int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	ssize_t sent;

	if (fd < 0)
		return false;
	memcpy(&dest.sin6_addr, &address, sizeof(address));
	sent = sendto(fd, datagram->bytes, datagram->length, 0, (struct sockaddr *)&dest,
		      sizeof(dest));
	close(fd);
	return sent == (ssize_t)datagram->length;
}

struct stand_in open_stand_in(uint8_t last_byte)
{
	const union ibv_gid gid = { .raw = { [10] = 0xff, 0xff, 127, 0, 0, last_byte } };
	struct sockaddr_in address = { .sin_family = AF_INET };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	socklen_t bytes = sizeof(address);

	require(fd >= 0);
	memcpy(&address.sin_addr, gid.raw + 12, sizeof(address.sin_addr));
	assert_ok(bind(fd, (struct sockaddr *)&address, bytes));
	assert_ok(getsockname(fd, (struct sockaddr *)&address, &bytes));
	return (struct stand_in){ fd, make_ah_to(dut.gid_index, gid),
				  ntohs(address.sin_port) << 8 | 2 };
}

void send_to_stand_in(struct end *from, const struct stand_in *to, uint32_t bytes)
{
	struct send send;

	build_datagram(&send, from, to->ah, 1, 0, bytes)->wr.ud.remote_qpn = to->qp_num;
	assert_ok(submit(from, &send.wr));
	expect_success(from->send_cq, 1);
}

void send_from_stand_in(const struct stand_in *from, struct forged_datagram *datagram,
			const struct end *to)
{
	struct sockaddr_in dest = { .sin_family = AF_INET, .sin_port = htons(udp_port_of(to)) };

	memcpy(&dest.sin_addr, dut.gid.raw + 12, sizeof(dest.sin_addr));
	put_be32(datagram->bytes + 12, from->qp_num);
	assert_int_equal(sendto(from->fd, datagram->bytes, datagram->length, 0,
				(struct sockaddr *)&dest, sizeof(dest)),
			 datagram->length);
}

void expect_at_stand_in(const struct stand_in *at, const struct end *from, uint8_t flags,
			uint16_t payload_bytes)
{
	uint8_t header[HEADER_BYTES] = { 'M',	       'A', 'U', 'D', 1, flags, payload_bytes >> 8,
					 payload_bytes };
	uint8_t got[8192];

	put_be32(header + 8, at->qp_num);
	put_be32(header + 12, from->qp->qp_num);
	if (flags != FLAG_PONG) {
		header[8] = HOP_LIMIT;
		header[12] = TRAFFIC_CLASS;
		put_be32(header + 16, QKEY);
	}
	WAIT_UNTIL(readable(at->fd));
	assert_int_equal(recv(at->fd, got, sizeof(got), 0), HEADER_BYTES + payload_bytes);
	assert_memory_equal(got, header, HEADER_BYTES);
	expect_pattern(got + HEADER_BYTES, payload_bytes, from->seed, 0);
}
