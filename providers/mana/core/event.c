// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Raises async events. That is done under the control lock, which destroy holds too, so no event
 * can name a freed object.
 */
#include "core/event.h"

void mana_event_raise(struct mana_context *ctx, void *object, uint32_t *raised,
		      enum ibv_event_type type)
{
	int err = event_stream_send(&ctx->events, (uintptr_t)object, type);

	if (err)
		verbs_log(to_ibv_context(ctx), VERBS_LOG_ERROR, "could not report \"%s\": %s",
			  ibv_event_type_str(type), strerror(err));
	else if (raised)
		++*raised;
}

/*
 * Takes back an object's unread events. @raised then counts those that the application did read,
 * and so has to acknowledge.
 */
void mana_events_recall(struct mana_context *ctx, void *object, uint32_t *raised)
{
	if (*raised)
		*raised -= event_stream_recall(&ctx->events, (uintptr_t)object);
}

static void unlock_mutex(void *mutex)
{
	pthread_mutex_unlock(mutex);
}

void mana_events_await(pthread_mutex_t *mutex, pthread_cond_t *cond, const uint32_t *acknowledged,
		       uint32_t raised)
{
	pthread_mutex_lock(mutex);
	pthread_cleanup_push(unlock_mutex, mutex);
	while (is_before(*acknowledged, raised))
		pthread_cond_wait(cond, mutex);
	pthread_cleanup_pop(true);
}
