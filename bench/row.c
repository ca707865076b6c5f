// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads the name of a row. "bench/run --help" says what its words mean. */
#include <stdlib.h>
#include <string.h>

#include "bench/rig.h"

#define DEFAULT_DEPTH 128
#define DEFAULT_CQ_ENTRIES 2048
#define BURST_WRS 16
#define MAX_COUNT 65536

static const char *const work_names[] = {
	[WORK_SEND] = "send", [WORK_WRITE] = "write", [WORK_READ] = "read",
	[WORK_RECV] = "recv", [WORK_EMPTY] = "empty", [WORK_ANSWER] = "answer",
};

static bool parse_flag(const char *word, const char *name, bool *flag)
{
	if (strcmp(word, name))
		return false;
	*flag = true;
	return true;
}

static bool parse_count(const char *word, const char *unit, unsigned int limit, unsigned int *count)
{
	char *end;
	unsigned long value = strtoul(word, &end, 10);

	if (strcmp(end, unit))
		return false;
	if (!value || value > limit)
		errx(2, "'%s' is not between 1%s and %u%s", word, unit, limit, unit);
	*count = value;
	return true;
}

static bool parse_option(struct row *row, const char *word)
{
	return parse_flag(word, "burst", &row->burst) ||
	       parse_flag(word, "inline", &row->inline_data) ||
	       parse_flag(word, "td", &row->lock_free) || parse_flag(word, "ex", &row->new_api) ||
	       parse_flag(word, "srq", &row->srq) || parse_flag(word, "capped", &row->capped) ||
	       parse_count(word, "list", MAX_ROUND_WRS, &row->round_wrs) ||
	       parse_count(word, "sge", MAX_SGES, &row->sges) ||
	       parse_count(word, "qp", MAX_COUNT, &row->qps) ||
	       parse_count(word, "cqe", MAX_COUNT, &row->cq_entries) ||
	       parse_count(word, "wr", MAX_COUNT, &row->depth);
}

struct row row_parse(const char *name)
{
	struct row row = {
		.name = name,
		.qps = 1,
		.depth = DEFAULT_DEPTH,
		.cq_entries = DEFAULT_CQ_ENTRIES,
		.round_wrs = 1,
		.sges = 1,
	};
	char *rest = strdupa(name);
	const char *word = strsep(&rest, ".");

	while (strcmp(word, work_names[row.work]))
		if (row.work++ == WORK_EMPTY)
			errx(2, "%s: '%s' is not send, write, read, answer, recv or empty", name,
			     word);
	while ((word = strsep(&rest, ".")))
		if (!parse_option(&row, word))
			errx(2, "%s: '%s' is no option of a row: see bench/run --help", name, word);

	if (row.burst && row.round_wrs > 1)
		errx(2, "%s: a row is a burst or a list, not both", name);
	if (row.work >= WORK_RECV && (row.burst || row.sges > 1 || row.inline_data))
		errx(2, "%s: burst, inline and <N>sge are for the send queue", name);
	if (row.burst)
		row.round_wrs = BURST_WRS;
	return row;
}
