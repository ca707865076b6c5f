// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The threads that share an RC SQ's arm, as providers/mana/qp/data/arm.h describes them. An inline
 * stands for the provider's function of that name, and must change with it. Threads interleave at
 * each access to sq->published and to the doorbells.
 *
 * The poster posts three WRs in lists of any length, each signalled or not. The stopper may move the
 * QP to ERR at any time. Staged QPs, the MMQ and ACK CQEs that carry a NAK are left out.
 *
 * -DDEFERRED makes the stopper the provider's deferred work, instead of the program.
 * -DUNFENCED=POSTER, POLLER or STOPPER takes the barrier out of that thread's locked instructions.
 */

#define WRS 3
#define FIRST_PSN 3
/* The second WR has two packets. */
#define last_psn(index) (FIRST_PSN + (index) + ((index) > 0))

/*
 * Each holder of the CQ's lock sees what the last one stored, so they count as one core. Taking that
 * lock is no barrier, since it may be elided.
 */
#define POSTER 0
#define POLLER 1
#define STOPPER 2
#define CORES 3

#define PUBLISHED 0
#define RETIRED 1
#define STOPPED 2
#define WORDS 3

#include "x86.pml"
#include "adapter.pml"

/* sq->published, in a byte. An arm is twice its PSN, plus UNARMED if it is used up. */
#define UNARMED 1
#define published(posted, arm) ((posted) << 5 | (arm))
#define posted_of(word) ((word) >> 5)
#define arm_of(word) ((word) & 31)

#define NO_PSN 0
#define next_arm(word, psn) \
	((psn) == NO_PSN -> arm_of(word) | UNARMED : 2 * ((psn) - ((psn) == arm_of(word) / 2)))

/* Under the SQ's lock. A store buffer keeps a record ahead of the word that publishes it. */
bool sq_lock;
bool signalled[WRS];
byte head;

/* Under the CQ's lock. */
bool cq_lock;
byte scanned;
byte acked_psn = FIRST_PSN - 1; /* Others read it too, and any earlier value would serve them. */
bool noted; /* A CQE that has been seen is still in the ring. */

bool flush_is_due; /* Under a lock that is never elided. */

byte owed_psn; /* What the peer had acknowledged when the program asked for ERR. */
bool failing;

/* These last for one step. All but the first give an assertion its name. */
hidden byte i, acknowledged_is_not_flushed;
hidden byte every_signalled_wr_has_an_arm, every_wr_completes;

/* Each thread has these variables. Values that are no longer needed would multiply the states. */
inline forget()
{
	old = 0;
	arm = 0;
	psn = 0;
	swapped = false
}

inline signalled_psn(index, limit)
{
	d_step {
		psn = NO_PSN;
		for (i : index .. limit - 1) {
			psn = (!psn && signalled[i] && last_psn(i) > acked_psn ->
			       last_psn(i) : psn)
		};
		skip
	}
}

/* Puts @posted and arm in sq->published, if that is still old. */
inline compare_and_swap(core, posted)
{
	d_step {
		is_drained(core);
		swapped = memory[PUBLISHED] == old;
		i = published(posted, arm);
		if
		:: swapped -> locked_store(core, PUBLISHED, i)
		:: else -> forget()
		fi
	}
}

/* The caller makes this one step, and then rings what it leaves in arm. */
inline try_swap(core)
{
	compare_and_swap(core, posted_of(old));
	old = 0;
	psn = 0;
	arm = (arm & UNARMED -> NO_PSN : arm)
}

inline store_arm()
{
	if
	:: arm -> ring_psn(arm / 2)
	:: else
	fi;
	arm = 0
}

inline flush_later(core)
{
	old = posted_of(load(core, PUBLISHED));
	atomic {
		if
		:: old != load(core, RETIRED) -> is_drained(core); flush_is_due = true
		:: else
		fi;
		old = 0
	}
}

inline publish()
{
	do
	:: atomic {
		old = load(POSTER, PUBLISHED);
		signalled_psn(posted_of(old), head);
		arm = (old & UNARMED -> next_arm(old, psn) : arm_of(old));
		psn = 0
	   };
	   atomic {
		compare_and_swap(POSTER, head);
		if
		:: swapped ->
			arm = (old & UNARMED && !(arm & UNARMED) -> arm : NO_PSN);
			old = 0;
			swapped = false;
			break
		:: else
		fi
	   }
	od
}

inline publish_only()
{
	atomic {
		is_drained(POSTER);
		old = memory[PUBLISHED];
		arm = arm_of(old);
		compare_and_swap(POSTER, head);
		forget()
	}
}

/* One flush carries both doorbells, which arrive in either order. */
inline ring_sq()
{
	if
	:: atomic { !arm -> ring_wqes(last_psn(head - 1)) }
	:: atomic { arm -> ring_wqes(last_psn(head - 1)) }; atomic { store_arm() }
	:: atomic { arm -> store_arm() }; ring_wqes(last_psn(head - 1))
	fi
}

/* For a post that has found the SQ full. */
inline arm_for_oldest_wr()
{
	oldest = load(POSTER, RETIRED);
	do
	:: atomic {
		old = load(POSTER, PUBLISHED);
		if
		:: swapped || oldest == head || !(old & UNARMED) -> oldest = 0; forget(); break
		:: else
		fi
	   };
	   atomic {
		psn = (load(POSTER, STOPPED) -> NO_PSN : last_psn(oldest));
		arm = next_arm(old, psn)
	   };
	   atomic { try_swap(POSTER) };
	   atomic { store_arm() }
	od
}

inline append()
{
	if
	:: signalled[head] = true
	:: skip
	fi;
	head++
}

proctype poster()
{
	byte old, arm, psn, oldest;
	bool swapped;

end:	do
	:: atomic {
		!sq_lock && head < WRS;
		sq_lock = true;
		append();
		do
		:: head < WRS -> append()
		:: break
		od;
		psn = load(POSTER, STOPPED)
	   };
	   if
	   :: !psn -> publish(); ring_sq()
	   :: else -> publish_only()
	   fi;
	   if
	   :: load(POSTER, STOPPED) -> flush_later(POSTER); sq_lock = false
	   :: !load(POSTER, STOPPED) && head == WRS -> arm_for_oldest_wr(); sq_lock = false
	   :: atomic { !load(POSTER, STOPPED) -> sq_lock = false }
	   fi
	od
}

inline note_progress()
{
	acked_psn = (cqe > acked_psn -> cqe : acked_psn)
}

/* A WR that has had its completion no longer counts as signalled. */
inline complete_next()
{
	signalled[scanned] = false;
	scanned++
}

inline retire()
{
	d_step {
		do
		:: scanned < posted_of(load(POLLER, PUBLISHED)) &&
		   (!signalled[scanned] || last_psn(scanned) <= acked_psn) -> complete_next()
		:: else -> break
		od;
		i = load(POLLER, RETIRED);
		do
		:: i < scanned && last_psn(i) <= acked_psn -> i++
		:: else -> break
		od;
		if
		:: i != load(POLLER, RETIRED) -> store(POLLER, RETIRED, i)
		:: else
		fi
	}
}

inline feed_and_rearm()
{
	do
	:: atomic {
		old = load(POLLER, PUBLISHED);
		if /* The CQE may answer an earlier arm than the pending one. */
		:: !(old & UNARMED) && cqe < arm_of(old) / 2 -> forget(); cqe = 0; break
		:: else
		fi;
		signalled_psn(scanned, posted_of(old));
		psn = (load(POLLER, STOPPED) -> NO_PSN : psn);
		arm = next_arm(old, psn);
		psn = 0
	   };
	   atomic {
		try_swap(POLLER);
		if
		:: swapped -> swapped = false; cqe = 0; break
		:: else
		fi
	   }
	od
}

#define is_lone_ack \
	(posted_of(load(POLLER, PUBLISHED)) == scanned + 1 && signalled[scanned] && \
	 last_psn(scanned) == cqe)

/* Leaves cqe at 0 if it has taken the CQE. Its test of STOPPED only ever refuses, so is left out. */
inline take_lone_ack()
{
	atomic {
		is_lone_ack;
		old = load(POLLER, PUBLISHED);
		arm = arm_of(old) | UNARMED;
		acked_psn = cqe
	};
	atomic {
		compare_and_swap(POLLER, posted_of(old));
		if
		:: swapped -> complete_next(); store(POLLER, RETIRED, scanned); cqe = 0
		:: else
		fi;
		forget()
	}
}

inline flush()
{
	i = load(POLLER, RETIRED);
	do
	:: scanned < posted_of(load(POLLER, PUBLISHED)) -> complete_next()
	:: else -> break
	od;
	acknowledged_is_not_flushed = i == scanned || last_psn(i) > owed_psn;
	assert(acknowledged_is_not_flushed);
	store(POLLER, RETIRED, scanned)
}

/* It polls only when there is something to find, like a program that sleeps on the CQ. */
proctype poller()
{
	byte old, arm, psn, cqe;
	bool swapped;

end:	do
	:: atomic { !cq_lock && !noted && len(cqes); cq_lock = true; cqes ? cqe };
	   do
	   :: atomic { !cqe -> cq_lock = false; break }
	   :: take_lone_ack()
	   :: atomic { cqe -> note_progress(); retire() };
	      feed_and_rearm();
	      atomic { store_arm(); cq_lock = false; break }
	   od
	:: atomic { !cq_lock && noted; noted = false; retire() }
	:: atomic {
		!cq_lock && !noted && !len(cqes) && flush_is_due && is_drained(POLLER);
		cq_lock = true;
		flush_is_due = false
	   };
	   atomic { flush(); cq_lock = false }
	od
}

/* Leaves the CQE's completions to a poll. */
inline note_cqe()
{
	cqes ? cqe;
	note_progress();
	noted = true
}

/* ibv_req_notify_cq(). */
proctype armer()
{
	byte old, arm, psn, cqe;
	bool swapped;

end:	do
	:: atomic { !cq_lock && len(cqes); cq_lock = true; note_cqe() };
	   feed_and_rearm();
	   atomic { store_arm(); cq_lock = false }
	od
}

inline ask_for_progress(core)
{
	old = posted_of(load(core, PUBLISHED));
	if
	:: atomic { old != load(core, RETIRED) -> old = 0; cqe = acked_psn; may_replace = true };
	   do
	   :: atomic { old = load(core, PUBLISHED); arm = next_arm(old, cqe) };
	      atomic {
		try_swap(core);
		if
		:: swapped -> swapped = false; cqe = 0; break
		:: else
		fi
	      }
	   od;
	   atomic { store_arm() }
	:: atomic { old == load(core, RETIRED) -> old = 0 }
	fi
}

inline stop()
{
	take_err_command();
	atomic { locked_store(STOPPER, STOPPED, true) };
	flush_later(STOPPER)
}

/* ibv_modify_qp(). It asks with both locks held, and so on the CQ's core, but stops with neither. */
inline move_to_error()
{
	atomic {
		!sq_lock && !cq_lock && is_drained(POSTER);
		sq_lock = true;
		cq_lock = true;
		owed_psn = peer_psn
	};
	do
	:: atomic { note_cqe() }; feed_and_rearm(); atomic { store_arm() }
	:: !len(cqes) -> break
	od;
	ask_for_progress(POLLER);
	atomic { sq_lock = false; cq_lock = false };
	if
	:: owed_psn = 0 /* The kernel refuses. */
	:: stop()
	fi
}

/*
 * Deferred work, after an SRQ's WR has failed. It can take no lock, so its doorbell may cross
 * another, and less holds: it may flush an acknowledged WR, and it relies on the kernel to agree.
 */
inline finish_failure()
{
	failing = true;
	ask_for_progress(STOPPER);
	stop()
}

proctype stopper()
{
	byte old, arm, psn, cqe;
	bool swapped;

	if
	:: head == WRS && !sq_lock /* It never stops the QP. */
#ifdef DEFERRED
	:: finish_failure()
#else
	:: move_to_error()
#endif
	fi
}

#define is_between_calls (!sq_lock && !cq_lock && is_drained(POSTER) && is_drained(POLLER))

/*
 * A signalled WR that is not known to be acknowledged has a CQE coming. That CQE must not wait for a
 * later WR, which may never be acknowledged.
 */
#define has_an_arm(index) \
	(!signalled[index] || last_psn(index) <= acked_psn || len(cqes) || \
	 (armed && armed_psn <= last_psn(index)))
#define all_have_arms (has_an_arm(0) && has_an_arm(1) && has_an_arm(2))

proctype observer()
{
	if
	:: atomic {
		is_between_calls && !in_error && !failing && !all_have_arms;
		every_signalled_wr_has_an_arm = false;
		assert(every_signalled_wr_has_an_arm)
	   }
	:: atomic {
		timeout; /* Nothing more can happen. */
		every_wr_completes = head == WRS && !signalled[0] && !signalled[1] && !signalled[2] &&
				     (!in_error || memory[RETIRED] == WRS);
		assert(every_wr_completes)
	   }
	fi
}

init {
	atomic {
		memory[PUBLISHED] = published(0, 2 * FIRST_PSN);
		run poster();
		run poller();
		run armer();
		run stopper();
		run adapter();
		run drain();
		run observer()
	}
}
