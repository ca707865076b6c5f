// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the model's libFuzzer targets share. */
#ifndef TESTS_NIC_FUZZ_H
#define TESTS_NIC_FUZZ_H

#include "tests/nic/rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
	const uint8_t *data;
	size_t size;
};

/* A number of up to four bytes; zeroes once the input has run out. */
static inline uint32_t take(struct input *input, size_t bytes)
{
	uint32_t value = 0;

	for (; bytes && input->size; bytes--, input->size--)
		value = value << 8 | *input->data++;
	return value;
}

static inline struct rig *take_rig(struct input *input)
{
	static const char *const faults[] = {
		"",
		"near-wrap,empty-sges,legacy-padding,legacy-send-inv,invalidate-any,short-doorbells",
		"loss=10%,dup=10%,reorder=10%,junk-bits,unknown-cqes,extra-error-cqes",
		"hold-cqes,no-error-cqes",
	};
	uint32_t choice = take(input, 1);
	enum nic_qp_type type = NIC_QP_GSI + choice % 4;

	return rig_open((struct options){
		.type = type,
		.wqe_bytes = type == NIC_QP_RC && choice & 4 ? 128 : 0,
		.faults = faults[choice >> 3 & 3],
		.wire_slots = choice & 32 ? 1 : 0,
	});
}

#endif
