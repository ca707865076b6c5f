// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* rdma_cm before any connection: ports, addresses, routes and the event descriptor. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "tests/cm/ends.h"

/* From the range kept for documentation. The model only compares it, and sends nothing. */
#define FOREIGN_ADDRESS "203.0.113.1"

static void a_port_has_one_owner_until_it_is_destroyed(void **state)
{
	struct end first, second;
	uint16_t port = end_listen(&first, "0.0.0.0");

	assert_int_not_equal(port, 0);
	assert_null(first.id->verbs);
	end_open(&second);
	assert_fails(rdma_bind_addr(second.id, address_of("127.0.0.1", port)), EADDRINUSE);
	end_close(&first);
	assert_ok(rdma_bind_addr(second.id, address_of("127.0.0.1", port)));
	assert_string_equal(ibv_get_device_name(second.id->verbs->device), "mana_0");
	assert_fails(rdma_bind_addr(second.id, address_of("127.0.0.1", 0)), EINVAL);
	end_close(&second);
}

static void reuseaddr_shares_a_port_until_one_listens(void **state)
{
	struct end ends[2];
	int on = 1;

	for (int i = 0; i < 2; i++) {
		end_open(&ends[i]);
		assert_ok(rdma_set_option(ends[i].id, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &on,
					  sizeof(on)));
		assert_ok(rdma_bind_addr(ends[i].id, address_of("0.0.0.0", 7471)));
	}
	assert_ok(rdma_listen(ends[0].id, 1));
	assert_fails(rdma_listen(ends[1].id, 1), EADDRINUSE);
	end_close(&ends[0]);
	assert_ok(rdma_listen(ends[1].id, 1));
	end_close(&ends[1]);
}

static void an_address_off_the_device_is_refused(void **state)
{
	struct end end;

	end_open(&end);
	assert_fails(rdma_bind_addr(end.id, address_of(FOREIGN_ADDRESS, 0)), EADDRNOTAVAIL);
	assert_ok(rdma_resolve_addr(end.id, NULL, address_of(FOREIGN_ADDRESS, 1), PATIENCE_MS));
	end_expect(&end, RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH);
	end_close(&end);
}

static void a_route_uses_the_gid_of_its_address(void **state)
{
	struct rdma_route *route;
	union ibv_gid gid;
	struct end end;

	end_aim(&end, "127.0.0.1", 1);
	route = &end.id->route;
	assert_ok(ibv_query_gid(end.id->verbs, end.id->port_num, 1, &gid));
	assert_int_equal(route->num_paths, 1);
	assert_memory_equal(&route->path_rec->sgid, &gid, sizeof(gid));
	assert_memory_equal(&route->path_rec->dgid, &gid, sizeof(gid));
	assert_int_equal(route->addr.src_sin.sin_addr.s_addr, htonl(INADDR_LOOPBACK));
	assert_int_not_equal(rdma_get_src_port(end.id), 0);
	end_close(&end);
}

static void the_descriptor_is_readable_only_while_an_event_waits(void **state)
{
	struct rdma_cm_event *event;
	struct end end;
	int fd;

	end_open(&end);
	fd = end.id->channel->fd;
	assert_ok(fcntl(fd, F_SETFL, O_NONBLOCK));
	assert_fails(rdma_get_cm_event(end.id->channel, &event), EAGAIN);
	assert_ok(rdma_resolve_addr(end.id, NULL, address_of("127.0.0.1", 1), PATIENCE_MS));
	end_expect(&end, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	assert_false(readable(fd, 0));
	assert_ok(rdma_resolve_route(end.id, PATIENCE_MS));
	assert_true(readable(fd, PATIENCE_MS));
	/* This checks that destroying the id takes its unread event away. */
	end_close(&end);
}

static void migration_takes_unread_events_along(void **state)
{
	struct rdma_event_channel *old, *new = rdma_create_event_channel();
	struct end end;

	end_open(&end);
	old = end.id->channel;
	assert_ok(rdma_resolve_addr(end.id, NULL, address_of("127.0.0.1", 1), PATIENCE_MS));
	assert_ok(rdma_migrate_id(end.id, new));
	assert_false(readable(old->fd, 0));
	rdma_destroy_event_channel(old);
	end_expect(&end, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	end_close(&end);
}

static void calls_out_of_order_are_refused(void **state)
{
	struct rdma_conn_param param = { .qp_num = 1 };
	struct end end;

	end_listen(&end, "127.0.0.1");
	assert_fails(rdma_connect(end.id, &param), EINVAL);
	assert_fails(rdma_accept(end.id, &param), EINVAL);
	assert_fails(rdma_reject(end.id, NULL, 0), EINVAL);
	assert_fails(rdma_disconnect(end.id), EINVAL);
	assert_fails(rdma_notify(end.id, IBV_EVENT_COMM_EST), EINVAL);
	assert_fails(rdma_join_multicast(end.id, address_of("239.0.0.1", 0), NULL), EOPNOTSUPP);
	end_close(&end);
}

static void malformed_commands_are_refused(void **state)
{
	enum {
		CREATE_ID = 0,
		DISCONNECT = 10,
		GET_EVENT = 12,
		NO_SUCH_COMMAND = 99
	};
	static const struct {
		struct ucma_command sent;
		size_t bytes;
		int error;
	} cases[] = {
		{ { UCMA_CREATE_ID, 24, 4, { 0 } }, 4, EINVAL },  /* Half a header. */
		{ { UCMA_CREATE_ID, 24, 4, { 0 } }, 16, EINVAL }, /* Less than the header says. */
		{ { UCMA_CREATE_ID, 8, 4, { 0 } }, 16, EINVAL },  /* Less than the command needs. */
		{ { UCMA_CREATE_ID, 24, 2, { 0 } }, 32, ENOSPC },
		{ { UCMA_GET_EVENT, 8, 1000, { 0 } }, 16, EFAULT },
		{ { UCMA_DISCONNECT, 4, 0, { 1 << 30 } }, 12, ENOENT },
		{ { UCMA_NO_SUCH_COMMAND, 0, 0, { 0 } }, 8, EINVAL },
	};
	struct rdma_event_channel *channel = rdma_create_event_channel();

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		assert_fails(write(channel->fd, &cases[i].sent, cases[i].bytes), cases[i].error);
	rdma_destroy_event_channel(channel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_port_has_one_owner_until_it_is_destroyed),
		cmocka_unit_test(reuseaddr_shares_a_port_until_one_listens),
		cmocka_unit_test(an_address_off_the_device_is_refused),
		cmocka_unit_test(a_route_uses_the_gid_of_its_address),
		cmocka_unit_test(the_descriptor_is_readable_only_while_an_event_waits),
		cmocka_unit_test(migration_takes_unread_events_along),
		cmocka_unit_test(calls_out_of_order_are_refused),
		cmocka_unit_test(malformed_commands_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
