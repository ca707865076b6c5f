// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fuzzes the parser of UD datagrams. Whatever it accepts must be just what a sender would write. */
#include <stdlib.h>
#include <string.h>

#include "soft/ud/header.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t written[MANA_UD_HEADER_BYTES];
	struct mana_ud_header header;

	if (!mana_ud_header_parse(&header, data, size))
		return 0;
	if (header.payload_bytes > MANA_UD_MAX_PAYLOAD_BYTES ||
	    size != sizeof(written) + header.payload_bytes)
		abort();
	mana_ud_header_write(&header, written);
	if (memcmp(written, data, sizeof(written)))
		abort();
	return 0;
}
