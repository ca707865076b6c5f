// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What mana-top makes of pages and ports that are sound, foreign, damaged or going away. */
#include <grp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/top/forged.h"

#define NOBODY 65534
#define TABLE "mana-top --interval=10ms $ME"

static void a_qp_is_shown_in_both_forms(void **state)
{
	struct status_qp *qp = add_stuck_qp(1028, 12345);

	qp->flags |= STATUS_QP_ON_SRQ;
	qp->sends_staged = 2;
	qp->receives_posted = 7;
	qp->srq_held = 1;
	qp->srq_buffers = 32;
	page.header.pinned_bytes = 3 << 19;
	page.header.memlock_bytes = 8 << 20;
	page.header.failed_wakeups = 4;
	publish();
	expect_reported(
		"qp(1028) | [.type, .state, .peer_address, .peer_qp_num, .sends_outstanding,"
		".waiting_ms, .sends_staged, .receives_posted, .srq.messages_held, .port] =="
		"[\"RC\", \"RTS\", \"10.0.0.5\", 260, 3, 12345, 2, 7, 1, \"forged_0/1\"]");
	assert_ok(shell(TABLE " | tr -s ' '"));
	expect_output(" 1 1.5M 8.0M 4 top-pages\n");
	expect_output(" 1028 RC RTS 10.0.0.5/260 3 12 s 2 7 1/32\n ! 3 sends waiting for 12 s\n");
	assert_null(strchr(output(), '\033'));
}

static void stuck_qps_come_first_among_ten_thousand(void **state)
{
	for (uint32_t i = 0; i < MOST_QPS - 3; i++)
		add_qp(4 * i);
	add_qp(70000)->error_status = IBV_WC_RETRY_EXC_ERR;
	add_stuck_qp(70004, 2000);
	add_stuck_qp(70008, 9000);
	publish();
	expect_reported("[.qps[:4][].qp_num] == [70008, 70004, 70000, 0] and (.qps | length) == %d",
			MOST_QPS);
	assert_ok(shell("test $(" TABLE " | grep -c ' RC ') = %d", MOST_QPS));
}

static void sends_that_are_young_or_unsignalled_are_not_stuck(void **state)
{
	add_stuck_qp(4, 999);
	add_stuck_qp(8, 60000)->flags = 0;
	publish();
	expect_reported("[.qps[] | [.stuck, .findings]] == [[false, []], [false, []]]");
}

/* Has a counter rise from 1000 for as long as a command runs. */
static void run_while_rising(const char *counter, const char *command)
{
	assert_ok(shell("cd %s/hw_counters; rm -f * ../over; n=1000; echo $n >%s\n"
			"until [ -e ../over ]; do\n"
			"echo $((n += 1)) >../new; mv ../new %s; sleep 0.01; done &\n"
			"%s; touch ../over; wait",
			port_folder(), counter, counter, command));
}

static void expect_blamed(const char *counter, const char *words)
{
	eventually((run_while_rising(counter, "mana-top -i 100ms $ME"), strstr(output(), words)));
}

static void a_rising_counter_gives_the_cause(void **state)
{
	add_stuck_qp(4, 12000);
	publish();
	expect_blamed("requester_rnr_nak", "3 sends waiting for 12 s, and RNR NAKs are rising: "
					   "the peer has no receive posted\n");
	expect_blamed("requester_timeout", "and timeouts are rising: the peer does not answer");
	expect_blamed("received_cnps", "congestion notices are coming in");
	expect_blamed("nak_access_error", "nak_access_error has risen to 1");
}

static void a_counter_that_stands_still_is_not_blamed(void **state)
{
	add_stuck_qp(4, 12000);
	publish();
	assert_ok(shell("cd %s/hw_counters; echo 9 >requester_rnr_nak; echo 5 >general_hw_error;"
			"echo 10 >lifespan; echo x >odd; mkfifo fifo; ln -s odd link",
			port_folder()));
	expect_reported(".ports[0] | .counters == {requester_rnr_nak: 9, general_hw_error: 5} and "
			"[.per_second[]] == [0, 0] and .findings == []");
	expect_reported("qp(4).findings == [\"3 sends waiting for 12 s\"]");
	assert_ok(shell(TABLE " | tr -s ' '"));
	expect_output("forged_0/1 ACTIVE 0 0 0 0 0 0 5\n");
	assert_ok(shell("echo '1: DOWN' >%s/state", port_folder()));
	expect_reported("qp(4) | says(\"the port is down\")");
}

static void expect_unread(const char *why)
{
	expect_reported(".qps == [] and (.processes[0] | says(\"%s\"))", why);
}

static void a_page_that_cannot_be_read_is_named(void **state)
{
	add_qp(4);
	page.header.version++;
	publish();
	expect_unread("has version 2");
	page.header.version--;

	page.qps[0].state = IBV_QPS_ERR + 1;
	publish();
	expect_unread("damaged");
	page.qps[0].state = IBV_QPS_ERR;

	publish();
	assert_ok(ftruncate(page.fd, status_qp_offset(1) - 1));
	expect_unread("damaged");
	assert_ok(ftruncate(page.fd, 0));
	expect_unread("not been able to write");

	page.header.qp_count = UINT32_MAX;
	assert_true(pwrite(page.fd, &page.header, sizeof(page.header), 0) > 0);
	assert_ok(ftruncate(page.fd, status_qp_offset(UINT32_MAX)));
	expect_unread("damaged");
}

static void a_page_that_was_left_half_written_is_still_shown(void **state)
{
	add_qp(4);
	page.header.sequence = 7;
	page.header.refreshed_ms = status_now_ms() - 4000;
	publish();
	expect_reported("qp(4).state == \"RTS\" and (.processes[0] | .age_ms >= 4000 and "
			"says(\"a verb has not returned\"))");
}

static void scramble(void *memory, size_t bytes, unsigned int *seed)
{
	for (uint8_t *byte = memory; bytes--; byte++)
		*byte = rand_r(seed) % 4 ? rand_r(seed) : 0xff;
}

/* The first rounds are garbage throughout. Later ones get past more and more of the checks. */
static void garbage_gives_plain_text_and_valid_json(void **state)
{
	const struct status_header sound = page.header;

	for (unsigned int round = 0, seed = 1; round < 12; round++) {
		scramble(&page.header, status_qp_offset(64), &seed);
		page.header.qp_count = 64;
		if (round >= 1)
			memcpy(&page.header, &sound, offsetof(struct status_header, sequence));
		if (round >= 2) {
			page.header.device[sizeof(sound.device) - 1] = '\0';
			memcpy(page.header.sysfs_path, sound.sysfs_path, sizeof(sound.sysfs_path));
		}
		for (int i = 0; round >= 3 && i < 64; i++) {
			page.qps[i].type = IBV_QPT_RC + i % 3;
			page.qps[i].state %= IBV_QPS_ERR + 1;
		}
		publish();
		expect_reported("(.qps | length) == %d", round >= 3 ? 64 : 0);
		assert_ok(shell("table=$(" TABLE ") && ! printf %%s \"$table\" |"
				"LC_ALL=C.UTF-8 grep -avx '[[:print:]]*'"));
	}
}

static void a_name_stays_text(void **state)
{
	assert_ok(prctl(PR_SET_NAME, "\033[2J\"\\%n\n\xff\xc2\x9b\xc3\xa9"));
	expect_reported(".processes[0].name == \"?[2J\\\"\\\\%%n????\\u00e9\"");
	assert_ok(shell(TABLE));
	expect_output("  ?[2J\"\\%n????\xc3\xa9\n");
	assert_ok(prctl(PR_SET_NAME, "top-pages"));
}

static void a_process_may_exit_meanwhile(void **state)
{
	for (int i = 0; i < MOST_QPS; i++)
		add_qp(4 * i);
	for (int delay_ms = 0; delay_ms < 40; delay_ms += 5) {
		pid_t child = start_child(adopt_page);

		assert_ok(shell(
			"{ sleep 0.%03d; kill -KILL %d; } & mana-top -j -i 10ms %d >/dev/null;"
			"[ $? -le 1 ] && wait",
			delay_ms, child, child));
		/* It is a zombie first, and then gone. */
		eventually(shell("mana-top -j %d", child) == 1);
		end_child(child);
		assert_int_equal(shell("mana-top -j %d", child), 1);
		expect_output("No such process");
	}
}

static void become_nobody(void)
{
	if (!geteuid())
		require(!setgroups(0, NULL) && !setgid(NOBODY) && !setuid(NOBODY));
	prctl(PR_SET_DUMPABLE, 1);
	adopt_page();
}

static void hide(void)
{
	adopt_page();
	prctl(PR_SET_DUMPABLE, 0);
}

/* It runs through a descriptor, since the build folder may be closed to that user. */
static int look_without_privilege(pid_t pid)
{
	return shell("%s /proc/self/fd/3 -i 10ms %d 3<\"$MANA_BUILD/bin/mana-top\"",
		     geteuid() ? "" : "setpriv --reuid=65534 --regid=65534 --clear-groups", pid);
}

static void the_kernel_decides_who_may_look(void **state)
{
	pid_t child;

	add_qp(1028);
	child = start_child(become_nobody);
	assert_ok(look_without_privilege(child));
	expect_output(" 1028 RC ");
	end_child(child);

	child = start_child(hide);
	assert_int_equal(look_without_privilege(child), 1);
	expect_output("Permission denied");
	end_child(child);
}

static void a_named_process_without_a_page_of_its_own_is_an_error(void **state)
{
	pid_t child = start_child(NULL);

	assert_int_equal(shell("mana-top -i 10ms \"$ME, %d\"", child), 1);
	expect_output("has no device open with libmana 0.3 or later");
	assert_ok(shell("test $(mana-top -i 10ms $ME,%d $ME | grep -c top-pages) = 1", child));
	end_child(child);
}

static void mistakes_are_named(void **state)
{
	static const char *const mistakes[] = { "--interval=soon", "--interval=0", "--interval=nan",
						"--fast",	   "12x",	   "0" };

	FOR_EACH(mistake, mistakes) {
		assert_int_equal(shell("mana-top %s", *mistake), 2);
		expect_output(strchr(*mistake, '=') ? strchr(*mistake, '=') + 1 : *mistake);
	}
	assert_int_equal(shell("mana-top ''"), 2);
	assert_ok(shell("mana-top -i '10 MS' $ME && mana-top -i 0.01 $ME"));
	assert_int_equal(shell(TABLE " >/dev/full"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FORGED(a_qp_is_shown_in_both_forms),
		FORGED(stuck_qps_come_first_among_ten_thousand),
		FORGED(sends_that_are_young_or_unsignalled_are_not_stuck),
		FORGED(a_rising_counter_gives_the_cause),
		FORGED(a_counter_that_stands_still_is_not_blamed),
		FORGED(a_page_that_cannot_be_read_is_named),
		FORGED(a_page_that_was_left_half_written_is_still_shown),
		FORGED(garbage_gives_plain_text_and_valid_json),
		FORGED(a_name_stays_text),
		FORGED(a_process_may_exit_meanwhile),
		FORGED(the_kernel_decides_who_may_look),
		FORGED(a_named_process_without_a_page_of_its_own_is_an_error),
		FORGED(mistakes_are_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
