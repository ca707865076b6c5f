# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The front end of table.awk and chart.awk. The first file holds lines of "side measure row value",
# and the second is bench/rows, whose fields are left in named variables.

function result(side, measure, name) {
	if (!((side, measure, name) in results)) {
		print "no result for", side, measure, name >"/dev/stderr"
		exit failed = 1
	}
	return results[side, measure, name]
}

function upstream(measure,    name) {
	name = row
	gsub(/\.(td|ex)/, "", name)
	return name ~ /\.srq/ ? "-" : result("upstream", measure, name)
}

FNR == NR {
	results[$1, $2, $3] = $4
	next
}

/^#/ || !NF { next }

{
	row = $2
	against = $3
	bar = $4
	title = $5
	for (field = 6; field <= NF; field++)
		title = title " " $field
}
