// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The events that end a connection, and their order. It runs on the model, and in the VM against
 * Linux itself, where its argument is the address of adapter 0.
 */
#include <fcntl.h>
#include <rdma/rdma_verbs.h>
#include <stdlib.h>

#include "sim/host/control.h"
#include "tests/cm/ends.h"

#pragma weak mana_sim_remove_device
#pragma weak mana_sim_restore_device

static void remove_device(void)
{
	if (mana_sim_remove_device)
		mana_sim_remove_device();
	else
		assert_int_equal(system("mana-fault 0 remove"), 0);
}

static void restore_device(void)
{
	if (mana_sim_restore_device)
		mana_sim_restore_device();
	else
		assert_int_equal(system("mana-fault 0 none && mana-wait 0"), 0);
}

static void expect_no_event(struct end *end)
{
	assert_false(readable(end->id->channel->fd, 100));
}

static void the_end_that_asks_is_disconnected_when_the_other_answers(void **state)
{
	struct end active, passive;

	ends_connect(&active, &passive);
	assert_ok(rdma_disconnect(active.id));
	end_expect(&passive, RDMA_CM_EVENT_DISCONNECTED, 0);
	expect_no_event(&active);
	assert_ok(rdma_disconnect(passive.id));
	end_expect(&active, RDMA_CM_EVENT_DISCONNECTED, 0);
	end_expect(&active, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
	end_expect(&passive, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);

	assert_ok(rdma_disconnect(active.id));
	expect_no_event(&active);
	expect_no_event(&passive);
	end_close(&active);
	end_close(&passive);
}

static void destroying_an_id_answers_too(void **state)
{
	struct end active, passive;

	ends_connect(&active, &passive);
	assert_ok(rdma_disconnect(passive.id));
	end_expect(&active, RDMA_CM_EVENT_DISCONNECTED, 0);
	end_close(&active);
	end_expect(&passive, RDMA_CM_EVENT_DISCONNECTED, 0);
	end_expect(&passive, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
	end_close(&passive);
}

/* Linux waits for more than a minute, so only the model is asked. */
static void a_request_that_is_never_answered_times_out(void **state)
{
	struct end active, passive;

	ends_connect(&active, &passive);
	assert_ok(rdma_disconnect(active.id));
	end_expect(&active, RDMA_CM_EVENT_DISCONNECTED, -ETIMEDOUT);
	end_expect(&passive, RDMA_CM_EVENT_DISCONNECTED, 0);
	expect_no_event(&passive);
	end_close(&active);
	end_close(&passive);
}

static void expect_device_fatal(struct ibv_context *context)
{
	struct ibv_async_event event;

	assert_true(readable(context->async_fd, PATIENCE_MS));
	assert_ok(ibv_get_async_event(context, &event));
	assert_int_equal(event.event_type, IBV_EVENT_DEVICE_FATAL);
	ibv_ack_async_event(&event);
}

static void expect_removal_already(struct end *end)
{
	struct rdma_cm_event *event;

	assert_ok(fcntl(end->id->channel->fd, F_SETFL, O_NONBLOCK));
	assert_ok(rdma_get_cm_event(end->id->channel, &event));
	assert_string_equal(rdma_event_str(event->event), "RDMA_CM_EVENT_DEVICE_REMOVAL");
	assert_ok(rdma_ack_cm_event(event));
	expect_no_event(end);
}

static void every_id_on_a_device_hears_of_its_removal_before_the_context(void **state)
{
	struct end listener, aiming, active, passive;
	struct ibv_wc wc;

	end_aim(&aiming, own_host, end_listen(&listener, own_host));
	ends_connect(&active, &passive);
	end_post_receive(&passive, 0);
	remove_device();

	expect_device_fatal(active.id->verbs);
	expect_removal_already(&listener);
	expect_removal_already(&aiming);
	expect_removal_already(&active);
	expect_removal_already(&passive);
	assert_int_equal(ibv_poll_cq(passive.id->recv_cq, 1, &wc), 1);
	assert_int_equal(wc.status, IBV_WC_WR_FLUSH_ERR);
	assert_fails(rdma_listen(listener.id, 1), ENXIO);
	assert_fails(rdma_connect(aiming.id, NULL), ENXIO);

	end_close(&listener);
	end_close(&aiming);
	end_close(&active);
	end_close(&passive);
	restore_device();
}

static void expect_no_device(void)
{
	struct end end;

	end_open(&end);
	assert_fails(rdma_bind_addr(end.id, address_of(own_host, 0)), ENODEV);
	end_close(&end);
}

static void a_listener_on_every_address_outlives_the_device(void **state)
{
	struct end listener, witness, active, passive;
	uint16_t port = end_listen(&listener, "0.0.0.0");

	end_listen(&witness, own_host);
	remove_device();
	end_expect(&witness, RDMA_CM_EVENT_DEVICE_REMOVAL, 0);
	expect_device_fatal(witness.id->verbs);
	expect_no_event(&listener);
	expect_no_device();
	restore_device();

	/* The witness still holds the old context, and the library must not hand that out again. */
	end_aim(&active, own_host, port);
	assert_ptr_not_equal(active.id->verbs, witness.id->verbs);
	assert_ok(rdma_connect(active.id, NULL));
	end_take_request(&passive, &listener);
	assert_ok(rdma_accept(passive.id, NULL));
	end_expect(&active, RDMA_CM_EVENT_ESTABLISHED, 0);
	end_expect(&passive, RDMA_CM_EVENT_ESTABLISHED, 0);
	ends_exchange(&active, &passive);

	end_close(&witness);
	end_close(&listener);
	end_close(&active);
	end_close(&passive);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_end_that_asks_is_disconnected_when_the_other_answers),
		cmocka_unit_test(destroying_an_id_answers_too),
		cmocka_unit_test(every_id_on_a_device_hears_of_its_removal_before_the_context),
		cmocka_unit_test(a_listener_on_every_address_outlives_the_device),
	};
	const struct CMUnitTest on_the_model[] = {
		cmocka_unit_test(a_request_that_is_never_answered_times_out),
	};

	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 1);
	if (argc > 1)
		own_host = argv[1];
	return cmocka_run_group_tests(tests, NULL, NULL) ||
	       (mana_sim_remove_device && cmocka_run_group_tests(on_the_model, NULL, NULL));
}
