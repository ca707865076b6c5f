// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* mana-top on a pseudo-terminal. */
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/top/forged.h"

#define FRAME_START "\033[H"
#define FRAME_END "\033[J"
#define LINE_START "\033[K"

static int terminal;
static pid_t top;
static char frame[16384];

static void start(int rows, int columns)
{
	struct winsize size = { .ws_row = rows, .ws_col = columns };
	char path[4096], pid[16];

	snprintf(path, sizeof(path), "%s/bin/mana-top", getenv("MANA_BUILD"));
	snprintf(pid, sizeof(pid), "%d", getpid());
	top = forkpty(&terminal, NULL, NULL, &size);
	require(top >= 0);
	if (!top) {
		signal(SIGINT, SIG_DFL);
		execl(path, path, "--interval=50ms", pid, NULL);
		_exit(127);
	}
}

/* Reads one whole frame, and says whether it has @text. */
static bool next_frame_has(const char *text)
{
	size_t length = 0;

	do {
		require(length < sizeof(frame) - 1 && read(terminal, &frame[length++], 1) == 1);
		frame[length] = '\0';
	} while (length < strlen(FRAME_END) ||
		 strcmp(frame + length - strlen(FRAME_END), FRAME_END));
	return strstr(frame, FRAME_START) && strstr(frame, text);
}

static bool frame_fits(int rows, size_t columns)
{
	for (const char *line = frame; (line = strstr(line, LINE_START)); rows--) {
		line += strlen(LINE_START);
		if (strcspn(line, "\r") > columns)
			return false;
	}
	return rows > 0;
}

static bool echoes(void)
{
	struct termios mode;

	assert_ok(tcgetattr(terminal, &mode));
	return mode.c_lflag & ECHO;
}

/* Types a key, and returns mana-top's wait status. */
static int quit_with(char key)
{
	int status;

	assert_false(echoes());
	assert_int_equal(write(terminal, &key, 1), 1);
	while (read(terminal, frame, sizeof(frame)) > 0)
		;
	assert_int_equal(waitpid(top, &status, 0), top);
	assert_true(echoes());
	close(terminal);
	return status;
}

static void it_refreshes_until_q(void **state)
{
	start(24, 80);
	assert_true(next_frame_has("top-terminal"));
	add_stuck_qp(1028, 12000);
	publish();
	WAIT_UNTIL(next_frame_has("! 3 sends waiting for 12 s"));
	assert_int_equal(quit_with('q'), 0);
}

static void it_fits_the_window_and_follows_its_size(void **state)
{
	struct winsize small = { .ws_row = 16, .ws_col = 30 };

	for (uint32_t i = 0; i < MOST_QPS - 1; i++)
		add_qp(4 * i);
	add_stuck_qp(70000, 12000);
	publish();
	start(24, 80);
	assert_true(next_frame_has("70000 RC") && strstr(frame, " more)") && frame_fits(24, 80));
	assert_ok(ioctl(terminal, TIOCSWINSZ, &small));
	WAIT_UNTIL(next_frame_has("70000 RC") && frame_fits(16, 30));
	assert_non_null(strstr(frame, "! 3 sends waiting"));
	assert_int_equal(quit_with('\003'), SIGINT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FORGED(it_refreshes_until_q),
		FORGED(it_fits_the_window_and_follows_its_size),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
