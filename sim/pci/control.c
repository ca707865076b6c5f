// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The control socket, which takes a request on a line and answers on a line; and the counters. */
#include "sim/pci/control.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "util/json.h"

enum {
	COUNTER_COMMANDS = NIC_STAT_COUNT,
	COUNTER_OBJECTS,
	COUNTER_LEAKED_OBJECTS,
	COUNTERS,
};

static const char *counter_name(unsigned int counter)
{
	static const char *const names[] = { "commands", "objects", "leaked_objects" };

	return counter < NIC_STAT_COUNT ? nic_stat_name(counter) : names[counter - NIC_STAT_COUNT];
}

static uint64_t counter_value(const struct adapter *adapter, unsigned int counter)
{
	switch (counter) {
	case COUNTER_COMMANDS:
		return adapter->commands;
	case COUNTER_OBJECTS:
		return objects_live(&adapter->objects);
	case COUNTER_LEAKED_OBJECTS:
		return adapter->leaked_objects;
	default:
		return nic_stats(&adapter->nic)->count[counter];
	}
}

void control_write_stats(FILE *file, const struct adapter *first)
{
	struct json json = { .file = file };

	json_begin_object(&json, NULL);
	for (unsigned int i = 0; i < COUNTERS; i++)
		json_number(&json, counter_name(i),
			    counter_value(first, i) +
				    (first->peer ? counter_value(first->peer, i) : 0));
	json_end_object(&json);
}

static void answer(FILE *out, struct adapter *first, char *line)
{
	const char *verb = strsep(&line, " "), *index = line ? strsep(&line, " ") : "";
	struct adapter *adapter = !strcmp(index, "0") ? first : NULL;
	char error[256];

	if (!strcmp(index, "1"))
		adapter = first->peer;

	if (strcmp(verb, "stats") && strcmp(verb, "fault")) {
		fputs("error a request is 'stats ADAPTER' or 'fault ADAPTER SPEC'", out);
	} else if (!adapter) {
		fprintf(out, "error there is no adapter '%s'", index);
	} else if (!strcmp(verb, "stats")) {
		fputs("ok", out);
		for (unsigned int i = 0; i < COUNTERS; i++)
			fprintf(out, " %s=%" PRIu64, counter_name(i), counter_value(adapter, i));
	} else if (faults_set(adapter, line ? line : "", error, sizeof(error))) {
		fputs("ok", out);
	} else {
		fprintf(out, "error %s", error);
	}
}

static int serve_line(struct control *control, struct adapter *first, int socket)
{
	char *text;
	size_t length;
	FILE *out = open_memstream(&text, &length);
	int error = 0;

	if (!out)
		return ENOMEM;
	if (control->length < sizeof(control->line)) {
		control->line[control->length] = '\0';
		answer(out, first, control->line);
	} else {
		fputs("error the line is too long", out);
	}
	control->length = 0;
	fputc('\n', out);
	if (fclose(out) || send(socket, text, length, MSG_NOSIGNAL) != (ssize_t)length)
		error = EPIPE;
	free(text);
	return error;
}

int control_serve(struct control *control, struct adapter *first, int socket)
{
	char byte;
	ssize_t got = recv(socket, &byte, 1, MSG_DONTWAIT);

	if (got < 0 && errno == EAGAIN)
		return EAGAIN;
	if (got <= 0) {
		control->length = 0;
		return EPIPE;
	}
	if (byte == '\n')
		return serve_line(control, first, socket);
	if (control->length < sizeof(control->line))
		control->line[control->length++] = byte;
	return 0;
}
