// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Redraws the table in a terminal until the user quits, and leaves the last one on the screen. */
#include <errno.h>
#include <error.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "tools/mana-top/top.h"

#define CURSOR_HOME "\033[H"
#define ERASE_LINE "\033[K"
#define ERASE_BELOW "\033[J"

static struct termios users_mode;
static bool has_keys;

static void give_keys_back(void)
{
	if (has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &users_mode);
}

/* In the background, as under timeout(1), touching the keyboard would stop us. */
static void take_keys(void)
{
	struct termios mode;

	has_keys = tcgetpgrp(STDIN_FILENO) == getpgrp() && !tcgetattr(STDIN_FILENO, &users_mode);
	mode = users_mode;
	mode.c_lflag &= ~(ICANON | ECHO);
	mode.c_cc[VMIN] = 1;
	if (has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &mode);
}

/* Overwrites the screen line by line, since clearing it first would flicker. */
static void draw(const struct snapshot *snapshot)
{
	struct winsize size = { 0 };
	char *table, *rest;
	size_t bytes;
	FILE *file = must(open_memstream(&table, &bytes));

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	/* The last row is the cursor's. */
	print_table(file, snapshot, (size.ws_row ?: 24) - 1, size.ws_col ?: 80);
	fclose(file);
	fputs(CURSOR_HOME, stdout);
	for (rest = must(table); rest && *rest;)
		printf(ERASE_LINE "%s\n", strsep(&rest, "\n"));
	fputs(ERASE_BELOW, stdout);
	fflush(stdout);
	free(table);
}

/* Lets a signal that we have taken end or stop us, with the terminal as the user had it. */
static void obey(int signal)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, signal);
	give_keys_back();
	raise(signal);
	sigprocmask(SIG_UNBLOCK, &one, NULL);
	sigprocmask(SIG_BLOCK, &one, NULL);
	take_keys();
}

static int take_signals(void)
{
	static const int taken[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH };
	sigset_t set;
	int fd;

	sigemptyset(&set);
	for (size_t i = 0; i < sizeof(taken) / sizeof(*taken); i++)
		sigaddset(&set, taken[i]);
	sigprocmask(SIG_BLOCK, &set, NULL);
	fd = signalfd(-1, &set, 0);
	if (fd < 0)
		error(EXIT_FAILURE, errno, "cannot wait for signals");
	return fd;
}

/* Waits until @due_ms, a key or a signal. Returns false if the user has quit. */
static bool pause_until(uint64_t due_ms, int signals)
{
	struct pollfd fds[] = { { signals, POLLIN, 0 },
				{ has_keys ? STDIN_FILENO : -1, POLLIN, 0 } };
	uint64_t now_ms = status_now_ms();
	struct signalfd_siginfo signal;
	char key;

	poll(fds, 2, due_ms - MIN(now_ms, due_ms));
	if (fds[0].revents && read(signals, &signal, sizeof(signal)) > 0)
		obey(signal.ssi_signo);
	else if (fds[1].revents)
		return read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q';
	return true;
}

void show_in_terminal(struct snapshot *snapshot, const struct options *options)
{
	uint64_t due_ms = status_now_ms() + options->interval_ms;
	int signals = take_signals();

	take_keys();
	atexit(give_keys_back);
	do {
		if (status_now_ms() >= due_ms) {
			snapshot_refresh(snapshot, options);
			due_ms = status_now_ms() + options->interval_ms;
		}
		draw(snapshot);
	} while (!ferror(stdout) && pause_until(due_ms, signals));
	close(signals);
}
