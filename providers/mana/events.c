// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Async events.
 *
 * A thread per context reads the kernel's events and passes them on. That is how a QP comes to be
 * flushed after QP_FATAL or the device's removal, even if the program never reads an event. All is
 * done under the control lock, which destroy holds too, so no event can name a freed object.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "qp.h"

#define WATCH_PERIOD_MS 250

void mana_event_raise(struct mana_context *ctx, void *object, uint32_t *raised,
		      enum ibv_event_type type)
{
	int err = event_stream_send(&ctx->events, (uintptr_t)object, type);

	if (err)
		verbs_log(to_ibv_context(ctx), VERBS_LOG_ERROR, "could not report \"%s\": %s",
			  ibv_event_type_str(type), strerror(err));
	else if (raised)
		++*raised;
	/* The thread has to watch for room in the socket now. */
	if (ctx->events.count == 1)
		eventfd_write(ctx->relay_kick_fd, 1);
}

/* Leaves in @raised the events that the application did read, and so has to acknowledge. */
void mana_events_recall(struct mana_context *ctx, void *object, uint32_t *raised)
{
	if (*raised)
		*raised -= event_stream_recall(&ctx->events, (uintptr_t)object);
}

void mana_events_await(pthread_mutex_t *mutex, pthread_cond_t *cond, const uint32_t *acknowledged,
		       uint32_t raised)
{
	pthread_mutex_lock(mutex);
	while (is_before(*acknowledged, raised))
		pthread_cond_wait(cond, mutex);
	pthread_mutex_unlock(mutex);
}

/* The kernel closes the event file only after it has destroyed the queues, so DMA has ended. */
static void stop_all_qps(struct mana_context *ctx)
{
	struct mana_qp *qp;

	LIST_FOREACH(qp, &ctx->all_qps, link)
		mana_qp_enter_error(qp);
}

static void pass_on(struct mana_context *ctx, const struct ib_uverbs_async_event_desc *event)
{
	void *object = address_to_pointer(event->element);

	switch (event->event_type) {
	case IBV_EVENT_QP_FATAL:
		mana_qp_fatal_event(to_qp(object));
		break;
	case IBV_EVENT_DEVICE_FATAL:
		stop_all_qps(ctx);
		mana_event_raise(ctx, object, NULL, event->event_type);
		break;
	default:
		/* The driver raises nothing else; the rest are the core's, about ports. */
		mana_event_raise(ctx, object, NULL, event->event_type);
	}
}

/* Passes on whatever the kernel has reported so far. Needs the control lock. */
void mana_events_relay(struct mana_context *ctx)
{
	struct ib_uverbs_async_event_desc event;
	ssize_t got;

	if (ctx->device_gone)
		return;
	while ((got = read(ctx->kernel_events_fd, &event, sizeof(event))) == sizeof(event))
		pass_on(ctx, &event);
	if (got == 0 || (got < 0 && errno == EIO)) {
		ctx->device_gone = true;
		stop_all_qps(ctx);
	}
}

/* Counts the QPs for whose sake the thread must wake by itself. */
void mana_events_watch(struct mana_context *ctx, int change)
{
	if (!ctx->watched_qps)
		eventfd_write(ctx->relay_kick_fd, 1);
	ctx->watched_qps += change;
}

static void *relay_thread(void *arg)
{
	struct mana_context *ctx = arg;

	sem_post(&ctx->relay_started);
	mana_control_lock(ctx);
	while (!ctx->closing) {
		struct pollfd fds[] = {
			{ ctx->relay_kick_fd, POLLIN, 0 },
			{ ctx->device_gone ? -1 : ctx->kernel_events_fd, POLLIN, 0 },
			{ ctx->events.count ? ctx->events.writer : -1, POLLOUT, 0 },
		};
		int timeout_ms = ctx->watched_qps ? WATCH_PERIOD_MS : -1;
		eventfd_t kicks;
		bool timed_out;

		mana_control_unlock(ctx);
		timed_out = !poll(fds, ARRAY_SIZE(fds), timeout_ms);
		mana_control_lock(ctx);

		eventfd_read(ctx->relay_kick_fd, &kicks);
		mana_events_relay(ctx);
		if (timed_out)
			mana_watch_all(ctx);
		event_stream_push(&ctx->events);
		if (ctx->device_gone && !ctx->events.count)
			event_stream_close(&ctx->events);
	}
	mana_control_unlock(ctx);
	return NULL;
}

static int start_relay(struct mana_context *ctx)
{
	sigset_t all, old;
	int err;

	sem_init(&ctx->relay_started, 0, 0);
	/* The application's signals are not for our thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(&ctx->relay, NULL, relay_thread, ctx);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (err)
		return err;
	pthread_setname_np(ctx->relay, "mana-events");
	/*
	 * A thread that is still starting can hold locks of the runtime, AddressSanitizer's among
	 * them, which a fork just after the open would leave locked in the child.
	 */
	while (sem_wait(&ctx->relay_started))
		;
	return 0;
}

/* Comes before any object: the kernel ties each to the context's first event file. */
int mana_events_open(struct mana_context *ctx)
{
	struct ib_uverbs_attr attrs[] = { uverbs_object(UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE,
							0) };
	int err;

	err = uverbs_method(&ctx->kernel, UVERBS_OBJECT_ASYNC_EVENT,
			    UVERBS_METHOD_ASYNC_EVENT_ALLOC, attrs);
	if (err)
		return err;
	ctx->kernel_events_fd = attrs[0].data_s64;
	fcntl(ctx->kernel_events_fd, F_SETFL, O_NONBLOCK);

	ctx->relay_kick_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (ctx->relay_kick_fd < 0) {
		err = errno;
		goto close_kernel_events;
	}
	err = event_stream_open(&ctx->events);
	if (err)
		goto close_kick;
	ctx->verbs.context.async_fd = ctx->events.reader;
	err = start_relay(ctx);
	if (!err)
		return 0;

	event_stream_close(&ctx->events);
close_kick:
	close(ctx->relay_kick_fd);
close_kernel_events:
	close(ctx->kernel_events_fd);
	return err;
}

void mana_events_close(struct mana_context *ctx)
{
	/* A forked child has no thread, and must not disturb its parent's. */
	if (getpid() == ctx->owner) {
		mana_control_lock(ctx);
		ctx->closing = true;
		mana_control_unlock(ctx);
		eventfd_write(ctx->relay_kick_fd, 1);
		pthread_join(ctx->relay, NULL);
	}
	event_stream_close(&ctx->events);
	close(ctx->relay_kick_fd);
	close(ctx->kernel_events_fd);
}
