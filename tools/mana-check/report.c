// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Prints the report as text or as JSON. */
#include "tools/mana-check/report.h"

#include <sys/utsname.h>

static const struct {
	uint64_t bit;
	const char *name;
} features[] = {
	{ MANADV_KERNEL_PD_NUMBER, "pd-number" },
	{ MANADV_KERNEL_RC_EXTENSIONS, "rc-extensions" },
	{ MANADV_KERNEL_NO_ROLLBACK, "no-rollback" },
	{ MANADV_KERNEL_FAST_REGISTRATION, "fast-registration" },
};

/* Prints the text before, then a JSON member whose value is a string, or null if it is empty. */
static void member(const char *before, const char *key, const char *value)
{
	printf("%s\"%s\": ", before, key);
	if (!value || !*value) {
		fputs("null", stdout);
		return;
	}
	putchar('"');
	for (const unsigned char *at = (const unsigned char *)value; *at; at++) {
		if (*at < ' ' || *at == '"' || *at == '\\')
			printf("\\u%04x", *at);
		else
			putchar(*at);
	}
	putchar('"');
}

void report_begin(struct report *report)
{
	struct utsname system = { 0 };

	uname(&system);
	if (!report->json) {
		printf("mana-check " VERSION " on Linux %s, %s\n", system.release, system.machine);
		return;
	}
	member("{\n  ", "version", VERSION);
	member(",\n  ", "kernel", system.release);
	member(",\n  ", "machine", system.machine);
	fputs(",\n  \"devices\": [", stdout);
}

/* Returns whether there were any. */
static bool print_features(const struct device *device, const char *quote)
{
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		if (device->dv.kernel_features & features[i].bit) {
			printf("%s%s%s%s", any ? ", " : "", quote, features[i].name, quote);
			any = true;
		}
	}
	return any;
}

static const char *format_of(const struct device *device)
{
	if (!device->rdma)
		return NULL;
	return device->dv.wqe_format == MANADV_WQE_EXTENDED ? "extended" : "legacy";
}

static void device_as_text(const struct device *device)
{
	printf("\n%s%s\n", device->name,
	       device->rdma || !*device->provider ? "" : " (raw packets only)");
	if (!*device->provider)
		return;
	printf("  provider:        %s (%s)\n", device->provider,
	       device->ours ? "libmana" : "not libmana's own; install it for the skipped checks");
	if (device->ours) {
		fputs("  kernel features: ", stdout);
		puts(print_features(device, "") ? "" : "none");
	}
	if (device->rdma)
		printf("  WQE format:      %s\n", format_of(device));
}

static void close_device(const struct report *report)
{
	if (report->devices)
		fputs(report->checks ? "\n      ]\n    }" : "]\n    }", stdout);
}

static struct address_text address_of_port(const struct port *port)
{
	return port->gid_index < 0 ? (struct address_text){ "" } : address_of(&port->gid);
}

static void ports_as_json(const struct device *device)
{
	struct address_text first = { "" };

	fputs(",\n      \"ports\": [", stdout);
	for (unsigned int i = 0; i < device->port_count; i++) {
		const struct port *port = &device->ports[i];

		printf("%s{ \"number\": %u, \"active\": %s", i ? ", " : "", port->number,
		       port->active ? "true" : "false");
		member(", ", "address", address_of_port(port).text);
		fputs(" }", stdout);
		if (!*first.text && port_is_usable(port))
			first = address_of_port(port);
	}
	member("],\n      ", "address", first.text);
}

static void device_as_json(const struct report *report, const struct device *device)
{
	close_device(report);
	member(report->devices ? ",\n    {\n      " : "\n    {\n      ", "name", device->name);
	member(",\n      ", "provider", device->provider);
	printf(",\n      \"libmana\": %s", device->ours ? "true" : "false");
	printf(",\n      \"kernel_features\": %s", device->ours ? "[" : "null");
	print_features(device, "\"");
	member(device->ours ? "],\n      " : ",\n      ", "wqe_format", format_of(device));
	ports_as_json(device);
	fputs(",\n      \"checks\": [", stdout);
}

void report_device(struct report *report, const struct device *device)
{
	if (report->json)
		device_as_json(report, device);
	else
		device_as_text(device);
	report->devices++;
	report->checks = 0;
	report->port = 0;
}

void report_port(struct report *report, const struct port *port)
{
	report->port = port->number;
	if (report->json || !port_is_usable(port))
		return;
	printf("%s  address:         %s (port %u, GID %d)\n%s", report->checks ? "\n" : "",
	       address_of(&port->gid).text, port->number, port->gid_index,
	       report->checks ? "\n" : "");
}

void report_check(struct report *report, const char *name, const char *format,
		  const struct outcome *outcome, const char *advice)
{
	static const char *const words[] = { [FAIL] = "fail", [PASS] = "pass", [SKIP] = "skip" };
	bool failed = outcome->verdict == FAIL;

	if (report->json) {
		member(report->checks ? ",\n        { " : "\n        { ", "name", name);
		if (report->port)
			printf(", \"port\": %u", report->port);
		else
			member(", ", "port", NULL);
		member(", ", "format", format);
		member(", ", "result", words[outcome->verdict]);
		member(", ", "detail", outcome->detail);
		member(", ", "advice", failed ? advice : NULL);
		fputs(" }", stdout);
	} else {
		printf("%s  %s  %-15s %-8s  %s\n", report->checks ? "" : "\n",
		       failed ? "FAIL" : words[outcome->verdict], name, format ? format : "",
		       outcome->detail);
		if (failed)
			printf("        %s\n", advice);
	}
	report->checks++;
	report->totals[outcome->verdict]++;
}

void report_end(struct report *report, const char *problem)
{
	const unsigned int *totals = report->totals;

	if (report->json) {
		close_device(report);
		printf("%s],\n  \"passed\": %u,\n  \"failed\": %u,\n  \"skipped\": %u",
		       report->devices ? "\n  " : "", totals[PASS], totals[FAIL], totals[SKIP]);
		member(",\n  ", "problem", problem);
		puts("\n}");
	} else if (problem) {
		printf("\n%s\n", problem);
	} else {
		printf("\n%u passed, %u failed, %u skipped\n", totals[PASS], totals[FAIL],
		       totals[SKIP]);
	}
}
