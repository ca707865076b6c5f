// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Needs a host with two ports, and an interface stacked on one of them. See on-a-network. */
#include "tests/ud/fixture.h"

#include <dlfcn.h>
#include <netinet/in.h>

#define MOST_GIDS 32

static uint32_t ifindex_offset;

/* In a pod, a GID's interface index is that of the host's namespace. */
int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
		      struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
	__typeof__(&_ibv_query_gid_ex) real = dlsym(RTLD_NEXT, "_ibv_query_gid_ex");
	int err = real(context, port_num, gid_index, entry, flags, entry_size);

	if (!err)
		entry->ndev_ifindex += ifindex_offset;
	return err;
}

static bool is_ipv4(const union ibv_gid *gid)
{
	return !gid->global.subnet_prefix;
}

/* Makes a QP on the GID's port, and lets the fixtures use that GID. */
static struct end *make_ud_at(const struct ibv_gid_entry *entry)
{
	dut.port = entry->port_num;
	dut.gid_index = entry->gid_index;
	dut.gid = entry->gid;
	return make_ud(NULL);
}

static void expect_to_reach(const struct ibv_gid_entry *from, const struct ibv_gid_entry *to)
{
	struct end *b = make_ud_at(to), *a = make_ud_at(from);
	size_t bytes = is_ipv4(&to->gid) ? 4 : 16;

	a->peer = b;
	b->peer = a;
	post_recv(b, 1, 0, 200);
	send_datagram(a, make_ah_to(from->gid_index, to->gid), 100);
	expect_datagram(b, 1, 100);
	assert_memory_equal(b->data + GRH_BYTES - 2 * bytes, from->gid.raw + 16 - bytes, bytes);
	assert_memory_equal(b->data + GRH_BYTES - bytes, to->gid.raw + 16 - bytes, bytes);
}

static size_t list_gids(struct ibv_gid_entry gids[MOST_GIDS])
{
	ssize_t count = ibv_query_gid_table(dut.context, gids, MOST_GIDS, 0);

	/* Two for each of the three interfaces. */
	require(count == 6);
	return count;
}

static void expect_every_gid_to_work(void)
{
	struct ibv_gid_entry gids[MOST_GIDS];
	size_t count = list_gids(gids);

	for (const struct ibv_gid_entry *from = gids; from < gids + count; from++)
		for (const struct ibv_gid_entry *to = gids; to < gids + count; to++) {
			/* A link-local address is reached over the wire, which joins the ports. */
			bool linked = from == to || from->port_num != to->port_num;

			if (is_ipv4(&from->gid) == is_ipv4(&to->gid) &&
			    (is_ipv4(&to->gid) || linked))
				expect_to_reach(from, to);
		}
}

TEST(every_gid_of_every_port_reaches_the_others, 0)
{
	ifindex_offset = 0;
	expect_every_gid_to_work();
}

TEST(also_where_the_gids_name_the_wrong_interfaces, 0)
{
	ifindex_offset = 1;
	expect_every_gid_to_work();
}

TEST(a_qp_takes_nothing_that_is_sent_to_another_ports_gid, 0)
{
	struct ibv_gid_entry gids[MOST_GIDS];
	size_t count = list_gids(gids);

	for (dut.port = 1; dut.port <= 2; dut.port++) {
		struct end *b = make_ud_pair(NULL, NULL);

		dut.gid = gid_at(dut.gid_index);
		post_recv(b, 0, 0, 200);
		for (const struct ibv_gid_entry *to = gids; to < gids + count; to++)
			if (to->port_num != dut.port && is_ipv4(&to->gid))
				send_datagram(b->peer, make_ah_to(dut.gid_index, to->gid), 100);
		expect_all_dropped(b);
	}
}

/* The kernel has few enough ports here that a QP would soon draw one that is taken. */
TEST(qps_of_both_ports_never_draw_the_same_udp_port, 0)
{
	uint16_t udp_ports[100];

	for (size_t i = 0; i < COUNT_OF(udp_ports); i++) {
		dut.port = 1 + i % 2;
		udp_ports[i] = udp_port_of(make_ud(NULL));
		for (size_t older = 0; older < i; older++)
			assert_int_not_equal(udp_ports[older], udp_ports[i]);
	}
}
