// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sends RC traffic and datagrams between two hosts. */
#include "tools/mana-check/path.h"

#include <sys/param.h>

#include "tools/mana-check/cm.h"
#include "tools/mana-check/datagram.h"
#include "tools/mana-check/traffic.h"

/* Each host sends from its own part of the buffer, into the same part of the other's. */
enum {
	PART_BYTES = LOOP_BYTES / 2,
	SMALL_BYTES = 8,
	LARGE_BYTES = PART_BYTES / 2 - SMALL_BYTES,
	WRITE_OFFSET = SMALL_BYTES,
	READ_OFFSET = WRITE_OFFSET + LARGE_BYTES,
};

static size_t own_part(const struct path *path)
{
	return path->listener ? 0 : PART_BYTES;
}

static size_t peer_part(const struct path *path)
{
	return path->listener ? PART_BYTES : 0;
}

static void make_qp(void *data)
{
	struct path *path = data;
	struct loop *loop = loop_on(&path->target);

	loop_open_half(loop);
	/* The listener plays end b, so that the two buffers start with different patterns. */
	if (path->listener) {
		uint8_t salt = loop->a.salt;

		loop->a.salt = loop->b.salt;
		loop->b.salt = salt;
	}
	for (size_t i = 0; i < LOOP_BYTES; i++)
		loop->a.buffer[i] = pattern(&loop->a, i);
	path->own.rc = loop_describe(loop, &loop->a);
	path->own.mtu = path->target.port.active_mtu;
}

/* The MTU is the one that programs would choose, so that it is checked too. */
static void connect_qp(void *data)
{
	struct path *path = data;
	struct loop *loop = loop_on(&path->target);

	loop->a.remote = path->peer.rc;
	loop->mtu = MIN(path->own.mtu, path->peer.mtu);
	check_status("ibv_modify_qp", try_to_connect(loop, &loop->a));
	post_receive(&loop->a, peer_part(path), SMALL_BYTES);
}

static void send_small(void *data)
{
	struct path *path = data;
	struct end *end = &loop_on(&path->target)->a;

	post(end, IBV_WR_SEND, own_part(path), SMALL_BYTES);
	/* The send and the receive complete in either order. */
	for (int i = 0; i < 2; i++) {
		struct ibv_wc wc = next_wc(end->send_cq);

		check_wc(&wc, wc.wr_id, IBV_WC_SUCCESS);
	}
	expect_data(end, end->peer, peer_part(path), SMALL_BYTES);
}

static void move_large(void *data)
{
	struct path *path = data;
	struct loop *loop = loop_on(&path->target);
	size_t written = own_part(path) + WRITE_OFFSET, read = peer_part(path) + READ_OFFSET;
	size_t incoming = peer_part(path) + WRITE_OFFSET;
	struct end *end = &loop->a;

	post(end, IBV_WR_RDMA_WRITE, written, LARGE_BYTES);
	post(end, IBV_WR_RDMA_READ, read, LARGE_BYTES);
	expect_wc(end->send_cq, written, IBV_WC_SUCCESS);
	expect_wc(end->send_cq, read, IBV_WC_SUCCESS);
	expect_data(end, end->peer, read, LARGE_BYTES);
	await_byte(end, incoming + LARGE_BYTES - 1);
	expect_data(end, end->peer, incoming, LARGE_BYTES);
	pass("WRITE and READ both ways, in packets of %u bytes", loop_mtu_bytes(loop));
}

static void open_cm(void *data)
{
	struct path *path = data;

	cm_open(loop_on(&path->target));
	if (path->listener)
		path->own.cm_port = cm_listen();
}

static void connect_by_cm(void *data)
{
	struct path *path = data;

	if (!path->listener)
		cm_call(&path->peer.rc.gid, path->peer.cm_port);
	cm_exchange();
}

static void open_ud(void *data)
{
	struct path *path = data;

	path->own.ud_qp_number = datagrams_open(loop_on(&path->target));
}

static void exchange_ud(void *data)
{
	struct path *path = data;

	datagrams_exchange(loop_on(&path->target), &path->peer.rc.gid, path->peer.ud_qp_number);
}

void path_leave(void *unused)
{
	cm_close();
	datagrams_close();
	loop_leave(unused);
}

#define CHECK_ALONE "Run mana-check on that host alone."

const struct step path_steps[] = {
	{ "peer-connect", make_qp, false, NULL, CHECK_ALONE },
	{ "peer-connect", connect_qp, true, "a QP on each host is connected to the other by hand",
	  "Check that the hosts can ping each other and that both have enableGuestRdma set. " CHECK_ALONE },
	{ "peer-send", send_small, true, "a small SEND each way",
	  "RoCE does not get through. Allow UDP port 4791 both ways in the network security groups, "
	  "and check that both VMs have Guest RDMA." },
	{ "peer-rdma", move_large, true, "WRITE and READ both ways",
	  "Small packets pass and full ones do not. Give both network interfaces an MTU that the "
	  "path carries, such as 1500." },
	{ "peer-rdma-cm", open_cm, false, NULL, CHECK_ALONE },
	{ "peer-rdma-cm", connect_by_cm, true,
	  "rdma_cm connects the hosts, and a SEND passes each way",
	  "Programs that use rdma_cm will fail. It needs the same path as peer-send. " CHECK_ALONE },
	{ "peer-ud", open_ud, false, NULL, CHECK_ALONE },
	{ "peer-ud", exchange_ud, true, "datagrams each way, between ephemeral UDP ports",
	  "MPI over UCX will hang. Allow UDP to the ports of net.ipv4.ip_local_port_range both ways, "
	  "in the network security groups and in each host's firewall." },
	{ 0 },
};
