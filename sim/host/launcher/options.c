// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The command line. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "launcher.h"
#include "sim/nic/faults.h"

static const char usage[] =
	"Usage: mana-sim [OPTION...] -- COMMAND [ARG...]\n"
	"Runs COMMAND and its children with a model of a MANA adapter.\n"
	"\n"
	"  --profile=default|azure     azure: the names and limits of a VM there, and Linux 6.17\n"
	"  --memlock=SIZE              what rings and MRs may pin in each process, such as 8M\n"
	"  --kernel=VERSION            6.12, 6.17, 7.3 or next (the default): whose quirks to show\n"
	"  --ports=1|2                 how many the RDMA device has\n"
	"  --link-down=1|2             that port is down\n"
	"  --provider=ours|system      system leaves the choice to libibverbs\n"
	"  --doorbell=call|defer|trap  call: the caller's thread does the work (the default)\n"
	"                              defer: only the model's thread works, which exposes races\n"
	"                              trap: real stores to a protected page\n"
	"  --fabric=DIR                runs that share DIR reach each other (default: one per user)\n"
	"  --netdev=NAME[,NAME]        each port's interface, which it follows (default: lo)\n"
	"  --stats=FILE                write the counters' totals as JSON\n"
	"  --pcap=FILE                 write the packets sent\n"
	"  --fault=SPEC                inject faults, such as loss=1%,delay=2ms\n"
	"  --seed=N                    seed the faults (default: 1)\n"
	"  -h, --help\n"
	"  -V, --version\n"
	"\n"
	"The exit status is COMMAND's, or 125 if mana-sim itself fails. See mana-sim(1).\n";

/* Returns the place of @value among @choices, which are separated by '|'. */
static int choose(const char *option, const char *value, const char *choices)
{
	const char *choice = choices;

	for (int place = 0; *choice; place++) {
		size_t length = strcspn(choice, "|");

		if (strlen(value) == length && !strncasecmp(value, choice, length))
			return place;
		choice += length + (choice[length] == '|');
	}
	fail("--%s takes %s, not '%s'", option, choices, value);
}

static uint64_t parse_seed(const char *value)
{
	uint64_t seed;
	char *end;

	errno = 0;
	seed = strtoull(value, &end, strncasecmp(value, "0x", 2) ? 10 : 16);
	if (!isdigit((unsigned char)*value) || *end || errno)
		fail("--seed takes a number from 0 to 2^64 - 1, not '%s'", value);
	return seed;
}

/* Returns the power of two that a unit stands for, or -1. As for ulimit -l, all are binary. */
static int shift_of(const char *unit)
{
	static const char prefixes[] = "KMGT";
	const char *prefix;

	unit += strspn(unit, " ");
	if (!*unit || !strcasecmp(unit, "B"))
		return 0;
	prefix = strchr(prefixes, toupper((unsigned char)*unit++));
	if (!prefix ||
	    (*unit && strcasecmp(unit, "B") && strcasecmp(unit, "i") && strcasecmp(unit, "iB")))
		return -1;
	return 10 * (prefix - prefixes + 1);
}

static uint64_t parse_memlock(const char *value)
{
	double bytes;
	char *unit;
	int shift;

	if (!strcasecmp(value, "unlimited") || !strcasecmp(value, "infinity"))
		return RLIM_INFINITY;
	bytes = strtod(value, &unit);
	shift = shift_of(unit);
	if (isdigit((unsigned char)*value) && shift >= 0 && bytes < 1ULL << (63 - shift))
		return bytes * (1ULL << shift);
	fail("--memlock takes a size such as 65536, 64K, 8M or 1GiB, or unlimited, not '%s'",
	     value);
}

/* The option may be given again, and its items add up. */
static void add_faults(struct host_config *config, const char *spec)
{
	const char *all = *config->faults ? text("%s,%s", config->faults, spec) : spec;
	struct nic_faults faults = { 0 };
	char mistake[256];

	if (strlen(all) >= sizeof(config->faults))
		fail("--fault takes at most %zu characters", sizeof(config->faults) - 1);
	if (!nic_faults_parse(&faults, all, mistake, sizeof(mistake)))
		fail("--fault: %s", mistake);
	memcpy(config->faults, all, strlen(all) + 1);
}

static const char *named(const char *option, const char *value)
{
	if (!*value)
		fail("--%s needs a name", option);
	return value;
}

/* The option may be given again, for the next port. */
static void add_netdevs(struct options *options, const char *list)
{
	char *rest = text("%s", list), *name;

	while ((name = strsep(&rest, ","))) {
		name += strspn(name, " \t");
		for (char *end = name + strlen(name);
		     end > name && isspace((unsigned char)end[-1]);)
			*--end = '\0';
		if (options->netdevs[1])
			fail("--netdev takes at most %d interfaces, one for each port",
			     HOST_MAX_PORTS);
		options->netdevs[options->netdevs[0] ? 1 : 0] = named("netdev", name);
	}
}

static void take_option(struct options *options, int letter, const char *value)
{
	switch (letter) {
	case 'a':
		options->config.profile = choose("profile", value, "default|azure");
		break;
	case 'm':
		options->config.memlock_bytes = parse_memlock(value);
		options->config.limits_memlock = true;
		break;
	case 'k':
		options->config.kernel = choose("kernel", value, "6.12|6.17|7.3|next");
		options->kernel_named = true;
		break;
	case 'o':
		options->config.ports = 1 + choose("ports", value, "1|2");
		break;
	case 'l':
		options->config.down_port = 1 + choose("link-down", value, "1|2");
		break;
	case 'p':
		options->system_provider = choose("provider", value, "ours|system");
		break;
	case 'd':
		options->config.doorbell = choose("doorbell", value, "call|defer|trap");
		break;
	case 'F':
		options->fabric = named("fabric", value);
		break;
	case 'n':
		add_netdevs(options, value);
		break;
	case 'S':
		options->stats = named("stats", value);
		break;
	case 'P':
		options->pcap = named("pcap", value);
		break;
	case 'f':
		add_faults(&options->config, value);
		break;
	case 's':
		options->config.seed = parse_seed(value);
		break;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	default:
		puts("mana-sim " MANA_VERSION);
		exit(EXIT_SUCCESS);
	}
}

/* For the options that bear on each other, which may come in any order. */
static void reconcile(struct options *options)
{
	struct host_config *config = &options->config;

	if (config->profile == HOST_PROFILE_AZURE && !options->kernel_named)
		config->kernel = HOST_KERNEL_6_17;
	if (options->netdevs[1] && config->ports == 1)
		fail("--ports=1 needs --netdev to name one interface");
	if (!config->ports)
		config->ports = options->netdevs[1] ? 2 : 1;
	if (config->ports > 1 && config->kernel == HOST_KERNEL_6_12)
		fail("a second port needs a later kernel than 6.12");
	if (config->down_port > config->ports)
		fail("--link-down=2 needs --ports=2");
}

void options_parse(struct options *options, int argc, char **argv)
{
	static const struct option known[] = {
		{ "profile", required_argument, NULL, 'a' },
		{ "memlock", required_argument, NULL, 'm' },
		{ "kernel", required_argument, NULL, 'k' },
		{ "ports", required_argument, NULL, 'o' },
		{ "link-down", required_argument, NULL, 'l' },
		{ "provider", required_argument, NULL, 'p' },
		{ "doorbell", required_argument, NULL, 'd' },
		{ "fabric", required_argument, NULL, 'F' },
		{ "netdev", required_argument, NULL, 'n' },
		{ "stats", required_argument, NULL, 'S' },
		{ "pcap", required_argument, NULL, 'P' },
		{ "fault", required_argument, NULL, 'f' },
		{ "seed", required_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};

	options->config.kernel = HOST_KERNEL_NEXT;
	options->config.seed = 1;
	for (;;) {
		const char *word = argv[optind];
		int letter = getopt_long(argc, argv, "+:hV", known, NULL);

		if (letter == -1)
			break;
		if (letter == ':')
			fail("%s needs a value", word);
		if (letter == '?')
			fail("unknown option '%s'; try --help", word);
		take_option(options, letter, optarg);
	}
	reconcile(options);
	if (optind == argc)
		fail("no COMMAND to run; try --help");
	options->command = argv + optind;
}
