// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A process's place on the fabric: a file that holds a pair of rings for each possible sender. A
 * ring has one writer and one reader, and holds no lock or pointer, so either may die at any time.
 * Callers hold the model's lock.
 */
#ifndef SIM_HOST_WIRE_NODE_H
#define SIM_HOST_WIRE_NODE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "hosts.h"
#include "sim/nic/wire.h"

enum {
	/* A node's number is the top 8 bits of its QP numbers, and is never 0. */
	NODE_COUNT = 256,
	NODE_QPN_SHIFT = 16,
	NODE_RING_BYTES = 512 << 10,
	/* The largest page of any system, since senders map parts of the file. */
	NODE_ALIGN = 64 << 10,
};

/* Positions count bytes and run free. */
struct node_ring {
	_Alignas(128) atomic_uint head;
	_Alignas(128) atomic_uint tail;
	atomic_bool writer_waits;
	/* A record never wraps: one that starts near the end runs on into the slack. */
	_Alignas(128) unsigned char data[NODE_RING_BYTES + (12 << 10)];
};

struct node_channel {
	struct node_ring lane[NIC_LANES];
	char padding[NODE_ALIGN - NIC_LANES * sizeof(struct node_ring) % NODE_ALIGN];
};

/* The state of a node's thread, which tells a sender whether to wake it. */
enum node_sleep {
	/* It will look at the rings before it sleeps, and needs no wake-up. */
	NODE_AWAKE,
	/* The program is polling, and so reads the rings itself. Wake it for WRITEs and READs. */
	NODE_LIGHT_SLEEP,
	/* Wake it for everything. */
	NODE_DEEP_SLEEP,
};

struct node_header {
	atomic_uint sleep; /* An enum node_sleep, and the futex that its thread waits on. */
	_Alignas(128) atomic_ullong senders[NODE_COUNT / 64];
	atomic_bool receives_frames;
	atomic_bool frame_receivers_changed;
	/* Written before any of its QPs exists, and again when its ports change. */
	struct host_network host;
	/* It has received a READ, and may not have sent all of the response. */
	_Alignas(128) atomic_bool owes_read_response;
};

struct node_file {
	union {
		struct node_header header;
		char padding[NODE_ALIGN];
	};
	struct node_channel from[NODE_COUNT];
};

/* Our way into another node, or into our own. */
struct node_link {
	bool connected;
	int fd;
	struct node_header *header;
	struct node_channel *channel;
};

/* These two take the fabric's lock, and are called without the model's, while no QP exists. */
int node_join(void);
void node_leave(void);
void node_after_fork(void);

/* 0 while we have not joined. */
unsigned int node_number(void);

/* Null before the first join. After that it can always be read, with no lock. */
struct node_file *node_own_file(void);

struct node_link *node_link(unsigned int number);

/* Links us to whichever process now has this number, if any. Returns whether that is a new link. */
bool node_connect(unsigned int number);

/* Drops the link if the process has gone. A system call. */
bool node_is_alive(unsigned int number);

#endif
