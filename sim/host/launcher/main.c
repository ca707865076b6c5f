// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* mana-sim: makes a run's folder on the fabric, runs COMMAND there, and tidies up after it. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher.h"
#include "sim/host/kernel/port_counters.h"
#include "sim/host/wire/fabric.h"
#include "sim/host/wire/partition.h"

/* Leaves room in PATH_MAX for what lies under the fabric's folder. */
#define LONGEST_FABRIC_PATH 1024
/* For readers of hw_counters that the preloaded library does not see. */
#define COUNTERS_PERIOD_MS 100

static struct options options;
static int run_folder = -1;

static void end_run(void)
{
	const char *why;
	int fabric;

	if (run_folder < 0)
		return;
	fabric = fabric_lock(options.config.fabric, false, &why);
	close(run_folder);
	run_folder = -1;
	if (fabric < 0)
		return;
	if (!fabric_sweep(fabric))
		fabric_remove(fabric, options.config.fabric);
	fabric_unlock(fabric);
}

static const char *fabric_path(void)
{
	/* Not under TMPDIR, on which two terminals may differ. */
	char *path =
		options.fabric ? text("%s", options.fabric) : text("/tmp/mana-sim-%u", geteuid());
	size_t length = strlen(path);

	/* A trailing slash would have the kernel follow a link. */
	while (length > 1 && path[length - 1] == '/')
		path[--length] = '\0';
	return path;
}

static void begin_run(struct host_config *config)
{
	const char *path = fabric_path(), *why;
	int fabric = fabric_lock(path, true, &why);
	char *run;

	if (fabric < 0)
		fail("cannot use %s as the fabric: %s", path, why);
	if (!realpath(path, config->fabric))
		fail("%s: %s", path, strerror(errno));
	if (strlen(config->fabric) > LONGEST_FABRIC_PATH || strpbrk(config->fabric, ":;")) {
		fabric_remove(fabric, path);
		fail("cannot use %s as the fabric: its path has ':', ';' or more than %d characters",
		     config->fabric, LONGEST_FABRIC_PATH);
	}
	fabric_sweep(fabric);
	run = text("%s/" FABRIC_RUN_PREFIX "XXXXXX", config->fabric);
	if (mkdtemp(run))
		run_folder = open(run, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (run_folder < 0 || flock(run_folder, LOCK_EX))
		fail("%s: %s", run, strerror(errno));
	memcpy(config->run, run, strlen(run) + 1);
	fabric_unlock(fabric);
	atexit(end_run);
}

static void publish_config(const struct host_config *config)
{
	int fd = openat(run_folder, "config", O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR);

	errno = fd < 0 ? errno : ENOSPC; /* For a short write. */
	if (fd < 0 || write(fd, config, sizeof(*config)) != sizeof(*config) || close(fd))
		fail("%s/config: %s", config->run, strerror(errno));
}

static void cut_paths(const struct host_config *config)
{
	struct nic_faults faults = { 0 };
	char mistake[256];
	int error;

	if (!nic_faults_parse(&faults, config->faults, mistake, sizeof(mistake)))
		fail("--fault: %s", mistake);
	error = partitions_set(config, &faults);
	if (error == ENOSPC)
		fail("--fault: a fabric may have %d partitions at a time", FABRIC_MAX_PARTITIONS);
	if (error)
		fail("%s/" FABRIC_PARTITIONS ": %s", config->fabric, strerror(error));
}

static pid_t start_command(char **command, const sigset_t *mask)
{
	/* Whoever started us may ignore SIGCHLD, and we would then never learn the status. */
	sighandler_t child_handler = signal(SIGCHLD, SIG_DFL);
	pid_t parent = getpid(), child = fork();
	int error;

	if (child < 0)
		fail("cannot fork: %s", strerror(errno));
	if (child)
		return child;

	/* SIGKILL is the one signal that we cannot pass on. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_OWN_FAILURE);
	signal(SIGCHLD, child_handler);
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(command[0], command);
	error = errno;
	fprintf(stderr, "mana-sim: cannot run '%s': %s\n", command[0], strerror(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static void pass_signal_on(int signals, pid_t child)
{
	struct signalfd_siginfo info;

	if (read(signals, &info, sizeof(info)) != sizeof(info) || info.ssi_signo == SIGCHLD)
		return;
	/* The terminal has sent its signals to the whole group already. */
	if (info.ssi_code != SI_KERNEL || info.ssi_signo == SIGHUP || info.ssi_signo == SIGALRM)
		kill(child, info.ssi_signo);
}

static int wait_for(pid_t child, const sigset_t *caught)
{
	int signals = signalfd(-1, caught, SFD_CLOEXEC | SFD_NONBLOCK), status;

	if (signals < 0)
		fail("cannot wait for signals: %s", strerror(errno));
	while (waitpid(child, &status, WNOHANG) != child) {
		struct pollfd set[] = { { signals, POLLIN, 0 },
					{ netdevs_descriptor(), POLLIN, 0 } };

		if (poll(set, 2, COUNTERS_PERIOD_MS) > 0 && set[1].revents)
			netdevs_follow();
		pass_signal_on(signals, child);
		/* By now our environment names the run, as that of its processes does. */
		port_counters_refresh();
	}
	return status;
}

/* Dies as COMMAND did, so that a shell sees the signal, but leaves the core dump to COMMAND. */
static int die_by(int number)
{
	sigset_t only;

	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	return 128 + number;
}

static void hold_signals(sigset_t *caught, sigset_t *old)
{
	static const int numbers[] = { SIGCHLD, SIGHUP,	 SIGINT,  SIGQUIT, SIGTERM,
				       SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE };

	sigemptyset(caught);
	for (size_t i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++)
		sigaddset(caught, numbers[i]);
	sigprocmask(SIG_BLOCK, caught, old);
}

int main(int argc, char **argv)
{
	struct host_config *config = &options.config;
	const struct host_network *network;
	sigset_t caught, old;
	FILE *stats = NULL;
	int status;

	options_parse(&options, argc, argv);
	network = netdevs_adopt(&options);
	if (options.stats)
		stats = report_open_stats(options.stats);
	if (options.pcap)
		report_start_capture(config, options.pcap);

	hold_signals(&caught, &old);
	begin_run(config);
	cut_paths(config);
	publish_config(config);
	ports_create(config, network);
	sysfs_lay_out(config, network);
	environment_set(&options);
	status = wait_for(start_command(options.command, &old), &caught);

	if (stats && !report_write_stats(stats, config->run))
		fail("--stats: %s: %s", options.stats, strerror(errno));
	end_run();
	return WIFSIGNALED(status) ? die_by(WTERMSIG(status)) : WEXITSTATUS(status);
}
