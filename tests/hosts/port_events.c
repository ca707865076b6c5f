// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A port and its GIDs follow its interface, with async events in Linux's order. It runs on the
 * model, and in the VM against Linux itself. The port starts up, with two GIDs.
 *
 * Usage: port-events DEVICE PORT INTERFACE
 */
#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/cm/ends.h"

static struct ibv_context *context;
static unsigned int port;
static const char *netdev;

/* In @arguments, $netdev is the port's interface. */
static void ip(const char *arguments)
{
	char command[256];

	snprintf(command, sizeof(command), "ip %s", arguments);
	assert_int_equal(system(command), 0);
}

static enum ibv_event_type next_event(void)
{
	struct ibv_async_event event;

	assert_true(readable(context->async_fd, PATIENCE_MS));
	assert_ok(ibv_get_async_event(context, &event));
	assert_int_equal(event.element.port_num, port);
	ibv_ack_async_event(&event);
	return event.event_type;
}

#define expect_event(type) assert_int_equal(next_event(), type)

static const char *in_sysfs(const char *name)
{
	static char line[64];
	char path[512];
	FILE *file;

	snprintf(path, sizeof(path), "%s/ports/%u/%s", context->device->ibdev_path, port, name);
	file = fopen(path, "re");
	if (!file || !fgets(line, sizeof(line), file))
		*line = '\0';
	if (file)
		fclose(file);
	line[strcspn(line, "\n")] = '\0';
	return line;
}

static void expect_state(enum ibv_port_state state)
{
	struct ibv_port_attr attr;

	assert_int_equal(ibv_query_port(context, port, &attr), 0);
	assert_int_equal(attr.state, state);
	assert_int_equal(strtol(in_sysfs("state"), NULL, 10), state);
}

static int gids_in_table(void)
{
	struct ibv_gid_entry table[32];
	int count = 0;

	for (ssize_t i = ibv_query_gid_table(context, table, 32, 0); i-- > 0;)
		count += table[i].port_num == port;
	return count;
}

/* With a null @address, the entry is empty. */
static void expect_gid(unsigned int index, const char *address, const char *interface)
{
	struct ibv_gid_entry entry;
	char text[INET6_ADDRSTRLEN];

	assert_int_equal(ibv_query_gid_ex(context, port, index, &entry, 0), address ? 0 : ENODATA);
	snprintf(text, sizeof(text), "gid_attrs/ndevs/%u", index);
	assert_string_equal(in_sysfs(text), interface);
	if (!address)
		return;
	assert_string_equal(inet_ntop(AF_INET6, &entry.gid, text, sizeof(text)), address);
	assert_int_equal(entry.ndev_ifindex, if_nametoindex(interface));
}

static void a_port_that_is_down_keeps_its_ipv4_gid_and_loses_its_ipv6_ones(void **state)
{
	enum ibv_event_type first;

	ip("address add 2001:db8::1/64 dev $netdev");
	expect_event(IBV_EVENT_GID_CHANGE);
	expect_gid(2, "2001:db8::1", netdev);

	ip("link set $netdev down");
	/* Linux raises these two from different work queues, so either may come first. */
	first = next_event();
	assert_true(first == IBV_EVENT_PORT_ERR || first == IBV_EVENT_GID_CHANGE);
	expect_event(first == IBV_EVENT_PORT_ERR ? IBV_EVENT_GID_CHANGE : IBV_EVENT_PORT_ERR);
	expect_state(IBV_PORT_DOWN);
	expect_gid(2, NULL, "");
	assert_int_equal(gids_in_table(), 2);

	ip("link set $netdev up");
	expect_event(IBV_EVENT_PORT_ACTIVE);
	expect_state(IBV_PORT_ACTIVE);
}

static void a_gid_keeps_its_index_and_a_new_one_fills_the_first_gap(void **state)
{
	ip("address add 198.51.100.1/32 dev $netdev");
	expect_event(IBV_EVENT_GID_CHANGE);
	ip("address add 198.51.100.2/32 dev $netdev");
	expect_event(IBV_EVENT_GID_CHANGE);
	ip("address del 198.51.100.1/32 dev $netdev");
	expect_event(IBV_EVENT_GID_CHANGE);
	expect_gid(2, NULL, "");
	expect_gid(3, "::ffff:198.51.100.2", netdev);
	assert_int_equal(gids_in_table(), 3);

	ip("address add 198.51.100.3/32 dev $netdev");
	expect_event(IBV_EVENT_GID_CHANGE);
	expect_gid(2, "::ffff:198.51.100.3", netdev);
	ip("address flush dev $netdev to 198.51.100.0/24");
	expect_event(IBV_EVENT_GID_CHANGE);
	expect_event(IBV_EVENT_GID_CHANGE);
}

static void an_address_above_the_interface_is_a_gid_and_one_beside_it_is_not(void **state)
{
	ip("link add beside type bridge");
	ip("address add 203.0.113.1/24 dev beside");
	ip("link add link $netdev name above type macvlan");
	ip("address add 198.51.100.1/24 dev above");
	expect_event(IBV_EVENT_GID_CHANGE);
	expect_gid(2, "::ffff:198.51.100.1", "above");
	assert_int_equal(gids_in_table(), 3);

	ip("link del beside");
	ip("link del above");
	expect_event(IBV_EVENT_GID_CHANGE);
	expect_gid(2, NULL, "");
}

static void so_is_an_address_of_its_bridge(void **state)
{
	ip("link add above type bridge");
	ip("link set $netdev master above");
	ip("address add 198.51.100.1/24 dev above");
	expect_event(IBV_EVENT_GID_CHANGE);
	expect_gid(2, "::ffff:198.51.100.1", "above");
	ip("link del above");
	expect_event(IBV_EVENT_GID_CHANGE);
}

static int nothing_is_left(void **state)
{
	return readable(context->async_fd, 100) || gids_in_table() != 2;
}

static struct ibv_context *open_named(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *opened = NULL;

	for (struct ibv_device **device = list; list && *device; device++)
		if (!strcmp(ibv_get_device_name(*device), name))
			opened = ibv_open_device(*device);
	ibv_free_device_list(list);
	return opened;
}

static void a_new_context_hears_nothing_of_the_past(void **state)
{
	struct ibv_context *late = open_named(ibv_get_device_name(context->device));

	assert_non_null(late);
	assert_false(readable(late->async_fd, 100));
	assert_ok(ibv_close_device(late));
}

#define TEST(name) cmocka_unit_test_teardown(name, nothing_is_left)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_port_that_is_down_keeps_its_ipv4_gid_and_loses_its_ipv6_ones),
		TEST(a_gid_keeps_its_index_and_a_new_one_fills_the_first_gap),
		TEST(an_address_above_the_interface_is_a_gid_and_one_beside_it_is_not),
		TEST(so_is_an_address_of_its_bridge),
		TEST(a_new_context_hears_nothing_of_the_past),
	};

	if (argc != 4 || !(context = open_named(argv[1]))) {
		fprintf(stderr, "Usage: port-events DEVICE PORT INTERFACE\n");
		return EXIT_FAILURE;
	}
	port = strtoul(argv[2], NULL, 10);
	netdev = argv[3];
	setenv("netdev", netdev, 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
