// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fuzzes the parser of fault SPECs. */
#include <stdlib.h>

#include "tests/nic/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *spec = strndup((const char *)data, size), error[200] = "";
	struct nic_faults faults = { 0 };

	if (!spec || nic_faults_parse(&faults, spec, error, sizeof(error)) == !!error[0])
		abort();
	if (!(faults.loss >= 0 && faults.loss <= 1) || faults.delay_min_ns > faults.delay_max_ns)
		abort();
	free(spec);
	return 0;
}
