// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The seeded simulation: random verbs calls and faults on the model's manual clock, judged by a
 * reference. tests/simulation/run starts it.
 */
#include "tests/simulation/world.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define STEPS 400
#define HANG_SECONDS 120
/* These are run twice, to show that a replay is faithful. */
#define REPLAY_EVERY 50

static uint64_t first_seed, seed_count = 1;
static bool trapping; /* The run script has acted on it, and a replay needs it too. */
static char replay_advice[256];
static uint64_t outcomes[ABANDONED + 1], srq_messages, teardowns;
static uint64_t long_wrs, forwarders, datagrams;

static void tally(const struct party *party)
{
	FOR_EACH_REQUEST(receive, &party->receives, 0)
	outcomes[receive->outcome]++;
	FOR_EACH_REQUEST(send, &party->sends, 0)
	{
		outcomes[send->outcome]++;
		long_wrs += send->outcome == SUCCEEDED && is_long(send);
		forwarders += send->outcome == SUCCEEDED && send->forwards;
		datagrams += send->received && is_ud(party);
	}
}

static uint64_t run_seed(uint64_t seed)
{
	snprintf(replay_advice, sizeof(replay_advice),
		 "Seed %" PRIu64 " failed. Replay it with: tests/simulation/run %s--trace %" PRIu64
		 "\n",
		 seed, trapping ? "--trap " : "", seed);
	alarm(HANG_SECONDS);
	build_world(seed);
	for (int step = 0; step < STEPS && !world.removed; step++)
		act_at_random();
	wind_down();
	FOR_EACH_PARTY(party)
		tally(party);
	srq_messages += world.srq.receives.finished;
	teardowns += world.teardowns;
	device_teardown(NULL);
	return world.digest;
}

static void every_seed_keeps_the_rules(void **state)
{
	for (uint64_t seed = first_seed; seed - first_seed < seed_count; seed++) {
		uint64_t digest = run_seed(seed);

		/* Real time has a say in the order of UD's completions. */
		if (seed % REPLAY_EVERY == 0 && !tracing && !world.ah && run_seed(seed) != digest)
			stop("a second run differed from the first");
	}
	print_message("%" PRIu64 " seeds: %" PRIu64 " WRs succeeded, %" PRIu64
		      " failed or were flushed, %" PRIu64 " were reset or destroyed\n",
		      seed_count, outcomes[SUCCEEDED], outcomes[FAILED], outcomes[ABANDONED]);
	print_message("%" PRIu64 " long WRs, %" PRIu64 " fenced behind a READ, %" PRIu64
		      " datagrams, %" PRIu64 " messages through an SRQ, %" PRIu64 " teardowns\n",
		      long_wrs, forwarders, datagrams, srq_messages, teardowns);
	replay_advice[0] = '\0';
}

static void advise_and_die(int number)
{
	(void)!write(STDERR_FILENO, replay_advice, strlen(replay_advice));
	_exit(128 + number);
}

static bool parse_number(const char *text, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, 10);
	return *text >= '0' && *text <= '9' && !*end && !errno;
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_seed_keeps_the_rules) };
	int failed;

	trapping = argc > 1 && !strcmp(argv[1], "--trap");
	argc -= trapping;
	argv += trapping;
	tracing = argc > 1 && !strcmp(argv[1], "--trace");
	argc -= tracing;
	argv += tracing;
	if (argc < 2 || argc > 3 || !parse_number(argv[1], &first_seed) ||
	    (argc == 3 && !parse_number(argv[2], &seed_count)) || !seed_count || !have(MODEL)) {
		fputs("Usage: tests/simulation/run [--trap] [--trace] FIRST-SEED [COUNT]\n",
		      stderr);
		return 2;
	}
	listen_to_stderr();
	signal(SIGABRT, advise_and_die);
	signal(SIGALRM, advise_and_die);
	failed = cmocka_run_group_tests(tests, NULL, NULL);
	fputs(replay_advice, stderr);
	return failed != 0;
}
