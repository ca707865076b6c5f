// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opens and closes the device around each test, and keeps the model's books. */
#include "tests/support/support.h"

#include <sched.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define LONGEST_WIRE_DELAY_NS (2 * NS_PER_MS)

struct device dut;

static struct {
	const char *name;
	uint64_t start;
} counters[] = {
	{ .name = "messages" },		 { .name = "bytes" },
	{ .name = "driver_errors" },	 { .name = "doorbells" },
	{ .name = "commands" },		 { .name = "cqes" },
	{ .name = "error_cqes" },	 { .name = "cq_events" },
	{ .name = "legacy_wqes" },	 { .name = "mmq_wqes" },
	{ .name = "extended_wqes" },	 { .name = "rnr_naks" },
	{ .name = "retransmits" },	 { .name = "packets" },
	{ .name = "faults_injected" },	 { .name = "qp_errors" },
	{ .name = "messages_received" }, { .name = "firmware_commands" },
};

static struct {
	const char *name;
	char *value;
} saved_variables[8];

static const char *setting(const char *name, const char *otherwise)
{
	const char *value = getenv(name);

	return value && *value ? value : otherwise;
}

static struct mana_sim_machine describe_machine(void)
{
	const char *kernel = setting("MANA_TEST_KERNEL", "next");

	if (mana_sim_machine)
		return mana_sim_machine();
	return (struct mana_sim_machine){ .kernel = kernel,
					  .extended_wqes = !strcmp(kernel, "next"),
					  .windows = *kernel != '6',
					  .large_cqs = true };
}

bool have(unsigned int features)
{
	struct mana_sim_machine machine = describe_machine();
	bool legacy = !machine.extended_wqes || !strcmp(setting("MANA_WQE_FORMAT", ""), "legacy");
	unsigned int present = legacy ? LEGACY_WQES : EXTENDED_WQES;

	if (mana_sim_counter)
		present |= MODEL;
	if (strcmp(machine.kernel, "6.12"))
		present |= KERNEL_6_17;
	if (*machine.kernel != '6')
		present |= KERNEL_7_3;
	if (machine.windows)
		present |= WINDOWS;
	if (machine.large_cqs)
		present |= LARGE_CQS;
	if (strcmp(setting("MANA_TEST_API", ""), "extended"))
		present |= CLASSIC_API;
	if (!setting("MANA_TEST_FAULTS", NULL))
		present |= NO_FAULTS;
	return (present & features) == features;
}

const char *device_name(bool raw)
{
	static char names[2][IBV_SYSFS_NAME_MAX];
	struct ibv_device **list;

	raw = raw && have(KERNEL_6_17);
	if (*names[raw])
		return names[raw];
	list = ibv_get_device_list(NULL);
	require(list);
	for (struct ibv_device **device = list; *device; device++) {
		const char *name = ibv_get_device_name(*device);
		/* The kernel gives a GUID only to a device that does RDMA. */
		bool is_raw = !ibv_get_device_guid(*device);

		if (is_raw == raw && (!*names[raw] || strcmp(name, names[raw]) < 0))
			snprintf(names[raw], sizeof(names[raw]), "%s", name);
	}
	ibv_free_device_list(list);
	return names[raw];
}

struct ibv_context *open_context(void)
{
	const char *name = setting("MANA_TEST_DEVICE", device_name(false));
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	if (!list)
		return NULL;
	errno = ENODEV;
	for (struct ibv_device **device = list; *device; device++)
		if (!strcmp(ibv_get_device_name(*device), name))
			context = ibv_open_device(*device);
	ibv_free_device_list(list);
	return context;
}

static uint8_t choose_port(void)
{
	const char *wanted = setting("MANA_TEST_PORT", NULL);
	struct ibv_port_attr attr;

	if (wanted)
		return strtoul(wanted, NULL, 0);
	for (uint8_t port = 1; !ibv_query_port(dut.context, port, &attr); port++)
		if (attr.state == IBV_PORT_ACTIVE)
			return port;
	stop("no port is active");
}

static void open_device(void)
{
	dut.context = open_context();
	require(dut.context);
	dut.pd = make_pd();
	dut.gid_index = strtoul(setting("MANA_TEST_GID_INDEX", "1"), NULL, 0);
	dut.port = choose_port();
	assert_ok(ibv_query_gid(dut.context, dut.port, dut.gid_index, &dut.gid));
}

static void close_device(void)
{
	unsigned int left = 0;

	destroy_all();
	if (have(MODEL))
		for (enum mana_sim_object kind = MANA_SIM_PD; kind <= MANA_SIM_IND_TABLE; kind++)
			left += mana_sim_live_objects(kind);
	if (dut.context)
		assert_ok(ibv_close_device(dut.context));
	dut.context = NULL;
	if (have(MODEL))
		left += mana_sim_live_objects(MANA_SIM_ANY_OBJECT);
	if (left)
		stop("%u kernel objects were leaked", left);
}

void reopen_device(void)
{
	close_device();
	open_device();
}

void set_variable(const char *name, const char *value)
{
	FOR_EACH(saved, saved_variables) {
		if (!saved->name) {
			const char *old = getenv(name);

			saved->name = name;
			saved->value = old ? strdup(old) : NULL;
		}
		if (!strcmp(saved->name, name)) {
			assert_ok(value ? setenv(name, value, 1) : unsetenv(name));
			return;
		}
	}
	stop("too many variables");
}

static void restore_variables(void)
{
	FOR_EACH(saved, saved_variables) {
		if (!saved->name)
			break;
		set_variable(saved->name, saved->value);
		free(saved->value);
	}
	memset(saved_variables, 0, sizeof(saved_variables));
}

void set_faults(const char *format, ...)
{
	const char *always = setting("MANA_TEST_FAULTS", "none");
	char spec[1024];
	int length = snprintf(spec, sizeof(spec), "%s,", always);
	va_list args;

	va_start(args, format);
	vsnprintf(spec + length, sizeof(spec) - length, format, args);
	va_end(args);
	assert_ok(mana_sim_set_faults(spec, dut.fault_seed));
}

void set_pace(enum mana_sim_pace pace)
{
	dut.pace = pace;
	mana_sim_set_pace(pace);
}

void stop_the_clock(void)
{
	close_device();
	set_pace(MANA_SIM_MANUAL_CLOCK);
	open_device();
}

int device_setup(void **state)
{
	/* Otherwise nothing can be destroyed after a removal. libibverbs reads it only once. */
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 1);
	if (have(MODEL)) {
		FOR_EACH(counter, counters)
			counter->start = mana_sim_counter(counter->name);
		if (!have(NO_FAULTS))
			set_faults("none");
	}
	open_device();
	return 0;
}

int device_teardown(void **state)
{
	release_notices();
	restore_variables();
	if (have(MODEL)) {
		mana_sim_observe_doorbells(NULL, NULL);
		mana_sim_fail_command(0, 0);
		mana_sim_restore_memlock();
		set_faults("none");
		set_pace(MANA_SIM_REAL_TIME);
		mana_sim_restore_device();
	}
	close_device();
	if (have(MODEL) && counted("driver_errors"))
		stop("driver error: %s", mana_sim_last_driver_error());
	return 0;
}

uint64_t counted(const char *name)
{
	FOR_EACH(counter, counters)
		if (!strcmp(counter->name, name))
			return mana_sim_counter(name) - counter->start;
	stop("the counter '%s' is not followed", name);
}

void expect_carried(uint64_t messages, uint64_t bytes)
{
	if (!have(MODEL))
		return;
	WAIT_UNTIL(counted("messages") >= messages);
	assert_int_equal(counted("messages"), messages);
	assert_int_equal(counted("bytes"), bytes);
}

void settle(void)
{
	if (dut.pace == MANA_SIM_REAL_TIME)
		usleep(have(MODEL) ? 500 : 5000);
	else
		mana_sim_advance(0);
}

void clear_wire(void)
{
	if (!have(MODEL)) {
		settle();
		return;
	}
	mana_sim_set_pace(MANA_SIM_MANUAL_STEP);
	mana_sim_advance(LONGEST_WIRE_DELAY_NS);
	mana_sim_set_pace(dut.pace);
}

bool keep_waiting(uint64_t *since)
{
	struct timespec time;
	uint64_t now;

	clock_gettime(CLOCK_MONOTONIC, &time);
	now = time.tv_sec * 1000 * NS_PER_MS + time.tv_nsec;
	if (!*since)
		*since = now;

	if (dut.pace != MANA_SIM_REAL_TIME) {
		uint64_t next_timer_ns = mana_sim_advance(0);

		if (next_timer_ns != UINT64_MAX && now != *since)
			mana_sim_advance(next_timer_ns);
	} else if (now - *since < NS_PER_MS) {
		sched_yield();
	} else {
		usleep(200);
	}
	return now - *since <
	       strtoul(setting("MANA_TEST_PATIENCE", "60"), NULL, 0) * 1000 * NS_PER_MS;
}
