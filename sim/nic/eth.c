// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Ethernet queues, for the netdev and for raw packet QPs. */
#include "sim/nic/internal.h"
#include "sim/nic/ip.h"

#define BAD_OOB(text) MISTAKE(TX_WQE_FIELD, WQE_FIELD, text)

/* Words of a receive CQE. */
enum {
	RX_FLAGS = 1,
	RX_LENGTH = 2,
	RX_HASH = 4,
	RX_WQE_OFFSET = 14,
};

int nic_eth_wq_create(struct nic *nic, struct nic_eth_wq *wq, const struct nic_eth_wq_attr *attr)
{
	if (attr->id > LOW24 || !attr->cq || !attr->cq->ethernet ||
	    !nic_ring_is_legal(&attr->ring, attr->ring.length))
		return EINVAL;
	if (nic_table_find(attr->send ? &nic->send_queues : &nic->recv_queues, attr->id))
		return EEXIST;
	wq->segment = 0;
	wq->wq = (struct nic_wq){
		.entry.id = attr->id,
		.ring = nic_region_view(&attr->ring),
		.size_bytes = attr->ring.length,
		.doorbell_page = attr->doorbell_page,
		.pd = attr->pd,
		.kind = attr->send ? NIC_SQ : NIC_RQ,
		.cq = attr->cq,
	};
	nic_wq_attach(nic, &wq->wq);
	return 0;
}

void nic_eth_wq_destroy(struct nic *nic, struct nic_eth_wq *wq)
{
	nic_wq_detach(nic, &wq->wq);
}

void nic_eth_fence(struct nic *nic, struct nic_eth_wq *rq)
{
	nic_complete(nic, &rq->wq, (uint32_t[NIC_CQE_WORDS]){ CQE_ETH_FENCE | CQE_ETH_CLIENT });
}

static struct failure check_transmit(const struct nic_wq *sq, const struct wqe *wqe)
{
	const uint32_t *words = wqe->words;
	uint32_t oob = field(words[WQE_HEADER], HEADER_OOB);

	if (oob == OOB_EXTRA || field(words[TX_FLAGS], TX_FORMAT) != (oob == OOB_LARGE))
		return BAD_OOB("the packet format does not suit the OOB code");
	if (field(words[TX_FLAGS], TX_CQ_ID) != sq->cq->entry.id ||
	    (words[TX_OFFSETS] ^ sq->entry.id) & TX_SQ_FRAME)
		return BAD_OOB("a transmit WQE names another queue's ids");
	return NO_FAILURE;
}

/* One frame of a WQE: the first head_bytes of its data, then body_bytes from body_offset. */
struct segment {
	uint32_t head_bytes;
	uint64_t body_offset;
	uint32_t body_bytes;
	bool last;
};

/* With segmentation, SGE 0 holds the headers and the data unit is the segment size. */
static struct segment segment_of(const struct wqe *wqe, uint32_t index)
{
	uint32_t header = wqe->words[WQE_HEADER], unit = field(header, HEADER_DATA_UNIT);
	struct segment segment = { .head_bytes = wqe->length, .last = true };

	if (header & HEADER_OOB_IN_SGL && unit) {
		segment.head_bytes = wqe->sgl.sges[0].length;
		segment.body_offset =
			MIN(segment.head_bytes + (uint64_t)index * unit, wqe->sgl.length);
		segment.body_bytes = MIN(unit, wqe->sgl.length - segment.body_offset);
		segment.last = segment.body_offset + segment.body_bytes == wqe->sgl.length;
	}
	return segment;
}

static struct failure apply_offloads(uint8_t *frame, uint32_t length, const struct wqe *wqe,
				     const struct segment *segment, uint32_t index)
{
	uint32_t flags = wqe->words[TX_FLAGS];
	uint32_t transport = field(wqe->words[TX_OFFSETS], TX_TRANSPORT_OFFSET);
	bool segmented = segment->body_offset;
	struct ip_layout layout;

	if (!segmented && !(flags & (TX_IP_CHECKSUM | TX_TCP_CHECKSUM | TX_UDP_CHECKSUM)))
		return NO_FAILURE;
	if (!nic_ip_parse(&layout, frame, length, !segmented))
		return segmented ? FAILURE(TX_WQE_FIELD) : NO_FAILURE;
	/* Only the driver knows where the transport header is behind IPv6 options. */
	if (layout.ipv6 && transport > layout.transport && transport + UDP_BYTES <= layout.end) {
		layout.transport = transport;
		if (flags & TX_UDP_CHECKSUM)
			layout.protocol = PROTOCOL_UDP;
		else
			layout.protocol = transport + TCP_BYTES <= layout.end ? PROTOCOL_TCP : 0;
	}
	if (segmented) {
		if (layout.protocol != PROTOCOL_TCP)
			return FAILURE(TX_WQE_FIELD);
		nic_offload_segment(frame, &layout, index,
				    segment->body_offset - segment->head_bytes, segment->last);
	}
	nic_offload_checksums(frame, &layout, flags);
	return NO_FAILURE;
}

/* The frame was built VLAN_BYTES into the buffer. Returns where it starts now. */
static uint8_t *insert_vlan(uint8_t *buffer, const struct wqe *wqe)
{
	uint32_t vlan = wqe->words[TX_VLAN];

	if (!field(wqe->words[TX_FLAGS], TX_FORMAT) || !(vlan & TX_INSERT_VLAN))
		return buffer + VLAN_BYTES;
	memmove(buffer, buffer + VLAN_BYTES, 2 * MAC_BYTES);
	put_be(buffer + 2 * MAC_BYTES, 2, ETHER_VLAN);
	put_be(buffer + 2 * MAC_BYTES + 2, 2,
	       field(vlan, TX_VLAN_PRIORITY) << 13 | field(vlan, TX_VLAN_DEI) << 12 |
		       field(vlan, TX_VLAN_ID));
	return buffer;
}

static struct failure build_frame(struct nic *nic, const struct nic_eth_wq *sq,
				  const struct wqe *wqe, const struct segment *segment,
				  uint8_t *frame)
{
	uint64_t length = (uint64_t)segment->head_bytes + segment->body_bytes;
	struct failure failure;

	if (length < ETHER_BYTES || length > NIC_FRAME_MAX - VLAN_BYTES)
		return FAILURE(TX_WQE_LENGTH);
	failure = nic_gather(nic, sq->wq.pd, &wqe->sgl, 0, frame, segment->head_bytes);
	if (!failure.code)
		failure = nic_gather(nic, sq->wq.pd, &wqe->sgl, segment->body_offset,
				     frame + segment->head_bytes, segment->body_bytes);
	return failure.code ? failure : apply_offloads(frame, length, wqe, segment, sq->segment);
}

static void finish_transmit(struct nic *nic, struct nic_eth_wq *sq, const struct wqe *wqe,
			    struct failure failure)
{
	uint32_t words[NIC_CQE_WORDS] = { CQE_ETH_SENT, 0, sq->wq.tail };

	nic_wq_report(nic, &sq->wq, failure);
	if (failure.code) {
		nic_count(nic, NIC_STAT_FRAMES_DROPPED);
		words[0] =
			(failure.code == TX_WQE_FIELD ? CQE_ETH_INVALID_OOB : CQE_ETH_GDMA_ERROR) |
			place(failure.code, CQE_ETH_VENDOR_ERROR);
	}
	words[0] |= CQE_ETH_CLIENT;
	/* After a WQE of no legal size there is no telling where the next one starts. */
	sq->wq.tail = wqe->size_bytes ? sq->wq.tail + wqe->size_bytes : sq->wq.head;
	sq->segment = 0;
	if (failure.code || !(wqe->words[TX_FLAGS] & TX_SUPPRESS_CQE))
		nic_complete(nic, &sq->wq, words);
}

/* Sends the oldest WQE's next frame; false if the wire is full. */
static bool transmit(struct nic *nic, struct nic_eth_wq *sq)
{
	uint8_t *built = nic->scratch + VLAN_BYTES, *frame;
	struct segment segment = { 0 };
	struct failure failure;
	struct wqe wqe;

	failure = nic_wqe_read_send(nic, &sq->wq, sq->wq.tail, &wqe);
	if (!failure.code)
		failure = check_transmit(&sq->wq, &wqe);
	if (!failure.code) {
		segment = segment_of(&wqe, sq->segment);
		failure = build_frame(nic, sq, &wqe, &segment, built);
	}
	if (!failure.code) {
		frame = insert_vlan(nic->scratch, &wqe);
		if (nic->ops.eth_transmit &&
		    !nic->ops.eth_transmit(nic->ctx, sq, frame,
					   built + segment.head_bytes + segment.body_bytes - frame))
			return false;
		nic_count(nic, NIC_STAT_FRAMES_SENT);
		sq->segment++;
	}
	if (failure.code || segment.last)
		finish_transmit(nic, sq, &wqe, failure);
	return true;
}

enum turn nic_serve_eth(struct nic *nic, struct nic_eth_wq *sq, unsigned int *budget)
{
	for (; sq->wq.tail != sq->wq.head; --*budget) {
		if (!*budget)
			return TURN_MORE;
		if (!transmit(nic, sq))
			return TURN_BLOCKED;
	}
	return TURN_IDLE;
}

static void place_frame(struct nic *nic, struct nic_wq *rq, const uint8_t *frame, uint32_t length,
			uint32_t *words)
{
	struct failure failure;
	struct wqe wqe;

	failure = nic_wqe_read_recv(nic, rq, rq->tail, &wqe);
	if (!failure.code)
		failure =
			nic_scatter(nic, rq->pd, &wqe.sgl, 0, frame, MIN(length, wqe.length), NULL);
	nic_wq_report(nic, rq, failure);
	if (!failure.code && length <= wqe.length) {
		nic_count(nic, NIC_STAT_FRAMES_RECEIVED);
		words[0] = CQE_ETH_RECEIVED;
	} else {
		nic_count(nic, NIC_STAT_FRAMES_DROPPED);
		words[0] = CQE_ETH_TRUNCATED | place(failure.code, CQE_ETH_VENDOR_ERROR);
	}
	words[0] |= CQE_ETH_CLIENT;
	words[RX_LENGTH] = length;
	words[RX_WQE_OFFSET] = rq->tail;
	rq->tail = wqe.size_bytes ? rq->tail + wqe.size_bytes : rq->head;
	nic_complete(nic, rq, words);
}

void nic_eth_receive(struct nic *nic, const struct nic_steering *steering, const void *frame,
		     size_t length)
{
	uint32_t words[NIC_CQE_WORDS] = { 0 }, id = steering->default_rq;
	struct ip_layout layout;
	struct nic_wq *rq;

	if (nic_ip_parse(&layout, frame, length, true)) {
		words[RX_FLAGS] =
			nic_offload_receive(frame, &layout, steering->key, &words[RX_HASH]);
		if (steering->entries)
			id = steering->table[words[RX_HASH] %
					     MIN(steering->entries, NIC_RSS_MAX_ENTRIES)];
	}
	rq = nic_table_find(&nic->recv_queues, id);
	if (nic->removed || !rq || rq->qp || rq->head == rq->tail || length < ETHER_BYTES ||
	    length > NIC_FRAME_MAX)
		nic_count(nic, NIC_STAT_FRAMES_DROPPED);
	else
		place_frame(nic, rq, frame, length, words);
}
