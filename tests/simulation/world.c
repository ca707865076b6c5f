// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Draws the QPs, CQs and faults of a run from its seed. */
#include "tests/simulation/world.h"

#include <poll.h>
#include <stdio.h>

#define NS_PER_SECOND 1000000000ULL

struct world world;
bool tracing;

static uint8_t memory[SRQ_NUMBER + 1][AREAS][MAX_WRS][ROOM_BYTES];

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

uint8_t *room_of(const struct party *party, enum area area, uint32_t index)
{
	return memory[party->number][area][index];
}

/*
 * Real time has no place in a run, so this takes the timeout from the provider's own thread. The
 * search for unpolled errors that it would start is the one that ibv_query_qp() makes.
 */
int poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	return ppoll(fds, count, timeout_ms ? NULL : &(struct timespec){}, NULL);
}

/* If the provider's own thread happened to be awake, a verb may have left it some work. */
void await_provider(void)
{
	state_of(world.idle);
}

void pass_time(uint64_t ns)
{
	await_provider();
	mana_sim_advance(ns);
	/*
	 * The provider's own thread may be acting on a QP_FATAL. A reset, of any QP, sees to all
	 * such events before it returns, which keeps a run the same each time.
	 */
	while (!world.removed && world.qp_errors != counted("qp_errors")) {
		world.qp_errors = counted("qp_errors");
		move(world.idle, IBV_QPS_RESET);
		mana_sim_advance(0);
	}
}

__attribute__((format(printf, 2, 3))) static void append(char spec[256], const char *format, ...)
{
	size_t length = strlen(spec);
	va_list args;

	va_start(args, format);
	vsnprintf(spec + length, 256 - length, format, args);
	va_end(args);
}

static void choose_quirks(void)
{
	static const char *const switches[] = { "cqe-on-err",	   "extra-error-cqes",
						"uc-error-no-psn", "nak-cqes",
						"unknown-cqes",	   "junk-bits",
						"reuse-ids",	   "legacy-fence-waits" };
	static const char *const reports[] = { "no-error-cqes", "fatal-before-cqe",
					       "fatal-after-cqe" };
	bool raises_fatal = one_in(2);

	append(world.quirks, "invalidate-any");
	FOR_EACH(name, switches)
		if (one_in(3))
			append(world.quirks, ",%s", *name);
	if (raises_fatal)
		append(world.quirks, ",%s", reports[random_below(COUNT_OF(reports))]);
	/* An event must not come in the middle of a verb, where the thread would race with it. */
	set_pace(raises_fatal || one_in(2) ? MANA_SIM_MANUAL_STEP : MANA_SIM_MANUAL_CLOCK);
}

/* Returns the hazards that they bring. */
static unsigned int choose_faults(char spec[256])
{
	static const char *const errors[] = { "send-error", "recv-error", "mmq-error" };
	unsigned int hazards = 0;

	append(spec, "none");
	if (one_in(3)) {
		append(spec, ",loss=%u%%,reorder=%u%%", random_below(12), random_below(12));
		hazards |= LOSSY | SCRAMBLED;
	}
	if (one_in(4)) {
		append(spec, ",duplicate=%u%%", random_below(20));
		hazards |= SCRAMBLED;
	}
	if (one_in(2))
		append(spec, ",delay=0ns-%uus", 1 + random_below(50));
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

static uint32_t random_psn(void)
{
	return one_in(2) ? (1 << 24) - 1 - random_below(40) : random_below(1 << 24);
}

static void make_qp(struct party *party, const struct end_attr *attr)
{
	party->end = make_end(attr);
	party->end->mr = make_mr(attr->pd, memory[party->number], sizeof(memory[0]), ALL_ACCESS);
}

static void add_connection(struct ibv_pd *pd, unsigned int hazards)
{
	struct party *pair = &world.parties[world.party_count];
	struct end_attr attr = {
		.type = one_in(4) ? IBV_QPT_UC : IBV_QPT_RC,
		.buffer_bytes = 1,
		.pd = pd,
		.mtu = IBV_MTU_256 + random_below(3),
		.impatient = one_in(10),
	};

	for (int i = 0; i < 2; i++) {
		pair[i].number = world.party_count++;
		pair[i].peer = &pair[!i];
		pair[i].hazards = hazards | (attr.impatient ? IMPATIENT : 0);
		attr.send_wr = 1 + random_below(16);
		attr.recv_wr = 1 + random_below(16);
		attr.send_sge = 1 + random_below(one_in(3) ? MAX_SEND_SGE : 3);
		attr.recv_sge = 1 + random_below(one_in(3) ? MAX_RECV_SGE : 3);
		attr.inline_bytes = one_in(2) ? random_below(MAX_INLINE_BYTES + 1) : 0;
		attr.signal_all = one_in(5);
		attr.send_cq = world.cqs[random_below(world.cq_count)].cq;
		attr.recv_cq = world.cqs[random_below(world.cq_count)].cq;
		attr.psn = random_psn();
		attr.srq = world.srq.end && !i && attr.type == IBV_QPT_RC ?
				   world.srq.end->attr.srq :
				   NULL;
		make_qp(&pair[i], &attr);
	}
	connect_ends(pair[0].end, pair[1].end);
}

static void add_srq(void)
{
	struct end *end = own(calloc(1, sizeof(*end)));
	struct ibv_srq_attr granted;

	end->attr.type = IBV_QPT_RC;
	end->attr.srq = make_srq(1 + random_below(16), 1 + random_below(4));
	end->mr =
		make_mr(dut.pd, memory[SRQ_NUMBER][RECEIVE_AREA], sizeof(memory[0][0]), ALL_ACCESS);
	assert_ok(ibv_query_srq(end->attr.srq, &granted));
	end->cap = (struct ibv_qp_cap){ .max_recv_wr = granted.max_wr,
					.max_recv_sge = granted.max_sge };
	world.srq.end = end;
	world.srq.peer = &world.srq;
	world.srq.number = SRQ_NUMBER;
}

void renew_connection(struct party *party, bool new_qps)
{
	struct party *pair[] = { party, party->peer };

	FOR_EACH(each, pair) {
		if (new_qps)
			destroy((*each)->end->qp);
		else
			move((*each)->end, IBV_QPS_RESET);
		note_reset(*each);
	}
	/* The PSNs may be the same again, so the old packets must be off the wire first. */
	pass_time(NS_PER_SECOND / 1000);
	FOR_EACH(each, pair) {
		if (one_in(2))
			(*each)->end->attr.psn = random_psn();
		if (new_qps)
			make_qp(*each, &(*each)->end->attr);
	}
	connect_ends(party->end, party->peer->end);
}

void build_world(uint64_t seed)
{
	bool lock_free;
	unsigned int hazards;
	char faults[256] = "";
	struct ibv_pd *pd;

	memset(&world, 0, sizeof(world));
	world.random_state = seed;
	world.careless = one_in(3);
	lock_free = one_in(4);
	set_variable("MANA_WQE_FORMAT", one_in(2) ? "legacy" : "auto");
	/* Both kinds of call work on what the extended ones create. */
	set_variable("MANA_TEST_API", "extended");
	/* Small rings wrap sooner. */
	set_variable("MANA_CQ_SPARE", "32");
	set_variable("MANA_SRQ_DEPTH", one_in(2) ? "1" : "8");
	set_variable("MANA_SRQ_MIN_BYTES", "2k");
	choose_quirks();
	device_setup(NULL);
	hazards = choose_faults(faults);
	append(faults, ",%s", world.quirks);
	trace("%s WQEs%s, faults %s\n", have(LEGACY_WQES) ? "legacy" : "extended",
	      lock_free ? ", lock-free" : "", faults);
	dut.fault_seed = seed;
	set_faults("%s", faults);

	pd = lock_free ? make_thread_domain() : dut.pd;
	world.cq_count = 1 + random_below(MAX_CQS);
	for (unsigned int i = 0; i < world.cq_count; i++)
		world.cqs[i].cq = make_cq_in(lock_free ? pd : NULL, 200, make_channel(),
					     lock_free ? IBV_CREATE_CQ_ATTR_SINGLE_THREADED : 0);
	if (one_in(4))
		add_srq();
	for (uint32_t left = 1 + random_below(MAX_PARTIES / 2); left; left--)
		add_connection(pd, hazards);
	world.idle = make_end(&(struct end_attr){ .buffer_bytes = 1, .send_wr = 1, .recv_wr = 1 });
}
