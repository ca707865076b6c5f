# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Reads valgrind's trace of memory accesses, with the marks of threads.c, and counts the 64-byte
# lines that both threads wrote. The doorbell page is left out, since on an adapter it is not cached.
# Both threads do write there, which shows that the trace can see sharing.

function number(hex,    value, i) {
	for (i = 1; i <= length(hex); i++)
		value = value * 16 + index("0123456789abcdef", substr(hex, i, 1)) - 1
	return value
}

function note(address,    line) {
	if (address > stack - 2 ^ 20 && address < stack + 2 ^ 12)
		return
	line = sprintf("%.0f", address - address % 64)
	if (!((line, thread) in written) && (line, 3 - thread) in written) {
		if (address >= doorbells && address < doorbells + 4096)
			common_doorbells++
		else
			common++
	}
	written[line, thread]
}

$2 == "row" {
	row = $3
	doorbells = number($4)
	stack = number($5)
	common = common_doorbells = 0
	split("", written)
}

$2 == "thread" { thread = $3 }

thread && ($1 == "S" || $1 == "M") {
	split($2, access, ",")
	start = number(access[1])
	note(start)
	note(start + access[2] - 1)
}

$2 == "end" {
	if (!common_doorbells) {
		print row ": the trace shows no doorbell that both threads rang" >"/dev/stderr"
		exit 1
	}
	print "stores", row, common
}
