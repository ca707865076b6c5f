// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Draws the QPs, CQs and faults of a run from its seed. */
#include "tests/simulation/world.h"

#include <stdio.h>
#include <sys/resource.h>

#define FEW_CONNECTIONS 3
/* More than twice a CQ that is not crowded, so that the first such QP on it gets a narrow ring. */
#define DEEP_RECEIVES 520
#define SCARCE_MEMLOCK_BYTES (64 << 10)
#define AMPLE_MEMLOCK_BYTES (8 << 20)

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

/* If the provider's own thread happened to be awake, a verb may have left it some work. */
void await_provider(void)
{
	state_of(world.idle);
}

/* Returns the time until the next timer. */
static uint64_t advance(uint64_t ns)
{
	uint64_t next_ns = mana_sim_advance(ns);

	world.now_ns += ns;
	/*
	 * The provider's own thread may be acting on a QP_FATAL. A reset, of any QP, sees to all
	 * such events before it returns, which keeps a run the same each time.
	 */
	while (world.raises_fatal && !world.removed && world.qp_errors != counted("qp_errors")) {
		world.qp_errors = counted("qp_errors");
		move(world.idle, IBV_QPS_RESET);
		next_ns = mana_sim_advance(0);
	}
	take_notices();
	return next_ns;
}

void pass_time(uint64_t ns)
{
	uint64_t step_ns = 0;

	await_provider();
	/* No timer may run until that thread has seen to a QP_FATAL from before it. */
	while (world.raises_fatal && ns > step_ns) {
		ns -= step_ns;
		step_ns = advance(step_ns);
	}
	advance(ns);
}

void pass_to_next_timer(void)
{
	uint64_t ns;

	await_provider();
	ns = advance(0);
	if (ns != UINT64_MAX)
		advance(ns);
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
	party->qp_num = party->end->qp->qp_num;
}

static struct ibv_cq *any_heeded_cq(void)
{
	return world.cqs[random_below(world.cq_count - world.cqs[world.cq_count - 1].ignored)].cq;
}

/* The first connection's first QP is always on the SRQ, if there is one. */
static bool joins_srq(const struct party *party)
{
	if (!world.srq.end || !party->number)
		return world.srq.end;
	return !world.lone_member && (party->number % 2 ? one_in(6) : !one_in(6));
}

static void add_connection(struct ibv_pd *pd, unsigned int hazards)
{
	struct party *pair = &world.parties[world.party_count];
	const struct watched_cq *last_cq = &world.cqs[world.cq_count - 1];
	struct end_attr attr = {
		.type = one_in(4) && (world.party_count || !world.srq.end) ? IBV_QPT_UC :
									     IBV_QPT_RC,
		.buffer_bytes = 1,
		.pd = pd,
		.mtu = IBV_MTU_256 + random_below(3),
		.impatient = one_in(world.lone_member ? 3 : 10),
	};

	for (int i = 0; i < 2; i++) {
		pair[i].number = world.party_count++;
		pair[i].peer = &pair[!i];
		pair[i].hazards = hazards | (attr.impatient ? IMPATIENT : 0);
		attr.send_wr = 1 + random_below(16);
		attr.recv_wr = one_in(4) ? DEEP_RECEIVES : 1 + random_below(16);
		attr.send_sge = 1 + random_below(one_in(3) ? MAX_SEND_SGE : 3);
		attr.recv_sge = 1 + random_below(one_in(3) ? MAX_RECV_SGE : 3);
		attr.inline_bytes = one_in(2) ? random_below(MAX_INLINE_BYTES + 1) : 0;
		attr.signal_all = one_in(5);
		attr.psn = random_psn();
		attr.srq = attr.type == IBV_QPT_RC && joins_srq(&pair[i]) ?
				   world.srq.end->attr.srq :
				   NULL;
		attr.slow_rnr = attr.srq && one_in(4);
		attr.send_cq = any_heeded_cq();
		attr.recv_cq = attr.srq && last_cq->ignored ? last_cq->cq : any_heeded_cq();
		FOR_EACH_CQ(watched)
			watched->is_tied |= watched->cq == attr.recv_cq &&
					    attr.type == IBV_QPT_UC &&
					    attr.recv_wr == DEEP_RECEIVES;
		make_qp(&pair[i], &attr);
		if (attr.srq)
			srq_add_member(&pair[i]);
	}
	connect_ends(pair[0].end, pair[1].end);
}

static struct ibv_mr *register_srq_memory(void)
{
	return make_mr(dut.pd, memory[SRQ_NUMBER][RECEIVE_AREA], sizeof(memory[0][0]), ALL_ACCESS);
}

void renew_srq_key(void)
{
	destroy(world.srq.end->mr);
	srq_note_deregistration();
	world.srq.end->mr = register_srq_memory();
}

static void add_srq(bool deep)
{
	uint32_t max_wr = 1 + random_below(one_in(2) ? 3 : 32);
	struct end *end = own(calloc(1, sizeof(*end)));
	struct ibv_srq_attr granted;

	end->attr.type = IBV_QPT_RC;
	end->attr.srq = make_srq(max_wr, 1 + random_below(4));
	end->mr = register_srq_memory();
	assert_ok(ibv_query_srq(end->attr.srq, &granted));
	end->cap = (struct ibv_qp_cap){ .max_recv_wr = granted.max_wr,
					.max_recv_sge = granted.max_sge };
	world.srq.end = end;
	world.srq.peer = &world.srq;
	world.srq.number = SRQ_NUMBER;
	world.lone_member = one_in(3);
	world.cqs[world.cq_count - 1].ignored = world.cq_count > 1 && one_in(3);
	srq_begin(&world.srq, deep);
}

void renew_connection(struct party *party, bool new_qps)
{
	struct party *pair[] = { party, party->peer };

	take_async_events();
	FOR_EACH(each, pair) {
		if (new_qps)
			destroy((*each)->end->qp);
		else
			move((*each)->end, IBV_QPS_RESET);
	}
	/* Whatever is unread by now is about the connection that has ended. */
	take_async_events();
	FOR_EACH(each, pair)
		if (uses_srq(*each))
			srq_note_reset(*each);
	FOR_EACH(each, pair)
		note_reset(*each);
	if (world.srq.end)
		srq_note_new_life();
	/* The PSNs may be the same again, so the old packets must be off the wire first. */
	pass_time(NS_PER_MS);
	FOR_EACH(each, pair) {
		if (one_in(2))
			(*each)->end->attr.psn = random_psn();
		if (new_qps)
			make_qp(*each, &(*each)->end->attr);
	}
	connect_ends(party->end, party->peer->end);
}

/* Returns whether a QP may have a private buffer for each of the SRQ's WRs. */
static bool choose_private_buffers(void)
{
	static const char *const depths[] = { NULL, NULL, NULL, "1", "3" };
	const char *depth = depths[random_below(COUNT_OF(depths))];
	bool scarce = one_in(3);
	struct rlimit memlock;

	set_variable("MANA_SRQ_DEPTH", depth);
	set_variable("MANA_SRQ_MIN_BYTES", "2k");
	/* The model does not enforce this limit, but the provider's budget follows it. */
	assert_ok(getrlimit(RLIMIT_MEMLOCK, &memlock));
	memlock.rlim_cur = scarce ? SCARCE_MEMLOCK_BYTES : AMPLE_MEMLOCK_BYTES;
	if (memlock.rlim_cur > memlock.rlim_max) {
		memlock.rlim_cur = memlock.rlim_max;
		scarce = true;
	}
	assert_ok(setrlimit(RLIMIT_MEMLOCK, &memlock));
	return !depth && !scarce;
}

void build_world(uint64_t seed)
{
	bool lock_free, crowded, deep;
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
	set_variable("MANA_CQ_SPARE", one_in(2) ? "32" : NULL);
	deep = choose_private_buffers();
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
	crowded = one_in(8);
	FOR_EACH_CQ(watched) {
		watched->cq =
			make_cq_in(lock_free ? pd : NULL, crowded ? 1000 : 200, make_channel(),
				   lock_free ? IBV_CREATE_CQ_ATTR_SINGLE_THREADED : 0);
		watched->least_cqe = watched->cq->cqe;
	}
	if (crowded ? !one_in(4) : one_in(3))
		add_srq(deep);
	for (uint32_t left = 1 + random_below(crowded ? MAX_PARTIES / 2 : FEW_CONNECTIONS); left;
	     left--)
		add_connection(pd, hazards);
	world.idle = make_end(&(struct end_attr){ .buffer_bytes = 1, .send_wr = 1, .recv_wr = 1 });
}
