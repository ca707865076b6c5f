// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connecting, rejecting and disconnecting with rdma_cm, and the flushes that follow. */
#include <pthread.h>
#include <rdma/rdma_verbs.h>
#include <string.h>
#include <unistd.h>

#include "sim/host/control.h"
#include "tests/cm/ends.h"

static void close_both(struct end *one, struct end *other)
{
	end_close(one);
	end_close(other);
}

static void a_connection_carries_messages_both_ways(void **state)
{
	uint64_t before = mana_sim_counter("messages");
	struct end active, passive;

	ends_connect(&active, &passive);
	assert_int_equal(rdma_get_src_port(active.id), rdma_get_dst_port(passive.id));
	assert_int_equal(rdma_get_dst_port(active.id), rdma_get_src_port(passive.id));
	ends_exchange(&active, &passive);
	ends_exchange(&passive, &active);
	assert_true(mana_sim_counter("messages") >= before + 2);
	close_both(&active, &passive);
}

static void assert_private_data(const struct end *end, const char *text, size_t padded_bytes)
{
	char expected[256] = { 0 };

	memcpy(expected, text, strlen(text) + 1);
	assert_int_equal(end->event.param.conn.private_data_len, padded_bytes);
	assert_memory_equal(end->private_data, expected, padded_bytes);
}

static void assert_qp_has(const struct end *end, int reads_out, int reads_in, int retries,
			  int rnr_retries)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_ok(ibv_query_qp(end->id->qp, &attr, IBV_QP_STATE, &init));
	assert_int_equal(attr.qp_state, IBV_QPS_RTS);
	assert_int_equal(attr.max_rd_atomic, reads_out);
	assert_int_equal(attr.max_dest_rd_atomic, reads_in);
	assert_int_equal(attr.retry_cnt, retries);
	assert_int_equal(attr.rnr_retry, rnr_retries);
}

static void parameters_and_private_data_reach_the_peer(void **state)
{
	static const char too_long[57];
	struct rdma_conn_param request = {
		.private_data = too_long,
		.private_data_len = sizeof(too_long),
		.responder_resources = 2,
		.initiator_depth = 3,
		.retry_count = 5,
		.rnr_retry_count = 6,
	};
	struct rdma_conn_param reply = {
		.private_data = "reply",
		.private_data_len = strlen("reply"),
		.responder_resources = 3,
		.initiator_depth = 1,
		.rnr_retry_count = 4,
	};
	struct end listener, active, passive;

	end_aim(&active, "127.0.0.1", end_listen(&listener, "0.0.0.0"));
	assert_fails(rdma_connect(active.id, &request), EINVAL);
	request.private_data = "request";
	request.private_data_len = strlen("request");
	assert_ok(rdma_connect(active.id, &request));
	end_take_request(&passive, &listener);
	assert_private_data(&passive, "request", 56);
	assert_int_equal(passive.event.param.conn.responder_resources, 3);
	assert_int_equal(passive.event.param.conn.initiator_depth, 2);
	assert_int_equal(passive.event.param.conn.qp_num, active.id->qp->qp_num);

	assert_ok(rdma_accept(passive.id, &reply));
	end_expect(&active, RDMA_CM_EVENT_ESTABLISHED, 0);
	assert_private_data(&active, "reply", 196);
	end_expect(&passive, RDMA_CM_EVENT_ESTABLISHED, 0);
	assert_qp_has(&active, 3, 1, 5, 4);
	assert_qp_has(&passive, 1, 3, 5, 6);
	close_both(&active, &passive);
	end_close(&listener);
}

static void a_rejection_carries_its_reason_and_data(void **state)
{
	static const char too_long[149];
	struct end listener, active, passive;

	end_aim(&active, "127.0.0.1", end_listen(&listener, "127.0.0.1"));
	assert_ok(rdma_connect(active.id, NULL));
	end_take_request(&passive, &listener);
	assert_fails(rdma_reject(passive.id, too_long, sizeof(too_long)), EINVAL);
	assert_ok(rdma_reject(passive.id, "busy", 4));
	close_both(&passive, &listener);
	end_expect(&active, RDMA_CM_EVENT_REJECTED, REJECT_BY_CONSUMER);
	assert_private_data(&active, "busy", 148);
	end_close(&active);
}

static void a_port_without_a_matching_listener_rejects(void **state)
{
	struct end bound, listener, active[3];

	end_open(&bound);
	assert_ok(rdma_bind_addr(bound.id, address_of("127.0.0.1", 7471)));
	end_aim(&active[0], "127.0.0.1", 7470);
	end_aim(&active[1], "127.0.0.1", 7471);
	end_aim(&active[2], "::1", end_listen(&listener, "127.0.0.1"));
	for (int i = 0; i < 3; i++)
		assert_ok(rdma_connect(active[i].id, NULL));
	for (int i = 0; i < 3; i++) {
		end_expect(&active[i], RDMA_CM_EVENT_REJECTED, REJECT_NO_LISTENER);
		end_close(&active[i]);
	}
	close_both(&bound, &listener);
}

static void a_request_may_be_a_moment_ahead_of_its_listener(void **state)
{
	struct end listener, active, passive, given_up;

	end_open(&listener);
	assert_ok(rdma_bind_addr(listener.id, address_of("127.0.0.1", 7471)));
	end_aim(&given_up, "127.0.0.1", 7471);
	assert_ok(rdma_connect(given_up.id, NULL));
	assert_ok(rdma_reject(given_up.id, NULL, 0));
	end_aim(&active, "127.0.0.1", 7471);
	assert_ok(rdma_connect(active.id, NULL));
	assert_ok(rdma_listen(listener.id, 1));
	end_take_request(&passive, &listener);
	assert_int_equal(passive.event.param.conn.qp_num, active.id->qp->qp_num);
	close_both(&active, &passive);
	close_both(&given_up, &listener);
}

static void an_ipv6_wildcard_takes_both_families(void **state)
{
	static const char *const hosts[] = { "127.0.0.1", "::1" };
	struct end listener, active, passive;
	uint16_t port = end_listen(&listener, "::");

	for (int i = 0; i < 2; i++) {
		end_aim(&active, hosts[i], port);
		assert_ok(rdma_connect(active.id, NULL));
		end_take_request(&passive, &listener);
		assert_ok(rdma_accept(passive.id, NULL));
		end_expect(&active, RDMA_CM_EVENT_ESTABLISHED, 0);
		ends_exchange(&active, &passive);
		close_both(&active, &passive);
	}
	end_close(&listener);
}

static void destroying_a_listener_rejects_its_unread_requests(void **state)
{
	struct end listener, active[3];
	uint16_t port = end_listen(&listener, "127.0.0.1");

	for (int i = 0; i < 3; i++) {
		end_aim(&active[i], "127.0.0.1", port);
		assert_ok(rdma_connect(active[i].id, NULL));
	}
	end_close(&listener);
	for (int i = 0; i < 3; i++) {
		end_expect(&active[i], RDMA_CM_EVENT_REJECTED, REJECT_BY_CONSUMER);
		end_close(&active[i]);
	}
}

static void a_request_that_was_given_up_cannot_be_accepted(void **state)
{
	struct end listener, active, passive;

	end_aim(&active, "127.0.0.1", end_listen(&listener, "127.0.0.1"));
	assert_ok(rdma_connect(active.id, NULL));
	end_take_request(&passive, &listener);
	end_close(&active);
	assert_fails(rdma_accept(passive.id, NULL), EINVAL);
	close_both(&passive, &listener);
}

static void notify_establishes_once(void **state)
{
	struct end listener, active, passive;

	end_aim(&active, "127.0.0.1", end_listen(&listener, "127.0.0.1"));
	assert_ok(rdma_connect(active.id, NULL));
	end_take_request(&passive, &listener);
	assert_ok(rdma_accept(passive.id, NULL));
	assert_ok(rdma_notify(passive.id, IBV_EVENT_COMM_EST));
	end_expect(&passive, RDMA_CM_EVENT_ESTABLISHED, 0);
	end_expect(&active, RDMA_CM_EVENT_ESTABLISHED, 0);
	assert_fails(rdma_notify(passive.id, IBV_EVENT_COMM_EST), EISCONN);
	assert_false(readable(passive.id->channel->fd, 0));
	close_both(&active, &passive);
	end_close(&listener);
}

static void each_end_hears_of_a_disconnection_once(void **state)
{
	struct end ends[2];

	for (int first = 0; first < 2; first++) {
		ends_connect(&ends[0], &ends[1]);
		assert_ok(rdma_disconnect(ends[first].id));
		end_expect(&ends[!first], RDMA_CM_EVENT_DISCONNECTED, 0);
		assert_ok(rdma_disconnect(ends[!first].id));
		end_expect(&ends[first], RDMA_CM_EVENT_DISCONNECTED, 0);
		assert_ok(rdma_disconnect(ends[first].id));
		end_expect(&ends[first], RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
		close_both(&ends[0], &ends[1]);
	}
}

static void *sleep_on_channel(void *channel)
{
	struct ibv_cq *cq;
	void *context;

	if (ibv_get_cq_event(channel, &cq, &context))
		return NULL;
	ibv_ack_cq_events(cq, 1);
	return cq;
}

static void disconnect_wakes_a_sleeper_with_flushes(void **state)
{
	struct ibv_wc wc[QUEUE_DEPTH + 1];
	struct ibv_qp_init_attr init;
	struct end active, passive;
	struct ibv_qp_attr attr;
	pthread_t sleeper;
	void *woken_by;

	ends_connect(&active, &passive);
	for (int i = 0; i < QUEUE_DEPTH; i++)
		end_post_receive(&active, i);
	assert_int_equal(ibv_req_notify_cq(active.id->recv_cq, 0), 0);
	assert_false(readable(active.id->recv_cq_channel->fd, 0));
	assert_int_equal(
		pthread_create(&sleeper, NULL, sleep_on_channel, active.id->recv_cq_channel), 0);
	assert_ok(rdma_disconnect(active.id));
	assert_int_equal(pthread_join(sleeper, &woken_by), 0);
	assert_ptr_equal(woken_by, active.id->recv_cq);

	assert_int_equal(ibv_poll_cq(active.id->recv_cq, QUEUE_DEPTH + 1, wc), QUEUE_DEPTH);
	for (int i = 0; i < QUEUE_DEPTH; i++) {
		assert_int_equal(wc[i].status, IBV_WC_WR_FLUSH_ERR);
		assert_int_equal(wc[i].wr_id, (uintptr_t)active.slots[i]);
	}
	assert_ok(ibv_query_qp(active.id->qp, &attr, IBV_QP_STATE, &init));
	assert_int_equal(attr.qp_state, IBV_QPS_ERR);
	close_both(&active, &passive);
}

/* This is rdma_get_cm_event(), less the allocation that it leaks when cancelled. */
static void *wait_for_event(void *channel)
{
	static char event[512];
	static struct ucma_command command = { UCMA_GET_EVENT, 8, sizeof(event), { 0 } };

	command.body[0] = (uintptr_t)event;
	return (void *)write(((struct rdma_event_channel *)channel)->fd, &command, sizeof(command));
}

static void a_waiting_thread_can_be_cancelled(void **state)
{
	struct end active, passive;
	pthread_t waiter;
	void *result;

	ends_connect(&active, &passive);
	assert_int_equal(pthread_create(&waiter, NULL, wait_for_event, passive.id->channel), 0);
	assert_int_equal(pthread_cancel(waiter), 0);
	assert_int_equal(pthread_join(waiter, &result), 0);
	assert_ptr_equal(result, PTHREAD_CANCELED);
	end_close(&active);
	end_expect(&passive, RDMA_CM_EVENT_DISCONNECTED, 0);
	end_close(&passive);
}

static int no_driver_errors(void **state)
{
	return mana_sim_counter("driver_errors") != 0;
}

#define TEST(name) cmocka_unit_test_teardown(name, no_driver_errors)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_connection_carries_messages_both_ways),
		TEST(parameters_and_private_data_reach_the_peer),
		TEST(a_rejection_carries_its_reason_and_data),
		TEST(a_port_without_a_matching_listener_rejects),
		TEST(a_request_may_be_a_moment_ahead_of_its_listener),
		TEST(an_ipv6_wildcard_takes_both_families),
		TEST(destroying_a_listener_rejects_its_unread_requests),
		TEST(a_request_that_was_given_up_cannot_be_accepted),
		TEST(notify_establishes_once),
		TEST(each_end_hears_of_a_disconnection_once),
		TEST(disconnect_wakes_a_sleeper_with_flushes),
		TEST(a_waiting_thread_can_be_cancelled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
