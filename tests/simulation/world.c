// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Draws the settings, faults and CQs of a run from its seed. */
#include "tests/simulation/world.h"

#include <linux/capability.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FEW_CONNECTIONS 3
/* One long WR costs as much as several runs. */
#define LONG_WRS_ONE_IN 24
#define SCARCE_MEMLOCK_BYTES (64 << 10)

struct world world;
bool tracing;

/* SplitMix64. */
uint32_t random_below(uint32_t bound)
{
	uint64_t z = world.random_state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return (z ^ z >> 31) % bound;
}

bool one_in(uint32_t n)
{
	return !random_below(n);
}

__attribute__((format(printf, 2, 3))) static void append(char spec[SPEC_BYTES], const char *format,
							 ...)
{
	size_t length = strlen(spec);
	va_list args;

	va_start(args, format);
	vsnprintf(spec + length, SPEC_BYTES - length, format, args);
	va_end(args);
}

static void choose_quirks(void)
{
	static const char *const switches[] = {
		"cqe-on-err",	      "extra-error-cqes", "uc-error-no-psn",  "nak-cqes",
		"unknown-cqes",	      "junk-bits",	  "reuse-ids",	      "legacy-fence-waits",
		"no-zero-read-depth", "no-modify-in-rts", "deaf-to-same-psn", "unordered-doorbells"
	};
	static const char *const reports[] = { "no-error-cqes", "fatal-before-cqe",
					       "fatal-after-cqe" };

	world.raises_fatal = one_in(2);
	append(world.quirks, "invalidate-any");
	FOR_EACH(name, switches)
		if (one_in(3))
			append(world.quirks, ",%s", *name);
	if (world.raises_fatal)
		append(world.quirks, ",%s", reports[random_below(COUNT_OF(reports))]);
	/* An event must not come in the middle of a verb, where the thread would race with it. */
	set_pace(world.raises_fatal || one_in(2) ? MANA_SIM_MANUAL_STEP : MANA_SIM_MANUAL_CLOCK);
}

/* Returns the hazards that they bring. */
static unsigned int choose_faults(char spec[SPEC_BYTES], bool has_long_wrs)
{
	static const char *const errors[] = { "send-error", "recv-error", "mmq-error" };
	unsigned int hazards = 0;

	append(spec, "none");
	world.delays = one_in(2);
	if (world.delays)
		append(spec, ",delay=0ns-%uus", 1 + random_below(LONGEST_DELAY_US));
	if (world.calm)
		return 0;
	if (one_in(2)) {
		/* A loss repeats a whole window, which makes a long WR slow. */
		const char *scale = has_long_wrs ? "0.0" : "";

		append(spec, ",loss=%s%u%%", scale, random_below(10));
		append(spec, ",reorder=%s%u%%", scale, random_below(10));
		hazards |= LOSSY | SCRAMBLED;
	}
	if (one_in(4)) {
		append(spec, ",duplicate=%u%%", random_below(20));
		hazards |= SCRAMBLED;
	}
	if (one_in(20)) {
		append(spec, ",dead-peer=%u", 1 + random_below(200));
		hazards |= LOSSY;
	}
	FOR_EACH(error, errors) {
		if (one_in(8)) {
			append(spec, ",%s=%u@%u", *error, INJECTED_ERROR, 1 + random_below(25));
			hazards |= INJECTED;
		}
	}
	return hazards;
}

/* The model does not enforce the real limit, but the provider's budget follows it. */
static void lower_memlock(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
	struct rlimit memlock;

	assert_ok(getrlimit(RLIMIT_MEMLOCK, &memlock));
	memlock.rlim_cur = MIN(SCARCE_MEMLOCK_BYTES, memlock.rlim_max);
	assert_ok(setrlimit(RLIMIT_MEMLOCK, &memlock));
	/* Root would be exempt, and a seed must mean the same to every user. */
	assert_ok(syscall(SYS_capget, &header, sets));
	sets->effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	assert_ok(syscall(SYS_capset, &header, sets));
}

/* Returns whether nothing limits the memory that the provider may use for an SRQ. */
static bool choose_srq_memory(void)
{
	static const char *const depths[] = { NULL, NULL, NULL, "1", "3" };
	const char *depth = world.calm ? NULL : depths[random_below(COUNT_OF(depths))];
	bool scarce = !world.calm && one_in(4);

	set_variable("MANA_SRQ_DEPTH", depth);
	set_variable("MANA_SRQ_MIN_BYTES", one_in(2) ? NULL : "64");
	if (scarce)
		lower_memlock();
	else
		mana_sim_set_memlock(UINT64_MAX);
	return !depth && !scarce;
}

static struct ibv_cq *add_cq(uint32_t least_cqe, bool ignored)
{
	struct watched_cq *watched = &world.cqs[world.cq_count++];
	uint32_t cqe = least_cqe + random_below(one_in(2) ? 48 : 1000);
	bool lock_free = world.pd != dut.pd;

	watched->cq = make_cq_in(lock_free ? world.pd : NULL, (int)cqe, make_channel(),
				 lock_free ? IBV_CREATE_CQ_ATTR_SINGLE_THREADED : 0);
	watched->first_cqe = watched->cq->cqe;
	watched->ignored = ignored;
	trace("CQ %u: %d entries%s\n", world.cq_count - 1, watched->cq->cqe,
	      ignored ? ", not polled" : "");
	return watched->cq;
}

static void add_cqs(uint32_t connections)
{
	/* A server that waits for the limit event must be able to fill its SRQ. */
	uint32_t least_cqe = world.server == ON_LIMIT_EVENT ? 4 * MAX_WRS : 4 * connections + 4;

	world.polled_cq_count = 1 + random_below(MAX_POLLED_CQS);
	while (world.cq_count < world.polled_cq_count)
		add_cq(least_cqe, false);
	if (one_in(world.long_mr ? 2 : 5))
		world.unpolled_sends = add_cq(least_cqe, true);
	if (world.srq.end && one_in(4))
		world.unpolled_receives = add_cq(least_cqe, true);
}

void build_world(uint64_t seed)
{
	bool lock_free, crowded, ample, has_long_wrs;
	char faults[SPEC_BYTES] = "";
	uint32_t connections;

	memset(&world, 0, sizeof(world));
	world.random_state = seed;
	world.calm = one_in(3);
	world.careless = !world.calm && one_in(2);
	world.has_datagrams = one_in(6);
	has_long_wrs = one_in(LONG_WRS_ONE_IN);
	lock_free = one_in(4);
	set_variable("MANA_WQE_FORMAT", one_in(2) ? "legacy" : "auto");
	/* Both kinds of call work on what the extended ones create. */
	set_variable("MANA_TEST_API", "extended");
	set_variable("MANA_CQ_SPARE", one_in(2) ? "32" : NULL);
	ample = choose_srq_memory();
	choose_quirks();
	device_setup(NULL);
	world.hazards = choose_faults(faults, has_long_wrs);
	append(faults, ",%s", world.quirks);
	trace("%s WQEs%s, faults %s\n", have(LEGACY_WQES) ? "legacy" : "extended",
	      lock_free ? ", lock-free" : "", faults);
	dut.fault_seed = seed;
	set_faults("%s", faults);

	world.pd = lock_free ? make_thread_domain() : dut.pd;
	world.idle = make_end(&(struct end_attr){ .buffer_bytes = 1, .send_wr = 1, .recv_wr = 1 });
	if (has_long_wrs)
		world.long_mr = register_long_rooms();
	crowded = one_in(8);
	connections = 1 + random_below(crowded ? MAX_PARTIES / 2 : FEW_CONNECTIONS);
	if (crowded ? !one_in(4) : one_in(2))
		add_srq(ample);
	add_cqs(connections);
	while (connections--)
		add_connection();
}
