// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Writes JSON. */
#include "util/json.h"

#include <inttypes.h>

#define INDENT 2

static void put_quoted(FILE *file, const char *text)
{
	fputc('"', file);
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (*at < ' ' || *at == '"' || *at == '\\')
			fprintf(file, "\\u%04x", *at);
		else
			fputc(*at, file);
	}
	fputc('"', file);
}

static void new_line(const struct json *json)
{
	fprintf(json->file, "\n%*s", (int)(INDENT * json->depth), "");
}

static void begin_value(struct json *json, const char *key)
{
	if (json->has_value)
		fputc(',', json->file);
	json->has_value = true;
	if (json->depth)
		new_line(json);
	if (key) {
		put_quoted(json->file, key);
		fputs(": ", json->file);
	}
}

static void open_bracket(struct json *json, const char *key, char bracket)
{
	begin_value(json, key);
	fputc(bracket, json->file);
	json->depth++;
	json->has_value = false;
}

static void close_bracket(struct json *json, char bracket)
{
	json->depth--;
	if (json->has_value)
		new_line(json);
	json->has_value = true;
	fputc(bracket, json->file);
	if (!json->depth)
		fputc('\n', json->file);
}

void json_begin_object(struct json *json, const char *key)
{
	open_bracket(json, key, '{');
}

void json_end_object(struct json *json)
{
	close_bracket(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
	open_bracket(json, key, '[');
}

void json_end_array(struct json *json)
{
	close_bracket(json, ']');
}

void json_string(struct json *json, const char *key, const char *text)
{
	if (!text) {
		json_null(json, key);
		return;
	}
	begin_value(json, key);
	put_quoted(json->file, text);
}

void json_number(struct json *json, const char *key, uint64_t number)
{
	begin_value(json, key);
	fprintf(json->file, "%" PRIu64, number);
}

void json_bool(struct json *json, const char *key, bool truth)
{
	begin_value(json, key);
	fputs(truth ? "true" : "false", json->file);
}

void json_null(struct json *json, const char *key)
{
	begin_value(json, key);
	fputs("null", json->file);
}
