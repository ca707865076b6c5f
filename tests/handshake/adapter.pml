// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The adapter's side of one SQ, at its least helpful: it acknowledges one packet at a time, writes one
 * ACK CQE for each arm, and ignores a PSN doorbell that repeats the last.
 */

byte rung_psn = FIRST_PSN - 1; /* The last packet that the SQ's doorbell has announced. */
byte peer_psn = FIRST_PSN - 1; /* The last that the peer has acknowledged. */
byte armed_psn = FIRST_PSN;
bool armed = true;
bool in_error;

chan cqes = [4] of { byte }; /* The ACK CQEs that software has yet to see. */

bool may_replace; /* Set by the stopper, which alone means to replace a pending arm. */
hidden byte at_most_one_arm;

inline report_progress()
{
	if
	:: armed && peer_psn >= armed_psn ->
		armed = false;
		assert(len(cqes) < 4);
		cqes ! peer_psn
	:: else
	fi
}

inline ring_psn(psn)
{
	d_step {
		if
		:: !in_error && psn != armed_psn ->
			at_most_one_arm = !armed || may_replace;
			assert(at_most_one_arm);
			armed = true;
			armed_psn = psn;
			report_progress()
		:: else
		fi
	}
}

inline ring_wqes(last)
{
	rung_psn = (in_error -> 0 : last)
}

/* It forgets the rest, which could only multiply the states. */
inline take_err_command()
{
	d_step {
		in_error = true;
		rung_psn = 0;
		peer_psn = 0;
		armed_psn = 0;
		armed = false
	}
}

proctype adapter()
{
end:	do
	:: d_step {
		!in_error && peer_psn < rung_psn;
		peer_psn++;
		report_progress()
	   }
	od
}
