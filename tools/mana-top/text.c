// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Turns a page's numbers into words, and other people's strings into plain text. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "tools/mana-top/top.h"

const struct drop_cause drop_causes[] = {
	[STATUS_DROP_UNSENT] = { "unsent", "no route, or the peer is not a QP of libmana's" },
	[STATUS_DROP_OVERFLOW] = { "overflow", "the socket's buffer was full" },
	[STATUS_DROP_FOREIGN] = { "foreign", "malformed, or meant for another QP" },
	[STATUS_DROP_ADDRESS] = { "address", "sent to an address that is no GID of the port" },
	[STATUS_DROP_QKEY] = { "qkey", "the wrong Q_Key" },
	[STATUS_DROP_TOO_LONG] = { "too_long", "too long for the receive, or for the MTU" },
	[STATUS_DROP_NO_RECEIVE] = { "no_receive", "no receive was posted" },
};

struct word say_amount(uint64_t amount, unsigned int kilo)
{
	const char *unit = "KMGTPE";
	double scaled = (double)amount / kilo;
	struct word word;

	for (; scaled >= kilo; unit++)
		scaled /= kilo;
	if (amount < kilo)
		snprintf(word.text, sizeof(word.text), "%" PRIu64, amount);
	else
		snprintf(word.text, sizeof(word.text), "%.*f%c", scaled < 100, scaled, *unit);
	return word;
}

struct word say_bytes(uint64_t bytes)
{
	return say_amount(bytes, 1024);
}

struct word say_time(uint64_t ms)
{
	uint64_t seconds = ms / 1000;
	struct word word;

	if (seconds < 600)
		snprintf(word.text, sizeof(word.text), "%" PRIu64 " s", seconds);
	else if (seconds < 6000)
		snprintf(word.text, sizeof(word.text), "%" PRIu64 " min", seconds / 60);
	else
		snprintf(word.text, sizeof(word.text), "%" PRIu64 " h", seconds / 3600);
	return word;
}

struct word say_address(const uint8_t gid[16])
{
	struct in6_addr address;
	struct word word;

	memcpy(&address, gid, sizeof(address));
	if (IN6_IS_ADDR_V4MAPPED(&address))
		inet_ntop(AF_INET, &address.s6_addr32[3], word.text, sizeof(word.text));
	else
		inet_ntop(AF_INET6, &address, word.text, sizeof(word.text));
	return word;
}

const char *qp_type_name(unsigned int type)
{
	static const char *const names[] = {
		[IBV_QPT_RC] = "RC",
		[IBV_QPT_UC] = "UC",
		[IBV_QPT_UD] = "UD",
		[IBV_QPT_RAW_PACKET] = "RAW",
	};

	return type <= IBV_QPT_RAW_PACKET ? names[type] : NULL;
}

const char *qp_state_name(unsigned int state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return state <= IBV_QPS_ERR ? names[state] : NULL;
}

bool qp_has_peer(const struct status_qp *qp)
{
	return memcmp(qp->peer_gid, &in6addr_any, sizeof(qp->peer_gid));
}

void make_printable(char *text)
{
	while (*text) {
		mbstate_t state = { 0 };
		wchar_t character;
		ssize_t length = mbrtowc(&character, text, strlen(text), &state);

		if (length > 0 && iswprint(character))
			text += length;
		else
			*text++ = '?';
	}
}
