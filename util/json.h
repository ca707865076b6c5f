// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Writes indented JSON to a stream as it is produced, so that a slow report can be watched.
 *
 * Start with "struct json json = { .file = file }". Each value takes a @key, which is NULL for the
 * outermost value and within an array. Write errors stay in the stream, for ferror() or fclose().
 */
#ifndef UTIL_JSON_H
#define UTIL_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
	FILE *file;
	unsigned int depth;
	/* The innermost object or array that is open has a value already. */
	bool has_value;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* @text is in UTF-8. If it is NULL, the value is null. */
void json_string(struct json *json, const char *key, const char *text);
void json_number(struct json *json, const char *key, uint64_t number);
void json_bool(struct json *json, const char *key, bool truth);
void json_null(struct json *json, const char *key);

#endif
