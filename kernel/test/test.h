/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the cases are written with: checks, and QPs that record their completions.
 *
 * These are the mistakes that such a driver invites. A case for one has trapNN in its name.
 *
 *  1  A WR posted in the error state wakes nobody
 *  2  A software wake-up is lost to a soft-IRQ poll that is just ending
 *  3  The handler of a directly polled CQ is called
 *  4  A user QP that is modified without udata is taken for the kernel's
 *  5  Modifying a UC QP stops working
 *  6  The core's drain marker is read as a UD WR
 *  7  An unsignalled SEND forgets its fence, so unsignalled REG_MRs are never freed
 *  8  A full array of WCs stops unsignalled WRs from retiring, and no PSN is armed
 *  9  The armed PSN is not cut to 24 bits
 * 10  Arming does not report a half-consumed CQE
 * 11  A ring's head and tail drift apart
 * 12  A failed WR's error skips the registration that it was fenced on
 * 13  CQEs from before a reset or destroy complete new WRs
 * 14  A reset races with polling
 * 15  Late error work hits a QP that has been reset and reused
 * 16  Error work outlives its QP or the module
 * 17  The GSI QP is flushed but left running; a refused move to the error state leaves a side
 *     unflushed
 * 18  A WR has more SGEs than its fixed-size WQE holds
 * 19  The raw-packet device loses an SGE too; a QP for no WRs gets no ring
 * 20  Sizes overflow at the largest advertised values
 * 21  A user's SGE count overflows the WQE size; a user QP has no CQs
 * 22  A CQE lands as a poll ends, and both its event and the new arm miss it
 * 23  Destroy, on a reclaim workqueue, waits for work on an ordinary one
 * 24  An abandoned READ makes earlier WRs look successful; a second error CQE blames an innocent
 *     WR
 * 25  A long unsignalled message costs a CQE for each packet
 * 26  One GSI error ends connection management. This one stands (see docs/kernel.md); the test
 *     shows that nothing hangs
 */
#ifndef MANA_IB_TEST_H
#define MANA_IB_TEST_H

#include <linux/delay.h>
#include <linux/kthread.h>

#include "mana_ib.h"

/* runner.c */

/* A case runs once for each way of polling that it names. */
enum polling {
	POLL_DIRECT = BIT(0),
	POLL_SOFTIRQ = BIT(1),
	POLL_WORKQUEUE = BIT(2),
	/* Polled by the case, on a CQ that counts its events. */
	POLL_MANUAL = BIT(3),
	POLL_ASYNC = POLL_SOFTIRQ | POLL_WORKQUEUE,
	POLL_EACH = POLL_DIRECT | POLL_ASYNC,
};

struct test_case {
	const char *name;
	void (*run)(void);
	enum polling polling;
	/* It needs something from outside, so it is not listed and runs only by name. */
	bool assisted;
};

#define CASE(function, ...)                                                                        \
	{                                                                                          \
#function, function, __VA_ARGS__                                                   \
	}

extern const struct test_case traffic_cases[], polling_cases[], error_cases[], drain_cases[],
	overflow_cases[], user_cases[];
extern enum polling current_polling;
extern struct ib_device *adapters[2];

/* A failed check ends the case's thread. Deferred actions then run, the newest first. */
void __noreturn __printf(3, 4) test_fail(const char *file, int line, const char *format, ...);
void test_defer(void (*action)(void *), void *data);
void *test_alloc(size_t size);
/* Sets the model's faults until the case ends; see docs/faults.md. */
void test_fault(int adapter, const char *spec);

#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition))                                                                  \
			test_fail(__FILE__, __LINE__, "%s", #condition);                           \
	} while (0)

#define CHECK_EQ(value, wanted)                                                                    \
	do {                                                                                       \
		long long is_ = (value), wanted_ = (wanted);                                       \
                                                                                                   \
		if (is_ != wanted_)                                                                \
			test_fail(__FILE__, __LINE__, "%s is %lld, not %lld", #value, is_,         \
				  wanted_);                                                        \
	} while (0)

#define CHECK_PTR(call)                                                                            \
	({                                                                                         \
		typeof(call) ptr_ = (call);                                                        \
                                                                                                   \
		if (IS_ERR(ptr_))                                                                  \
			test_fail(__FILE__, __LINE__, "%s gave %pe", #call, ptr_);                 \
		ptr_;                                                                              \
	})

/* Only a failure waits this long, so it can allow for a very slow machine. */
#define PATIENCE (30 * HZ)

#define WAIT_FOR(condition)                                                                        \
	do {                                                                                       \
		unsigned long deadline_ = jiffies + PATIENCE;                                      \
                                                                                                   \
		while (!(condition)) {                                                             \
			if (time_after(jiffies, deadline_))                                        \
				test_fail(__FILE__, __LINE__, "timed out on %s", #condition);      \
			usleep_range(100, 200);                                                    \
		}                                                                                  \
	} while (0)

/* user.c */

void user_init(struct dentry *dir);

/* endpoint.c */

#define BUFFER_BYTES SZ_64K
#define PATH_MTU_BYTES 1024
#define QKEY 0x11223344

/* WRs are numbered from 0 as they are posted, for each side of a QP. */
struct wr_log {
	struct ib_cq *cq;
	struct logged_wr *wrs;
	struct ib_wc *wcs;
	u32 mask;
	u32 posted;
	/* The CQ's handler adds WCs, and the case takes them. */
	u32 completed;
	u32 taken;
	u32 handler_delay_us;
};

/* Zero is a default for each. */
struct endpoint_attr {
	enum ib_qp_type type;
	u32 depth;
	u32 cq_entries;
	u32 sges;
	u32 psn;
	bool split_cqs;
	bool signal_all;
	struct endpoint *share_cqs;
};

/* A QP and all it needs. Data goes from @out, which holds a pattern, to @in. */
struct endpoint {
	int adapter;
	struct endpoint_attr attr;
	struct ib_pd *pd;
	struct ib_qp *qp;
	struct ib_mr *mr;
	struct endpoint *peer;
	struct wr_log send, recv;
	/* Only CQs of POLL_MANUAL count these. */
	atomic_t events, cq_errors;
	u8 *out, *in;
	dma_addr_t out_dma, in_dma;
};

/* A send WR of any kind. */
struct send_wr {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_reg_wr reg;
		struct ib_ud_wr ud;
	};
	struct ib_sge sge;
};

static inline struct mana_ib_qp *driver_qp(struct endpoint *e)
{
	return container_of(e->qp, struct mana_ib_qp, ibqp);
}

static inline struct mana_ib_cq *driver_cq(struct wr_log *log)
{
	return container_of(log->cq, struct mana_ib_cq, ibcq);
}

static inline struct mana_ib_dev *driver_dev(int adapter)
{
	return container_of(adapters[adapter], struct mana_ib_dev, ib_dev);
}

/* All of these last until the case ends. */
struct endpoint *endpoint_create(int adapter, struct endpoint_attr attr);
struct ib_mr *mr_create(struct endpoint *e, u32 max_pages);
struct ib_ah *ah_create(int from_adapter, struct ib_pd *pd);
struct mana_ib_qp *qp_find(int adapter, u32 qpn);
/* Connects an endpoint on adapter 0 to a peer on adapter 1, whose buffers it can reach. */
struct endpoint *pair_create(struct endpoint_attr attr);
#define PAIR(...) pair_create((struct endpoint_attr){ __VA_ARGS__ })

struct ib_qp_init_attr endpoint_qp_attr(struct endpoint *e);
void endpoint_destroy_qp(struct endpoint *e);
/* Takes a QP from RESET to RTS, towards the other adapter. */
void qp_connect(struct ib_qp *qp, int adapter, u32 dest_qpn, u32 psn);
int qp_move(struct ib_qp *qp, enum ib_qp_state state);
/* Resets both QPs, connects them again and drops the WCs that were not taken. */
void pair_reconnect(struct endpoint *e);

/* Makes the next WR. A REG_MR or LOCAL_INV is of e->mr, which covers both buffers. */
void wr_init(struct endpoint *e, struct send_wr *wr, enum ib_wr_opcode opcode, u32 length,
	     int flags);
void recv_init(struct endpoint *e, struct ib_recv_wr *wr, struct ib_sge *sge);
/* These return the WR's number. */
u32 post_wr(struct endpoint *e, struct send_wr *wr);
u32 post(struct endpoint *e, enum ib_wr_opcode opcode, u32 length, int flags);
u32 post_recvs(struct endpoint *e, u32 count);
/* A SEND whose key is wrong. */
u32 post_bad_send(struct endpoint *e);
void post_and_wait(struct endpoint *e, enum ib_wr_opcode opcode, u32 length);

/* Waits for the next WC, polling for one at a time where the case does the polling. */
const struct ib_wc *next_wc(struct wr_log *log);
u32 wc_number(const struct ib_wc *wc);
const struct ib_wc *expect_at(const char *file, int line, struct wr_log *log, u32 first, u32 count,
			      enum ib_wc_status status);
#define EXPECT_RUN(log, first, count, status)                                                      \
	expect_at(__FILE__, __LINE__, log, first, count, status)
#define EXPECT(log, number, status) EXPECT_RUN(log, number, 1, status)
bool log_is_idle(struct wr_log *log);

/* Checks that @e holds that much of its peer's pattern and no more, and wipes it. */
void check_received(struct endpoint *e, u32 length);
/* Has the peer fill @count new receives of @e, and does not poll for them. */
void send_to(struct endpoint *e, u32 count);
void check_send_works(struct endpoint *e);
/* Returns once the adapter has acknowledgements for all that @e posted, without polling. */
void wait_for_acks(struct endpoint *e);
void wait_for_cqes(struct wr_log *log, u32 count);

#endif
