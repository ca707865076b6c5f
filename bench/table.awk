# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Prints the table named by -v table= in Markdown, and exits with 1 if it misses a bar.

function add(line,    cells, i) {
	columns = split(line, cells, "|")
	lines++
	for (i = 1; i <= columns; i++) {
		cell[lines, i] = cells[i]
		if (length(cells[i]) > width[i])
			width[i] = length(cells[i])
	}
}

function heading(line) {
	if (!lines)
		add(line)
}

function rounded(value) {
	return value == "-" ? value : sprintf("%.0f", value)
}

function meets(ratio,    fraction) {
	if (bar ~ /%/)
		return ratio <= 1 + bar / 100 && ratio >= 1 - bar / 100
	return split(bar, fraction, "/") < 2 || ratio <= fraction[1] / fraction[2]
}

function judge(holds, what,    group) {
	group = bar ~ /\*/ ? substr(row, 1, index(row, ".") - 1) : row " " against
	met[group] += holds
	complaint[group] = complaint[group] "MISSED: " row " " what ", and its bar is " bar "\n"
}

function cost_row(    ours, ratio) {
	ours = result("legacy", "instructions", row)
	if (against == "upstream")
		ratio = ours / upstream("instructions")
	else
		ratio = ours / result("legacy", "instructions", against)
	judge(meets(ratio), sprintf("costs %.3f of %s", ratio, against))
	heading("Work|Upstream|Ours|Ratio|Bar|Extended|Upstream, ns|Ours, ns|Extended, ns")
	add(title "|" rounded(upstream("instructions")) "|" rounded(ours) "|" \
	    sprintf("%.2f", ratio) "|" bar "|" rounded(result("extended", "instructions", row)) "|" \
	    upstream("ns") "|" result("legacy", "ns", row) "|" result("extended", "ns", row))
}

function memory_row(    legacy, extended) {
	legacy = result("legacy", "bytes", row)
	extended = result("extended", "bytes", row)
	judge(legacy <= bar + 0 && extended <= bar + 0, "takes " legacy " or " extended " bytes")
	heading("A QP for|Upstream, bytes|Ours|Extended|Bar")
	add(title "|" upstream("bytes") "|" legacy "|" extended "|" bar)
}

function sharing_row(    common) {
	common = result("legacy", "stores", row)
	judge(common <= bar + 0, "has " common " lines that both threads write")
	heading("Each of two threads does|Lines written by both|Bar")
	add(title "|" common "|" bar)
}

function two_cores_row(    ours) {
	ours = result("legacy", "two-cores", row)
	heading("Work|Upstream, ns|Ours, ns|Ratio|Aim|Extended, ns")
	add(title "|" upstream("two-cores") "|" ours "|" \
	    sprintf("%.2f", ours / upstream("two-cores")) "|1/2|" result("extended", "two-cores", row))
}

function model_row(what, measure, unit, yardstick, aim,    ours, theirs) {
	ours = result("perftest", measure, "model")
	theirs = result("baseline", measure, "model")
	heading("On the model|Result|Yardstick|Its result|Ratio|Aim")
	add(what "|" ours " " unit "|" yardstick "|" theirs " " unit "|" \
	    sprintf("%.2f", ours / theirs) "|" aim)
}

function print_line(line,    i, dashes) {
	for (i = 1; i <= columns; i++)
		printf "| %" (i == 1 ? "-" : "") width[i] "s ", cell[line, i]
	print "|"
	if (line > 1)
		return
	for (i = 1; i <= columns; i++) {
		dashes = sprintf("%" (width[i] + 1) "s", "")
		gsub(/ /, "-", dashes)
		printf "|%s%s", dashes, i == 1 ? "-" : ":"
	}
	print "|"
}

$1 != table { next }
table == "memory" { memory_row(); next }
table == "sharing" { sharing_row(); next }
table == "two-cores" { two_cores_row(); next }
{ cost_row() }

END {
	if (table == "model") {
		model_row("ib_write_lat, 2 bytes", "us", "us", "futex hand-off", "at most 2")
		model_row("ib_write_bw, 64 KiB", "gbit", "Gb/s", "process_vm_writev", "at least 0.5")
	}
	for (line = 1; line <= lines; line++)
		print_line(line)
	for (group in met)
		if (!met[group]) {
			printf "%s", complaint[group] >"/dev/stderr"
			failed = 1
		}
	exit failed
}
