// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* mana-sim-pci: its options, its sockets and the loop that serves them. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "sim/pci/control.h"
#include "sim/pci/vfio_user.h"

#define EXIT_USAGE 2
#define MAX_ADAPTERS 2
/* Messages from one socket before the adapters get a turn. */
#define BATCH 64
/* How long a client may take over the rest of a message, or over reading a reply. */
#define STALL_SECONDS 60

/* A socket with one client at a time: that of an adapter, or else the control socket. */
struct endpoint {
	const char *path;
	int listener;
	int client;
	struct adapter *adapter;
};

static struct endpoint endpoints[MAX_ADAPTERS + 1];
static unsigned int endpoint_count, adapter_count;
static struct control control;
static volatile sig_atomic_t stopping;
static bool failed;

static const char usage[] =
	"Usage: mana-sim-pci [OPTION...] SOCKET [SOCKET]\n"
	"Serves a MANA adapter to QEMU on each vfio-user socket. Two are wired together.\n"
	"  --control=SOCKET  take faults and give counters there, while running\n"
	"  --fault=SPEC      inject faults, such as loss=1%,slow=modify-qp@50ms\n"
	"  --seed=N          seed them\n"
	"  --stats=FILE      write the counters as JSON at the end\n";

static void remove_sockets(void)
{
	for (unsigned int i = 0; i < endpoint_count; i++)
		unlink(endpoints[i].path);
}

static void add_endpoint(const char *path, struct adapter *adapter)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (!*path || strlen(path) >= sizeof(address.sun_path))
		errx(EXIT_USAGE, "'%s': a socket's path has 1 to %zu characters", path,
		     sizeof(address.sun_path) - 1);
	memcpy(address.sun_path, path, strlen(path));
	/* The file takes the socket's mode, so only this user can connect. */
	if (fd < 0 || fchmod(fd, S_IRWXU) ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) || listen(fd, 1))
		err(EXIT_USAGE, "cannot listen on %s", path);
	endpoints[endpoint_count++] = (struct endpoint){ path, fd, -1, adapter };
}

static void accept_client(struct endpoint *endpoint)
{
	const struct timeval limit = { .tv_sec = STALL_SECONDS };

	endpoint->client = accept4(endpoint->listener, NULL, NULL, SOCK_CLOEXEC);
	if (endpoint->client < 0)
		return;
	setsockopt(endpoint->client, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	setsockopt(endpoint->client, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
}

static void serve_client(struct endpoint *endpoint)
{
	int error = 0;

	for (unsigned int i = 0; i < BATCH && !error; i++)
		error = endpoint->adapter ?
				vfio_user_serve(endpoint->adapter, endpoint->client) :
				control_serve(&control, endpoints[0].adapter, endpoint->client);
	if (!error || error == EAGAIN)
		return;
	if (error != EPIPE) {
		warnx("%s: %s", endpoint->path, strerror(error));
		failed = true;
	}
	close(endpoint->client);
	endpoint->client = -1;
	/* The adapters share one guest, which has gone. */
	if (endpoint->adapter)
		stopping = true;
}

/* Gives each adapter a turn, and returns when the next one is due. */
static uint64_t run_adapters(void)
{
	uint64_t deadline = NIC_NEVER;

	for (unsigned int i = 0; i < adapter_count; i++)
		if (adapter_run(endpoints[i].adapter))
			deadline = 0;
	for (unsigned int i = 0; i < adapter_count; i++)
		if (adapter_deadline(endpoints[i].adapter) < deadline)
			deadline = adapter_deadline(endpoints[i].adapter);
	return deadline;
}

static void serve(const sigset_t *unblocked)
{
	while (!stopping) {
		uint64_t deadline = run_adapters(), now = now_ns();
		uint64_t wait_ns = deadline > now ? deadline - now : 0;
		struct timespec timeout = { wait_ns / 1000000000, wait_ns % 1000000000 };
		struct pollfd fds[ARRAY_SIZE(endpoints)] = { 0 };

		for (unsigned int i = 0; i < endpoint_count; i++) {
			fds[i].fd = endpoints[i].client < 0 ? endpoints[i].listener :
							      endpoints[i].client;
			fds[i].events = POLLIN;
		}
		if (ppoll(fds, endpoint_count, deadline == NIC_NEVER ? NULL : &timeout,
			  unblocked) <= 0)
			continue;
		for (unsigned int i = 0; i < endpoint_count; i++) {
			if (fds[i].revents && endpoints[i].client < 0)
				accept_client(&endpoints[i]);
			else if (fds[i].revents)
				serve_client(&endpoints[i]);
		}
	}
}

static void on_signal(int number)
{
	(void)number;
	stopping = true;
}

/* The signals that stop the loop get in only while it waits, so that none can be missed. */
static void catch_signals(sigset_t *unblocked)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGTERM };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		sigaddset(&set, numbers[i]);
		signal(numbers[i], on_signal);
	}
	sigprocmask(SIG_BLOCK, &set, unblocked);
}

struct options {
	const char *control;
	const char *fault;
	const char *stats;
	uint64_t seed;
};

static uint64_t parse_seed(const char *text)
{
	char *end;
	uint64_t seed;

	errno = 0;
	seed = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (errno || end == text || *end || strchr(text, '-'))
		errx(EXIT_USAGE, "--seed needs a number from 0 to 2^64 - 1, not '%s'", text);
	return seed;
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "control", required_argument, NULL, 'c' },
		{ "fault", required_argument, NULL, 'f' },
		{ "seed", required_argument, NULL, 'r' },
		{ "stats", required_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct options options = { .fault = "" };
	int option;

	while ((option = getopt_long(argc, argv, "h", known, NULL)) != -1) {
		switch (option) {
		case 'c':
			options.control = optarg;
			break;
		case 'f':
			options.fault = optarg;
			break;
		case 'r':
			options.seed = parse_seed(optarg);
			break;
		case 's':
			options.stats = optarg;
			break;
		default:
			fputs(usage, option == 'h' ? stdout : stderr);
			exit(option == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
		}
	}
	if (optind == argc || argc - optind > MAX_ADAPTERS)
		errx(EXIT_USAGE, "give one or two sockets; --help says more");
	return options;
}

static void add_adapter(const char *path, const struct options *options)
{
	struct adapter *adapter = adapter_create(adapter_count, options->seed);
	char error[256];

	if (!adapter)
		err(EXIT_FAILURE, "cannot make an adapter");
	if (!faults_set(adapter, options->fault, error, sizeof(error)))
		errx(EXIT_USAGE, "--fault: %s", error);
	if (adapter_count++) {
		adapter->peer = endpoints[0].adapter;
		adapter->peer->peer = adapter;
	}
	add_endpoint(path, adapter);
}

static void finish_adapter(struct adapter *adapter)
{
	uint64_t errors = nic_stats(&adapter->nic)->count[NIC_STAT_DRIVER_ERRORS];

	if (errors || adapter->leaked_objects) {
		adapter_log(adapter, "%" PRIu64 " driver errors, %" PRIu64 " leaked objects",
			    errors, adapter->leaked_objects);
		failed = true;
	}
	adapter_destroy(adapter);
}

int main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);
	FILE *stats = NULL;
	sigset_t unblocked;

	catch_signals(&unblocked);
	atexit(remove_sockets);
	while (optind < argc)
		add_adapter(argv[optind++], &options);
	if (options.control)
		add_endpoint(options.control, NULL);
	if (options.stats && !(stats = fopen(options.stats, "we")))
		err(EXIT_USAGE, "cannot write %s", options.stats);

	serve(&unblocked);

	if (stats) {
		control_write_stats(stats, endpoints[0].adapter);
		if (fclose(stats))
			err(EXIT_FAILURE, "cannot write %s", options.stats);
	}
	for (unsigned int i = 0; i < adapter_count; i++)
		finish_adapter(endpoints[i].adapter);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
