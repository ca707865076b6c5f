// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Parses a fault SPEC. Each value's parser returns null, or what the value should have been. */
#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim/nic/internal.h"

enum {
	ITEM_MAX = 128
};

#define TIME_MAX_NS 86400e9

static const char *const switch_names[NIC_SWITCH_COUNT] = {
	[NIC_HOLD_CQES] = "hold-cqes",
	[NIC_REUSE_IDS] = "reuse-ids",
	[NIC_NEAR_WRAP] = "near-wrap",
	[NIC_NO_EXTENDED_WQES] = "no-extended-wqes",
	[NIC_NO_WINDOWS] = "no-windows",
	[NIC_NO_GUEST_RDMA] = "no-guest-rdma",
	[NIC_NO_ERROR_CQES] = "no-error-cqes",
	[NIC_FATAL_BEFORE_CQE] = "fatal-before-cqe",
	[NIC_FATAL_AFTER_CQE] = "fatal-after-cqe",
	[NIC_CQE_ON_ERR] = "cqe-on-err",
	[NIC_EXTRA_ERROR_CQES] = "extra-error-cqes",
	[NIC_UC_ERROR_NO_PSN] = "uc-error-no-psn",
	[NIC_NAK_CQES] = "nak-cqes",
	[NIC_UNKNOWN_CQES] = "unknown-cqes",
	[NIC_JUNK_BITS] = "junk-bits",
	[NIC_LEGACY_FENCE_WAITS] = "legacy-fence-waits",
	[NIC_LEGACY_SEND_INV] = "legacy-send-inv",
	[NIC_LEGACY_PADDING] = "legacy-padding",
	[NIC_EMPTY_SGES] = "empty-sges",
	[NIC_INVALIDATE_ANY] = "invalidate-any",
	[NIC_LEGACY_MMQ] = "legacy-mmq",
	[NIC_ANY_DOORBELL_PAGE] = "any-doorbell-page",
	[NIC_SHORT_DOORBELLS] = "short-doorbells",
	[NIC_ANY_TRANSITION] = "any-transition",
	[NIC_NO_LARGE_QUEUES] = "no-large-queues",
	[NIC_NO_SELF_CONNECT] = "no-self-connect",
	[NIC_DEAF_TO_SELF] = "deaf-to-self",
	[NIC_NO_ZERO_READ_DEPTH] = "no-zero-read-depth",
	[NIC_NO_MODIFY_IN_RTS] = "no-modify-in-rts",
	[NIC_DEAF_TO_SAME_PSN] = "deaf-to-same-psn",
	[NIC_UNORDERED_DOORBELLS] = "unordered-doorbells",
};

static const char *const command_names[NIC_CMD_COUNT] = {
	[NIC_CMD_ANY] = "any",
	[NIC_CMD_ALLOC_CONTEXT] = "alloc-context",
	[NIC_CMD_ALLOC_PD] = "alloc-pd",
	[NIC_CMD_DEALLOC_PD] = "dealloc-pd",
	[NIC_CMD_REG_MR] = "reg-mr",
	[NIC_CMD_DEREG_MR] = "dereg-mr",
	[NIC_CMD_ALLOC_MW] = "alloc-mw",
	[NIC_CMD_ALLOC_DM] = "alloc-dm",
	[NIC_CMD_CREATE_CQ] = "create-cq",
	[NIC_CMD_DESTROY_CQ] = "destroy-cq",
	[NIC_CMD_CREATE_QP] = "create-qp",
	[NIC_CMD_MODIFY_QP] = "modify-qp",
	[NIC_CMD_DESTROY_QP] = "destroy-qp",
	[NIC_CMD_CREATE_WQ] = "create-wq",
	[NIC_CMD_DESTROY_WQ] = "destroy-wq",
	[NIC_CMD_OTHER] = "other",
};

static const char *const assumption_names[NIC_ASSUMPTION_COUNT] = {
	[NIC_LOOPBACK] = "loopback",
	[NIC_EARLY_PSN_ARM] = "early-psn-arm",
	[NIC_LATE_PSN_ARM] = "late-psn-arm",
	[NIC_FAR_PSN_ARM] = "far-psn-arm",
	[NIC_SECOND_PSN_ARM] = "second-psn-arm",
	[NIC_ONE_ACK_CQE] = "one-ack-cqe",
	[NIC_LATE_CQ_ARM] = "late-cq-arm",
	[NIC_CQ_ROUTING] = "cq-routing",
	[NIC_READ_DATA] = "read-data",
	[NIC_READ_RING] = "read-ring",
	[NIC_READ_BATCH] = "read-batch",
	[NIC_READ_FENCE] = "read-fence",
	[NIC_EMPTY_WRITE] = "empty-write",
	[NIC_LARGE_MESSAGE] = "large-message",
	[NIC_RETRANSMIT] = "retransmit",
	[NIC_RESET_POSITIONS] = "reset-positions",
	[NIC_ERR_STOPS_DMA] = "err-stops-dma",
	[NIC_ERROR_CODES] = "error-codes",
	[NIC_USER_EXTENDED] = "user-extended",
	[NIC_STALE_PADDING] = "stale-padding",
};

#define INDEX_OF(names, name) index_of(names, ARRAY_SIZE(names), name)

static int index_of(const char *const *names, size_t count, const char *name)
{
	for (size_t i = 0; name && i < count; i++)
		if (!strcmp(names[i], name))
			return i;
	return -1;
}

/* Ends text at the first separator, and returns what follows; null if there is none. */
static char *split(char *text, const char *separator)
{
	char *at = text ? strstr(text, separator) : NULL;

	if (!at)
		return NULL;
	*at = '\0';
	return at + strlen(separator);
}

/* Not strtod(), whose decimal point is the locale's. Returns the rest, or null. */
static const char *read_real(const char *text, double *number)
{
	double scale = 1;
	bool digits = false, point = false;

	for (*number = 0; text && (isdigit((unsigned char)*text) || (*text == '.' && !point));
	     text++) {
		if (*text == '.') {
			point = true;
			continue;
		}
		*number = *number * 10 + (*text - '0');
		scale *= point ? 10 : 1;
		digits = true;
	}
	if (!digits)
		return NULL;
	*number /= scale;
	if (*text == 'e') {
		char *end;
		long exponent = strtol(text + 1, &end, 10);

		if (end == text + 1 || exponent < -30 || exponent > 30)
			return NULL;
		for (long i = labs(exponent); i; i--)
			*number = exponent < 0 ? *number / 10 : *number * 10;
		text = end;
	}
	return text;
}

static bool read_count(const char *text, uint64_t *count)
{
	char *end;

	if (!text || !isdigit((unsigned char)*text))
		return false;
	*count = strtoull(text, &end, text[1] == 'x' ? 16 : 10);
	return !*end && *count && *count != UINT64_MAX;
}

static bool read_time(const char *text, uint64_t *ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double number;
	const char *rest = read_real(text, &number);
	int unit = INDEX_OF(units, rest);

	if (!rest || (unit < 0 && (*rest || number > 0)))
		return false;
	while (unit-- > 0)
		number *= 1000;
	if (number > TIME_MAX_NS)
		return false;
	*ns = (uint64_t)(number * 2 + 1) / 2;
	return true;
}

static const char *parse_probability(char *value, double *probability)
{
	const char *rest = read_real(value, probability);

	if (rest && !strcmp(rest, "%"))
		*probability /= 100;
	else if (!rest || *rest)
		*probability = 2;
	return *probability <= 1 ? NULL : "a probability, such as 1% or 0.01";
}

/* Ends a range of times after the first, and returns the second; null if there is none. */
static char *split_range(char *text)
{
	char *second = split(text, "..");

	/* A hyphen after "e" is an exponent's. */
	return second || !text || strstr(text, "e-") ? second : split(text, "-");
}

static const char *parse_delay(char *value, struct nic_faults *faults)
{
	char *max = split_range(value);

	if (!read_time(value, &faults->delay_min_ns) ||
	    !read_time(max ? max : value, &faults->delay_max_ns) ||
	    faults->delay_min_ns > faults->delay_max_ns)
		return "a time of up to a day, with its unit, such as 5ms, or a range such as 1ms-5ms";
	return NULL;
}

static bool read_address(const char *text, uint8_t gid[16])
{
	memset(gid, 0, 16);
	gid[10] = gid[11] = 0xff;
	return text &&
	       (inet_pton(AF_INET, text, gid + 12) == 1 || inet_pton(AF_INET6, text, gid) == 1);
}

static const char *parse_partition(char *value, struct nic_faults *faults)
{
	struct nic_partition partition = { .end_ns = UINT64_MAX };
	char *start = split(value, "@"), *end = split_range(start);
	char *other = split(value, "/") ?: split(value, "+") ?: split(value, "-");

	if (!read_address(value, partition.ip[0]) || !read_address(other, partition.ip[1]) ||
	    !memcmp(partition.ip[0], partition.ip[1], sizeof(partition.ip[0])))
		return "two different IP addresses, such as 10.0.0.1/10.0.0.2";
	if ((start && !read_time(start, &partition.start_ns)) ||
	    (end && !read_time(end, &partition.end_ns)) || partition.start_ns >= partition.end_ns)
		return "when it starts and perhaps when it heals, such as @2s or @2s-5s";
	if (faults->partition_count == NIC_MAX_PARTITIONS)
		return "at most 8 paths";
	faults->partitions[faults->partition_count++] = partition;
	return NULL;
}

static const char *parse_count(char *value, uint64_t *count)
{
	return read_count(value, count) ? NULL : "a number from 1";
}

static const char *parse_wqe_fault(char *value, struct nic_wqe_fault *fault)
{
	char *nth = split(value, "@");
	uint64_t code;

	if (!read_count(value, &code) || code > VENDOR_ERROR_MAX ||
	    !read_count(nth ? nth : "1", &fault->nth))
		return "a vendor error from 1 to 0x3ff and perhaps which WQE, from 1, such as 0x162@10";
	fault->code = code;
	return NULL;
}

static const char *parse_refuse(char *value, struct nic_faults *faults)
{
	char *nth = split(value, "@");
	int command = INDEX_OF(command_names, value);

	faults->refuse = true;
	faults->refuse_command = command < 0 ? NIC_CMD_ANY : command;
	faults->refuse_nth = 0;
	if (command < 0 ? !nth && read_count(value, &faults->refuse_nth) :
			  !nth || read_count(nth, &faults->refuse_nth))
		return NULL;
	return "a number from 1 or a command, such as 3, reg-mr, create-cq, create-qp or modify-qp@2";
}

static const char *parse_remove(char *value, struct nic_faults *faults)
{
	uint64_t number = 0;

	if (read_count(value, &number))
		faults->remove_nth = number;
	else if (!value || read_time(value, &number))
		faults->remove_after_ns = MAX(number, 1);
	else
		return "a number of WQEs or a time, such as 100 or 2s";
	return NULL;
}

static const char *parse_restore(char *value, struct nic_faults *faults)
{
	if (!read_time(value, &faults->restore_after_ns))
		return "how long the device stays away, such as 500ms";
	faults->restore_after_ns = MAX(faults->restore_after_ns, 1);
	return NULL;
}

static const char *parse_break(char *value, struct nic_faults *faults)
{
	int assumption = INDEX_OF(assumption_names, value);

	if (assumption < 0)
		return "the name of an assumption, such as late-psn-arm";
	faults->broken |= BIT(assumption);
	return NULL;
}

static const char *parse_switch(char *value, bool *on)
{
	static const char *const words[] = { "off", "on", "no", "yes", "false", "true", "0", "1" };
	int word = INDEX_OF(words, value ? value : "on");

	*on = word & 1;
	return word < 0 ? "no value, or on or off" : NULL;
}

/* Returns false for an unknown name. */
static bool parse_item(struct nic_faults *faults, const char *name, char *value,
		       const char **wanted)
{
	int which = INDEX_OF(switch_names, name);

	if (which >= 0)
		*wanted = parse_switch(value, &faults->on[which]);
	else if (!strcmp(name, "loss"))
		*wanted = parse_probability(value, &faults->loss);
	else if (!strcmp(name, "duplicate") || !strcmp(name, "dup"))
		*wanted = parse_probability(value, &faults->duplicate);
	else if (!strcmp(name, "reorder"))
		*wanted = parse_probability(value, &faults->reorder);
	else if (!strcmp(name, "delay"))
		*wanted = parse_delay(value, faults);
	else if (!strcmp(name, "dead-peer"))
		*wanted = parse_count(value ? value : "1", &faults->dead_peer_nth);
	else if (!strcmp(name, "partition") || !strcmp(name, "cut"))
		*wanted = parse_partition(value, faults);
	else if (!strcmp(name, "send-error") || !strcmp(name, "wqe-error"))
		*wanted = parse_wqe_fault(value, &faults->send_error);
	else if (!strcmp(name, "recv-error"))
		*wanted = parse_wqe_fault(value, &faults->recv_error);
	else if (!strcmp(name, "mmq-error"))
		*wanted = parse_wqe_fault(value, &faults->mmq_error);
	else if (!strcmp(name, "refuse"))
		*wanted = parse_refuse(value, faults);
	else if (!strcmp(name, "remove"))
		*wanted = parse_remove(value, faults);
	else if (!strcmp(name, "restore"))
		*wanted = parse_restore(value, faults);
	else if (!strcmp(name, "max-cqe"))
		*wanted = parse_count(value, &faults->max_cqe);
	else if (!strcmp(name, "break"))
		*wanted = parse_break(value, faults);
	else
		return !value && (!*name || !strcmp(name, "none"));
	return true;
}

/* Copies an item in lower case, with hyphens and without spaces; false if it is too long. */
static bool normalise(char *item, const char *text, size_t length)
{
	size_t used = 0;

	for (size_t i = 0; i < length; i++) {
		if (isspace((unsigned char)text[i]))
			continue;
		if (used == ITEM_MAX)
			return false;
		item[used++] = text[i] == '_' ? '-' : tolower((unsigned char)text[i]);
	}
	item[used] = '\0';
	return true;
}

bool nic_faults_parse(struct nic_faults *faults, const char *spec, char *error, size_t error_size)
{
	struct nic_faults parsed = *faults;

	while (*spec) {
		size_t length = strcspn(spec, ",");
		int shown = MIN(length, ITEM_MAX);
		const char *wanted = NULL;
		char item[ITEM_MAX + 1];

		if (!normalise(item, spec, length) ||
		    !parse_item(&parsed, item, split(item, "="), &wanted)) {
			snprintf(
				error, error_size,
				"'%.*s' is not a fault; some are loss, duplicate, reorder, delay, dead-peer, partition, send-error, refuse and remove",
				shown, spec);
			return false;
		}
		if (wanted) {
			snprintf(error, error_size, "'%.*s': %s takes %s", shown, spec, item,
				 wanted);
			return false;
		}
		spec += length + (spec[length] == ',');
	}
	*faults = parsed;
	return true;
}
