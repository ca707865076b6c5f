// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The control socket, and the faults that only the PCI function has. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sim/pci/control.h"
#include "tests/pci/rig.h"

static void expect_answer(const char *request, const char *part)
{
	struct control control = { 0 };
	char answer[2048] = "";
	int sockets[2], error;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
	dprintf(sockets[0], "%s\n", request);
	while (!(error = control_serve(&control, rig.adapter, sockets[1])))
		;
	assert_int_equal(error, EAGAIN);
	assert_true(read(sockets[0], answer, sizeof(answer) - 1) > 0);
	if (!strstr(answer, part))
		fail_msg("'%s' got '%s', not '%s'", request, answer, part);
	close(sockets[0]);
	close(sockets[1]);
	adapter_run(rig.adapter);
}

static void stats_count_commands_and_objects(void **state)
{
	create(CMD_CREATE_PD);
	command(CMD_LIST_DEVICES);
	expect_answer("stats 0", " commands=2 objects=1 leaked_objects=0\n");
}

static void a_bad_request_is_named_and_changes_nothing(void **state)
{
	char long_line[2000] = "fault 0 ";

	expect_answer("fault 0 refuse=alloc-pd", "ok\n");
	expect_answer("", "error a request is");
	expect_answer("stats", "error there is no adapter ''");
	expect_answer("stats 1", "error there is no adapter '1'");
	expect_answer("fault 0 loss=1%,lose", "error 'lose'");
	expect_answer("fault 0 slow=5ms", "needs COMMAND@TIME");
	expect_answer("fault 0 slow=reg-mr@soon", "needs COMMAND@TIME");
	expect_answer("fault 0 slow=reg-mr@1ms-2ms", "needs COMMAND@TIME");
	memset(long_line + 8, ',', 600);
	expect_answer(long_line, "error a SPEC may have");
	memset(long_line + 8, ',', sizeof(long_line) - 9);
	expect_answer(long_line, "error the line is too long");
	assert_int_equal(command(CMD_CREATE_PD), STATUS_REFUSED);
}

static void periodic_queries_do_not_use_up_a_refusal(void **state)
{
	expect_answer("fault 0 refuse=2", "ok\n");
	assert_int_equal(command(CMD_CREATE_PD), STATUS_OK);
	assert_int_equal(command(CMD_QUERY_NIC_COUNTERS), STATUS_OK);
	assert_int_equal(command(CMD_CREATE_PD), STATUS_REFUSED);
	assert_int_equal(command(CMD_CREATE_PD), STATUS_OK);
}

static void a_slow_command_acts_at_once_and_replies_late(void **state)
{
	expect_answer("fault 0 SLOW=alloc-pd@1000s", "ok\n");
	assert_int_equal(command(CMD_LIST_DEVICES), STATUS_OK);
	fill_header(CMD_CREATE_PD);
	post_reply_buffer(PAGE(REPLY_PAGE), PAGE_BYTES);
	post_request(PAGE(REQUEST_PAGE), PAGE_BYTES);
	assert_false(take_reply());
	assert_int_equal(objects_live(&rig.adapter->objects), 1);
	assert_in_range(adapter_deadline(rig.adapter) - now_ns(), 500000000000, 1000000000000);

	expect_answer("fault 0 none", "ok\n");
	assert_true(take_reply());
}

static void removal_lasts_until_the_fault_is_lifted(void **state)
{
	uint32_t data;

	while (next_event(&data))
		;
	expect_answer("fault 0 remove", "ok\n");
	assert_int_equal(next_event(&data), EQE_SERVICE);
	assert_int_equal(data >> 28, 1);
	expect_answer("fault 0 loss=1%, remove", "ok\n");
	assert_int_equal(next_event(&data), 0);
	expect_answer("fault 0", "ok\n");
	assert_int_equal(next_event(&data), EQE_SERVICE);
	assert_int_equal(data >> 28, 2);
}

static void or_until_its_time_to_be_restored(void **state)
{
	uint32_t data;

	while (next_event(&data))
		;
	expect_answer("fault 0 remove,restore=0", "ok\n");
	for (uint32_t service = 1; service <= 2; service++) {
		expect_answer("stats 0", " driver_errors=0 ");
		assert_int_equal(next_event(&data), EQE_SERVICE);
		assert_int_equal(data >> 28, service);
	}
}

static void a_process_may_ring_a_dead_queue_during_removal(void **state)
{
	const uint64_t dead_queue = 64ULL << 32 | 0x104;

	expect_answer("fault 0 remove", "ok\n");
	ring_doorbell(5, DOORBELL_SQ, dead_queue);
	expect_answer("stats 0", " driver_errors=0 ");
	expect_answer("fault 0 none", "ok\n");
	ring_doorbell(5, DOORBELL_SQ, dead_queue);
	expect_driver_error();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_CHANNEL(stats_count_commands_and_objects),
		WITH_CHANNEL(a_bad_request_is_named_and_changes_nothing),
		WITH_CHANNEL(periodic_queries_do_not_use_up_a_refusal),
		WITH_CHANNEL(a_slow_command_acts_at_once_and_replies_late),
		WITH_CHANNEL(removal_lasts_until_the_fault_is_lifted),
		WITH_CHANNEL(or_until_its_time_to_be_restored),
		WITH_CHANNEL(a_process_may_ring_a_dead_queue_during_removal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
