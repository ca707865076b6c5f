# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Draws the instructions of the first table as SVG, with the cheaper lock-free way beside each row.

function text(x, y, anchor, words) {
	printf "<text x=\"%d\" y=\"%d\" text-anchor=\"%s\">%s</text>\n", x, y, anchor, words
}

function box(x, y, size, series) {
	printf "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"12\" fill=\"%s\"/>\n", x, y, size,
	       colour[series]
}

BEGIN {
	split("rdma-core 65|libmana|libmana, lock-free", legend, "|")
	split("#8c8c8c #0072b2 #e69f00", colour, " ")
	left = 240
	top = 66
	span = 440
	pitch = 58
}

$1 == "verbs" {
	place[row] = ++groups
	label[groups] = title
	value[groups, 1] = upstream("instructions")
	value[groups, 2] = result("legacy", "instructions", row)
	if (value[groups, 1] > longest)
		longest = value[groups, 1]
}

$1 == "lock-free" {
	group = place[substr(row, 1, index(row, ".") - 1)]
	cost = result("legacy", "instructions", row)
	if (!((group, 3) in value) || cost < value[group, 3])
		value[group, 3] = cost
}

END {
	printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\"",
	       left + span + 50, top + groups * pitch
	print " font-family=\"sans-serif\" font-size=\"13\" fill=\"#222\">"
	print "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>"
	text(left, 22, "start", "Instructions per work request, on an idle adapter (fewer is better)")
	for (series = 1; series <= 3; series++) {
		box(left + 130 * (series - 1), 35, 12, series)
		text(left + 130 * (series - 1) + 18, 46, "start", legend[series])
	}
	for (group = 1; group <= groups; group++) {
		y = top + (group - 1) * pitch
		text(left - 10, y + 18, "end", label[group])
		for (series = 1; (group, series) in value; series++) {
			size = span * value[group, series] / longest
			box(left, y, size, series)
			text(left + size + 6, y + 11, "start", sprintf("%.0f", value[group, series]))
			y += 15
		}
	}
	print "</svg>"
}
