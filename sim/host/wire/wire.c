// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The reading and writing of rings, and the waking of their other ends. */
#include "wire.h"

#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "capture.h"
#include "partition.h"
#include "sim/host/os/lock.h"

/*
 * A record is whole cache lines. It starts with a word that holds the length of the packet or
 * frame, and ends with that, so that a full payload is aligned for copying.
 */
#define RECORD_IS_FRAME (1U << 31)
#define RECORD_ALIGN 64
#define STREAM_BYTES 4096
#define RECEIVE_BATCH 32
#define FULL_RINGS_PER_CHECK 64

_Static_assert(sizeof(((struct node_ring *)0)->data) - NODE_RING_BYTES >
		       NIC_FRAME_MAX + RECORD_ALIGN,
	       "the slack holds any record");

/* Operations, from the first byte of a packet. */
enum {
	WRITE_FIRST = 6,
	READ_REQUEST = 12,
};

/* What we know of each node. It is in private memory, where that node cannot corrupt it. */
struct peer {
	struct {
		uint32_t head;
		/* A cached copy. Reading the real one takes the reader's cache line away. */
		uint32_t tail;
	} out[NIC_LANES];
	atomic_uint seen_head[NIC_LANES];
	unsigned int times_full;
	bool receives_frames;
	/* Wake it if it sleeps at least this deeply. NODE_AWAKE means that there is no need. */
	enum node_sleep wake_at;
};

static struct {
	struct peer peers[NODE_COUNT];
	uint8_t to_wake[NODE_COUNT];
	unsigned int to_wake_count;
	const struct nic_steering *steering;
	unsigned char discarded[NIC_PACKET_MAX];
	_Alignas(RECORD_ALIGN) unsigned char staged[NIC_PACKET_MAX + RECORD_ALIGN];
} wire;

void wire_reset(void)
{
	memset(&wire, 0, sizeof(wire));
}

static uint32_t record_bytes(size_t bytes)
{
	return (sizeof(uint32_t) + bytes + RECORD_ALIGN - 1) & -RECORD_ALIGN;
}

static uint32_t offset_in_record(size_t bytes)
{
	return record_bytes(bytes) - bytes;
}

static unsigned char *record_at(struct node_ring *ring, uint32_t position)
{
	return ring->data + (position & (NODE_RING_BYTES - RECORD_ALIGN));
}

static unsigned int node_of(uint32_t qpn)
{
	return (qpn >> NODE_QPN_SHIFT) % NODE_COUNT;
}

void wire_wake(struct node_header *header, enum node_sleep level)
{
	/* Pairs with the sleeper's fence: it sees our writes, or we see that it sleeps. */
	atomic_thread_fence(memory_order_seq_cst);
	if (header->sleep >= level && atomic_exchange(&header->sleep, NODE_AWAKE))
		model_wake_after_unlock(&header->sleep);
}

static void wake_later(unsigned int number, enum node_sleep level)
{
	struct peer *peer = &wire.peers[number];

	if (number == node_number() || !node_link(number)->connected)
		return;
	if (!peer->wake_at)
		wire.to_wake[wire.to_wake_count++] = number;
	if (!peer->wake_at || level < peer->wake_at)
		peer->wake_at = level;
}

void wire_wake_peers(void)
{
	while (wire.to_wake_count) {
		unsigned int number = wire.to_wake[--wire.to_wake_count];

		wire_wake(node_link(number)->header, wire.peers[number].wake_at);
		wire.peers[number].wake_at = NODE_AWAKE;
	}
}

/* An earlier process with our number may have used the rings: we go on where it stopped. */
static void connect_node(unsigned int number)
{
	struct peer *peer = &wire.peers[number];

	if (!node_connect(number))
		return;
	peer->receives_frames = false;
	for (enum nic_lane lane = 0; lane < NIC_LANES; lane++) {
		peer->out[lane].head = node_link(number)->channel->lane[lane].head;
		peer->out[lane].tail = node_link(number)->channel->lane[lane].tail;
	}
}

void wire_connect(uint32_t qpn)
{
	connect_node(node_of(qpn));
}

static bool has_room(unsigned int number, enum nic_lane lane, size_t bytes)
{
	struct node_ring *ring = &node_link(number)->channel->lane[lane];
	struct peer *peer = &wire.peers[number];
	uint32_t end = peer->out[lane].head + record_bytes(bytes);

	if (end - peer->out[lane].tail <= NODE_RING_BYTES)
		return true;
	/* Ask to be woken before the last look, or the reader could make room in between. */
	if (!ring->writer_waits)
		ring->writer_waits = true;
	peer->out[lane].tail = ring->tail;
	return end - peer->out[lane].tail <= NODE_RING_BYTES;
}

/* Whether the ring is full and its reader alive. Packets for a dead node are dropped instead. */
static bool must_wait(unsigned int number, enum nic_lane lane, size_t bytes)
{
	if (!node_link(number)->connected || has_room(number, lane, bytes))
		return false;
	return ++wire.peers[number].times_full % FULL_RINGS_PER_CHECK || node_is_alive(number);
}

static unsigned char *next_record(unsigned int number, enum nic_lane lane)
{
	return record_at(&node_link(number)->channel->lane[lane],
			 wire.peers[number].out[lane].head);
}

/*
 * The reader's cache holds the lines from the last lap. On an EPYC, claiming each back costs more
 * than going round both caches, so a large record is made aside and streamed into the ring. On a
 * Xeon, whose cores all share a cache, that loses a third of the rate.
 */
static bool is_worth_streaming(size_t bytes)
{
#ifdef __SSE2__
	return bytes >= STREAM_BYTES && bytes <= NIC_PACKET_MAX && __builtin_cpu_is("amd");
#else
	return false;
#endif
}

static void stream(unsigned char *to, const unsigned char *from, size_t bytes)
{
#ifdef __SSE2__
	for (size_t at = 0; at < bytes; at += sizeof(__m128i))
		_mm_stream_si128((__m128i *)(to + at),
				 _mm_load_si128((const __m128i *)(from + at)));
	/* Streaming stores are not ordered by the release of the ring's head. */
	_mm_sfence();
#else
	memcpy(to, from, bytes);
#endif
}

/* Returns where to build the next record: in the ring, or in the staging buffer. */
static unsigned char *record_to_fill(unsigned int number, enum nic_lane lane, size_t bytes)
{
	if (is_worth_streaming(bytes) && number != node_number())
		return wire.staged;
	return next_record(number, lane);
}

static void publish(unsigned int number, enum nic_lane lane, size_t bytes, uint32_t kind)
{
	uint32_t *head = &wire.peers[number].out[lane].head, word = bytes | kind;
	unsigned char *record = record_to_fill(number, lane, bytes);

	memcpy(record, &word, sizeof(word));
	if (record == wire.staged)
		stream(next_record(number, lane), record, record_bytes(bytes));
	*head += record_bytes(bytes);
	atomic_store_explicit(&node_link(number)->channel->lane[lane].head, *head,
			      memory_order_release);
}

/*
 * A QP number leads to a node, but the packet arrives only if its address leads there too, over
 * links that are up. What an adapter sends to its own address needs no link.
 */
static bool is_reachable(unsigned int number, const struct nic_route *route)
{
	const struct node_link *link = node_link(number);

	if (number == node_number() &&
	    !memcmp(route->src_ip, route->dest_ip, sizeof(route->src_ip)))
		return true;
	return link->connected && host_answers_to(&link->header->host, route->dest_ip) &&
	       host_answers_to(&node_own_file()->header.host, route->src_ip) &&
	       !partitions_separate(host_config(), route->src_ip, route->dest_ip);
}

void *wire_reserve(void *context, const struct nic_route *route, enum nic_lane lane, size_t bytes)
{
	unsigned int number = node_of(route->dest_qpn);

	if (!is_reachable(number, route))
		return wire.discarded;
	if (must_wait(number, lane, bytes))
		return NULL;
	/* Finding the ring full may have shown that its reader is dead. */
	if (!node_link(number)->connected)
		return wire.discarded;
	return record_to_fill(number, lane, bytes) + offset_in_record(bytes);
}

static unsigned int operation_of(const unsigned char *packet)
{
	return packet[0] & 0x1f;
}

/* A WRITE or READ needs nothing of the program at the far end, which may never poll. */
static bool is_one_sided(const unsigned char *packet)
{
	return operation_of(packet) >= WRITE_FIRST && operation_of(packet) <= READ_REQUEST;
}

void wire_commit(void *context, const struct nic_route *route, enum nic_lane lane, void *packet,
		 size_t bytes)
{
	unsigned int number = node_of(route->dest_qpn);

	capture_packet(route, packet, bytes);
	if (packet == wire.discarded)
		return;
	wake_later(number, is_one_sided(packet) ? NODE_LIGHT_SLEEP : NODE_DEEP_SLEEP);
	publish(number, lane, bytes, 0);
}

static bool is_unread(struct node_channel *channel)
{
	for (enum nic_lane lane = 0; lane < NIC_LANES; lane++)
		if (channel->lane[lane].head != channel->lane[lane].tail)
			return true;
	return false;
}

static bool has_sent_to_us(unsigned int number)
{
	return node_own_file()->header.senders[number / 64] >> number % 64 & 1;
}

/* A peer answers a packet before it marks that read, so its rings are looked at before ours. */
bool wire_peer_is_busy(void *context, const struct nic_route *route)
{
	unsigned int number = node_of(route->dest_qpn);

	if (node_link(number)->connected && !is_reachable(number, route))
		return false;
	if (node_is_alive(number) && (is_unread(node_link(number)->channel) ||
				      node_link(number)->header->owes_read_response))
		return true;
	return has_sent_to_us(number) && is_unread(&node_own_file()->from[number]);
}

static void find_frame_receivers(void)
{
	for (unsigned int number = 1; number < NODE_COUNT; number++) {
		struct node_link *link = node_link(number);

		connect_node(number);
		wire.peers[number].receives_frames =
			link->connected && link->header->receives_frames;
	}
}

void wire_receive_frames(const struct nic_steering *steering)
{
	wire.steering = steering;
	node_own_file()->header.receives_frames = steering;
	find_frame_receivers();
	for (unsigned int number = 1; number < NODE_COUNT; number++)
		if (node_link(number)->connected)
			node_link(number)->header->frame_receivers_changed = true;
}

bool wire_send_frame(void *context, struct nic_eth_wq *sq, const void *frame, size_t bytes)
{
	if (atomic_exchange(&node_own_file()->header.frame_receivers_changed, false))
		find_frame_receivers();
	for (unsigned int number = 1; number < NODE_COUNT; number++)
		if (wire.peers[number].receives_frames &&
		    must_wait(number, NIC_LANE_REQUEST, bytes))
			return false;

	capture_frame(frame, bytes);
	for (unsigned int number = 1; number < NODE_COUNT; number++) {
		if (!wire.peers[number].receives_frames || !node_link(number)->connected)
			continue;
		memcpy(record_to_fill(number, NIC_LANE_REQUEST, bytes) + offset_in_record(bytes),
		       frame, bytes);
		publish(number, NIC_LANE_REQUEST, bytes, RECORD_IS_FRAME);
		wake_later(number, NODE_LIGHT_SLEEP);
	}
	return true;
}

/* Returns how far to move on: 0 if the adapter cannot take the record yet. */
static uint32_t take_record(struct nic *nic, const unsigned char *record, uint32_t unread_bytes)
{
	uint32_t word = *(const volatile uint32_t *)record;
	uint32_t bytes = word & ~RECORD_IS_FRAME;

	if (bytes > NIC_FRAME_MAX || record_bytes(bytes) > unread_bytes ||
	    unread_bytes > NODE_RING_BYTES)
		return unread_bytes; /* The writer has gone wrong. */

	record += offset_in_record(bytes);
	if (!(word & RECORD_IS_FRAME)) {
		if (operation_of(record) == READ_REQUEST)
			node_own_file()->header.owes_read_response = true;
		return nic_receive(nic, NULL, record, bytes) ? record_bytes(bytes) : 0;
	}
	if (wire.steering)
		nic_eth_receive(nic, wire.steering, record, bytes);
	return record_bytes(bytes);
}

static unsigned int receive_from(struct nic *nic, unsigned int number, enum nic_lane lane)
{
	struct node_ring *ring = &node_own_file()->from[number].lane[lane];
	uint32_t head = ring->head, start = ring->tail, tail = start;
	unsigned int flags = 0;

	if (head == tail)
		return 0;
	for (unsigned int taken = 0; tail != head && !flags; taken++) {
		uint32_t step = take_record(nic, record_at(ring, tail), head - tail);

		tail += step;
		if (!step)
			flags = NIC_RUN_BLOCKED;
		else if (tail != head && taken + 1 == RECEIVE_BATCH)
			flags = NIC_RUN_MORE;
	}
	atomic_store_explicit(&wire.peers[number].seen_head[lane], head, memory_order_relaxed);
	if (tail == start)
		return flags;

	ring->tail = tail;
	if (ring->writer_waits && atomic_exchange(&ring->writer_waits, false))
		wake_later(number, NODE_DEEP_SLEEP);
	return flags | NIC_RUN_WORKED;
}

/* Returns the first sender after @number, or 0. */
static unsigned int next_sender(struct node_file *file, unsigned int number)
{
	for (number++; number < NODE_COUNT; number = (number | 63) + 1) {
		uint64_t later = file->header.senders[number / 64] >> number % 64;

		if (later)
			return number + __builtin_ctzll(later);
	}
	return 0;
}

unsigned int wire_receive(struct nic *nic)
{
	unsigned int flags = 0;

	for (unsigned int number = 0; (number = next_sender(node_own_file(), number));) {
		flags |= receive_from(nic, number, NIC_LANE_RESPONSE);
		flags |= receive_from(nic, number, NIC_LANE_REQUEST);
	}
	return flags;
}

void wire_note_all_sent(void)
{
	if (node_own_file()->header.owes_read_response)
		node_own_file()->header.owes_read_response = false;
}

bool wire_has_input(void)
{
	struct node_file *file = node_own_file();

	for (unsigned int number = 0; file && (number = next_sender(file, number));)
		for (enum nic_lane lane = 0; lane < NIC_LANES; lane++)
			if (file->from[number].lane[lane].head !=
			    wire.peers[number].seen_head[lane])
				return true;
	return false;
}
