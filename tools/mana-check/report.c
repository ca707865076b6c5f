// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Prints the report as text or as JSON. */
#include "tools/mana-check/report.h"

#include <inttypes.h>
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

/* What is not known is null. */
static void member(struct json *json, const char *key, const char *value)
{
	json_string(json, key, value && *value ? value : NULL);
}

void report_begin(struct report *report)
{
	struct json *json = &report->writer;
	struct utsname system = { 0 };

	uname(&system);
	if (!report->json) {
		printf("mana-check " VERSION " on Linux %s, %s\n", system.release, system.machine);
		return;
	}
	*json = (struct json){ .file = stdout };
	json_begin_object(json, NULL);
	member(json, "version", VERSION);
	member(json, "kernel", system.release);
	member(json, "machine", system.machine);
	json_begin_array(json, "devices");
}

/* Returns whether there were any. */
static bool print_features(const struct device *device)
{
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		if (device->dv.kernel_features & features[i].bit) {
			printf("%s%s", any ? ", " : "", features[i].name);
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
		puts(print_features(device) ? "" : "none");
	}
	if (device->rdma)
		printf("  WQE format:      %s\n", format_of(device));
}

static void close_device(struct report *report)
{
	if (!report->devices)
		return;
	json_end_array(&report->writer);
	json_end_object(&report->writer);
}

static void features_as_json(struct json *json, const struct device *device)
{
	if (!device->ours) {
		json_null(json, "kernel_features");
		return;
	}
	json_begin_array(json, "kernel_features");
	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		if (device->dv.kernel_features & features[i].bit)
			json_string(json, NULL, features[i].name);
	json_end_array(json);
}

static struct address_text address_of_port(const struct port *port)
{
	return port->gid_index < 0 ? (struct address_text){ "" } : address_of(&port->gid);
}

static void ports_as_json(struct json *json, const struct device *device)
{
	struct address_text first = { "" };

	json_begin_array(json, "ports");
	for (unsigned int i = 0; i < device->port_count; i++) {
		const struct port *port = &device->ports[i];

		json_begin_object(json, NULL);
		json_number(json, "number", port->number);
		json_bool(json, "active", port->active);
		member(json, "address", address_of_port(port).text);
		json_end_object(json);
		if (!*first.text && port_is_usable(port))
			first = address_of_port(port);
	}
	json_end_array(json);
	member(json, "address", first.text);
}

/* Leaves the device and its list of checks open. */
static void device_as_json(struct report *report, const struct device *device)
{
	struct json *json = &report->writer;

	close_device(report);
	json_begin_object(json, NULL);
	member(json, "name", device->name);
	member(json, "provider", device->provider);
	json_bool(json, "libmana", device->ours);
	features_as_json(json, device);
	member(json, "wqe_format", format_of(device));
	ports_as_json(json, device);
	json_begin_array(json, "checks");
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

static void counters_as_json(struct json *json, const struct counters *risen)
{
	if (!risen) {
		json_null(json, "counters");
		return;
	}
	json_begin_object(json, "counters");
	for (unsigned int i = 0; i < risen->count; i++)
		json_number(json, risen->each[i].name, risen->each[i].value);
	json_end_object(json);
}

static void counters_as_text(const struct counters *risen)
{
	for (unsigned int i = 0; risen && i < risen->count; i++)
		printf("%s%s +%" PRIu64 "%s",
		       i ? "" : "        Port counters: ", risen->each[i].name,
		       risen->each[i].value, i + 1 < risen->count ? ", " : "\n");
}

void report_traffic_check(struct report *report, const char *name, const char *format,
			  const struct outcome *outcome, const char *advice,
			  const struct counters *risen)
{
	static const char *const words[] = { [FAIL] = "fail", [PASS] = "pass", [SKIP] = "skip" };
	struct json *json = &report->writer;
	bool failed = outcome->verdict == FAIL;

	if (report->json) {
		json_begin_object(json, NULL);
		member(json, "name", name);
		if (report->port)
			json_number(json, "port", report->port);
		else
			json_null(json, "port");
		member(json, "format", format);
		member(json, "result", words[outcome->verdict]);
		member(json, "detail", outcome->detail);
		member(json, "advice", failed ? advice : NULL);
		counters_as_json(json, failed ? risen : NULL);
		json_end_object(json);
	} else {
		printf("%s  %s  %-15s %-8s  %s\n", report->checks ? "" : "\n",
		       failed ? "FAIL" : words[outcome->verdict], name, format ? format : "",
		       outcome->detail);
		if (failed) {
			counters_as_text(risen);
			printf("        %s\n", advice);
		}
	}
	report->checks++;
	report->totals[outcome->verdict]++;
}

void report_check(struct report *report, const char *name, const char *format,
		  const struct outcome *outcome, const char *advice)
{
	report_traffic_check(report, name, format, outcome, advice, NULL);
}

void report_end(struct report *report, const char *problem)
{
	const unsigned int *totals = report->totals;
	struct json *json = &report->writer;

	if (report->json) {
		close_device(report);
		json_end_array(json);
		json_number(json, "passed", totals[PASS]);
		json_number(json, "failed", totals[FAIL]);
		json_number(json, "skipped", totals[SKIP]);
		member(json, "problem", problem);
		json_end_object(json);
	} else if (problem) {
		printf("\n%s\n", problem);
	} else {
		printf("\n%u passed, %u failed, %u skipped\n", totals[PASS], totals[FAIL],
		       totals[SKIP]);
	}
}
