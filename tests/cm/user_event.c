// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The events that a program queues on its own rdma_cm id. Older librdmacm has no call for them, so
 * this writes the kernel's commands itself. With the argument 6.17, it expects that kernel.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>

#include <errno.h>
#include <fcntl.h>
#include <rdma/rdma_user_cm.h>
#include <string.h>
#include <unistd.h>

enum {
	WRITE_CM_EVENT = 24,
	EVENT_ESTABLISHED = 9,
	EVENT_USER = 18,
	EVENT_INTERNAL = 19,
	USER_HANDLE = 77,
	STATUS = 5,
};

static const uint64_t argument = 0x1122334455667788;
static int channel;
static uint32_t id;

/* Returns 0 or an errno. */
static int command(uint32_t number, const void *in, uint16_t in_bytes, uint16_t out_bytes)
{
	struct rdma_ucm_cmd_hdr header = { number, in_bytes, out_bytes };
	char bytes[512];

	memcpy(bytes, &header, sizeof(header));
	memcpy(bytes + sizeof(header), in, in_bytes);
	return write(channel, bytes, sizeof(header) + in_bytes) < 0 ? errno : 0;
}

static int write_event(uint32_t on_id, uint32_t event)
{
	struct {
		uint32_t id, reserved, event, status;
		uint64_t argument;
	} in = { on_id, 0, event, STATUS, argument };

	return command(WRITE_CM_EVENT, &in, sizeof(in), 0);
}

static int get_event(struct rdma_ucm_event_resp *event)
{
	struct rdma_ucm_get_event in = { (uintptr_t)event };

	return command(RDMA_USER_CM_CMD_GET_EVENT, &in, sizeof(in), sizeof(*event));
}

static int create_id(void **state)
{
	struct rdma_ucm_create_id in = { USER_HANDLE, (uintptr_t)&id, .ps = RDMA_PS_TCP };

	channel = open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK | O_CLOEXEC);
	return command(RDMA_USER_CM_CMD_CREATE_ID, &in, sizeof(in), sizeof(id));
}

static void they_come_back_in_order_with_their_argument(void **state)
{
	struct rdma_ucm_event_resp event = { 0 };

	assert_int_equal(write_event(id, EVENT_USER), 0);
	assert_int_equal(write_event(id, EVENT_INTERNAL), 0);
	for (uint32_t type = EVENT_USER; type <= EVENT_INTERNAL; type++) {
		assert_int_equal(get_event(&event), 0);
		assert_int_equal(event.event, type);
		assert_int_equal(event.uid, USER_HANDLE);
		assert_int_equal(event.id, id);
		assert_int_equal(event.status, STATUS);
		assert_memory_equal(&event.param, &argument, sizeof(argument));
	}
	assert_int_equal(get_event(&event), EAGAIN);
}

static void no_other_event_or_id_is_taken(void **state)
{
	struct rdma_ucm_event_resp event;

	assert_int_equal(write_event(id, EVENT_ESTABLISHED), EINVAL);
	assert_int_equal(write_event(id + 1, EVENT_USER), ENOENT);
	assert_int_equal(get_event(&event), EAGAIN);
}

static void linux_6_17_has_no_such_command(void **state)
{
	assert_int_equal(write_event(id, EVENT_USER), EINVAL);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest old[] = { cmocka_unit_test(linux_6_17_has_no_such_command) };
	const struct CMUnitTest recent[] = {
		cmocka_unit_test(they_come_back_in_order_with_their_argument),
		cmocka_unit_test(no_other_event_or_id_is_taken),
	};

	if (argc > 1 && !strcmp(argv[1], "6.17"))
		return cmocka_run_group_tests(old, create_id, NULL);
	return cmocka_run_group_tests(recent, create_id, NULL);
}
