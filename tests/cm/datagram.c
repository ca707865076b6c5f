// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* rdma_cm's UDP port space, in which a request finds out the number of a listener's UD QP. */
#include <arpa/inet.h>
#include <string.h>

#include "tests/cm/ends.h"

enum {
	REQUEST_BYTES = 180,
	REPLY_BYTES = 136,
	SIDR_UNSUPPORTED = 1,
	SIDR_REJECT = 2,
	/* The kernel only passes the number on, so no QP need have it. */
	QP_NUMBER = 0x123456,
};

static void open_udp(struct end *end)
{
	memset(end, 0, sizeof(*end));
	assert_ok(rdma_create_id(rdma_create_event_channel(), &end->id, end, RDMA_PS_UDP));
}

static uint16_t listen_udp(struct end *end)
{
	open_udp(end);
	assert_ok(rdma_bind_addr(end->id, address_of("0.0.0.0", 0)));
	assert_ok(rdma_listen(end->id, 1));
	return ntohs(rdma_get_src_port(end->id));
}

static struct rdma_conn_param *with_text(const char *text)
{
	static struct rdma_conn_param param = { .qp_num = QP_NUMBER };

	param.private_data = text;
	param.private_data_len = strlen(text) + 1;
	return &param;
}

static void aim_udp(struct end *end, uint16_t port)
{
	open_udp(end);
	assert_ok(rdma_resolve_addr(end->id, NULL, address_of("127.0.0.1", port), PATIENCE_MS));
	end_expect(end, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	assert_ok(rdma_resolve_route(end->id, PATIENCE_MS));
	end_expect(end, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
}

/* Returns the listener's id for the request. */
static struct rdma_cm_id *ask(struct end *active, struct end *listener)
{
	aim_udp(active, listen_udp(listener));
	assert_ok(rdma_connect(active->id, with_text("who is there?")));
	end_expect(listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
	assert_int_equal(listener->event.param.ud.private_data_len, REQUEST_BYTES);
	assert_string_equal((char *)listener->private_data, "who is there?");
	return listener->event.id;
}

static void the_reply_says_how_to_reach_the_qp(void **state)
{
	struct end active, listener;
	struct rdma_cm_id *passive = ask(&active, &listener);
	const struct rdma_ud_param *reply = &active.event.param.ud;
	union ibv_gid gid;

	assert_ok(rdma_accept(passive, with_text("a UD QP")));
	end_expect(&active, RDMA_CM_EVENT_ESTABLISHED, 0);
	assert_int_equal(reply->private_data_len, REPLY_BYTES);
	assert_string_equal((char *)active.private_data, "a UD QP");
	assert_int_equal(reply->qp_num, QP_NUMBER);
	assert_int_equal(reply->qkey, RDMA_UDP_QKEY);
	assert_true(reply->ah_attr.is_global);
	assert_ok(ibv_query_gid(active.id->verbs, reply->ah_attr.port_num,
				reply->ah_attr.grh.sgid_index, &gid));
	assert_memory_equal(&reply->ah_attr.grh.dgid, &gid, sizeof(gid));
	assert_memory_equal(gid.raw + 10, "\xff\xff\x7f\0\0\1", 6);

	/* There is no connection, so neither end hears any more. Closing checks that. */
	assert_ok(rdma_destroy_id(passive));
	end_close(&active);
	end_close(&listener);
}

static void a_rejection_makes_the_qp_unreachable(void **state)
{
	struct end active, listener;
	struct rdma_cm_id *passive = ask(&active, &listener);

	assert_ok(rdma_reject(passive, "no", sizeof("no")));
	end_expect(&active, RDMA_CM_EVENT_UNREACHABLE, SIDR_REJECT);
	assert_string_equal((char *)active.private_data, "no");
	assert_ok(rdma_destroy_id(passive));
	end_close(&active);
	end_close(&listener);
}

static void a_tcp_listener_does_not_answer(void **state)
{
	struct end active, listener;

	aim_udp(&active, end_listen(&listener, "0.0.0.0"));
	assert_ok(rdma_connect(active.id, with_text("")));
	end_expect(&active, RDMA_CM_EVENT_UNREACHABLE, SIDR_UNSUPPORTED);
	end_close(&active);
	end_close(&listener);
}

static void too_much_private_data_is_refused(void **state)
{
	static const char data[REQUEST_BYTES + 1];
	struct rdma_conn_param param = { .private_data = data, .private_data_len = sizeof(data) };
	struct end active, listener;

	aim_udp(&active, listen_udp(&listener));
	assert_fails(rdma_connect(active.id, &param), EINVAL);
	param.private_data_len = REQUEST_BYTES;
	assert_ok(rdma_connect(active.id, &param));
	end_expect(&listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
	param.private_data_len = REPLY_BYTES + 1;
	assert_fails(rdma_accept(listener.event.id, &param), EINVAL);
	assert_ok(rdma_destroy_id(listener.event.id));
	end_expect(&active, RDMA_CM_EVENT_UNREACHABLE, SIDR_REJECT);
	end_close(&active);
	end_close(&listener);
}

static void a_qp_gets_the_port_spaces_qkey(void **state)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT };
	struct end end;
	int mask;

	aim_udp(&end, 1);
	assert_ok(rdma_init_qp_attr(end.id, &attr, &mask));
	assert_int_equal(mask, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	assert_int_equal(attr.qkey, RDMA_UDP_QKEY);
	end_close(&end);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_reply_says_how_to_reach_the_qp),
		cmocka_unit_test(a_rejection_makes_the_qp_unreachable),
		cmocka_unit_test(a_tcp_listener_does_not_answer),
		cmocka_unit_test(too_much_private_data_is_refused),
		cmocka_unit_test(a_qp_gets_the_port_spaces_qkey),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
