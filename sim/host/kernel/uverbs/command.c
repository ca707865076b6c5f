// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What commands share: the checks before a verb, and each kernel's rules on driver data. */
#include "command.h"

#include <string.h>

#include "sim/host/adapter/model.h"

static struct {
	unsigned int countdown;
	int error;
} failure;

bool uverbs_fail_command(unsigned int nth, int error)
{
	bool was_waiting = failure.countdown;

	failure.countdown = nth;
	failure.error = error;
	return was_waiting;
}

void user_read(void *to, size_t bytes, struct user_buffer from)
{
	memset(to, 0, bytes);
	if (from.bytes)
		memcpy(to, (const void *)from.address, from.bytes < bytes ? from.bytes : bytes);
}

static size_t write_what_fits(struct user_buffer to, const void *from, size_t bytes)
{
	if (to.bytes < bytes)
		bytes = to.bytes;
	if (bytes)
		memcpy((void *)to.address, from, bytes);
	return bytes;
}

static void zero_after(struct user_buffer buffer, size_t bytes)
{
	if (buffer.bytes > bytes)
		memset((char *)buffer.address + bytes, 0, buffer.bytes - bytes);
}

void user_write(struct user_buffer to, const void *from, size_t bytes)
{
	zero_after(to, write_what_fits(to, from, bytes));
}

bool user_is_zero_after(struct user_buffer buffer, size_t known_bytes)
{
	for (size_t i = known_bytes; i < buffer.bytes; i++)
		if (((const char *)buffer.address)[i])
			return false;
	return true;
}

int driver_request(const struct command *command, void *request, size_t min_bytes,
		   size_t known_bytes)
{
	if (command->driver_in.bytes < min_bytes)
		return EINVAL;
	if (kernel_is_recent() && !user_is_zero_after(command->driver_in, known_bytes))
		return EOPNOTSUPP;
	user_read(request, known_bytes, command->driver_in);
	return 0;
}

void driver_respond(struct command *command, const void *response, size_t bytes)
{
	command->driver_written_bytes = write_what_fits(command->driver_out, response, bytes);
}

int command_begin(struct command *command, unsigned int flags)
{
	bool has_context = command->context->doorbell_page;

	model_counters()->commands++;
	if (failure.countdown && !--failure.countdown)
		return failure.error;
	if (has_context == !!(flags & COMMAND_MAKES_CONTEXT))
		return EINVAL;
	if (!(flags & COMMAND_TAKES_DRIVER_DATA) && kernel_is_recent() &&
	    !user_is_zero_after(command->driver_in, 0))
		return EOPNOTSUPP;
	return 0;
}

void command_end(struct command *command, unsigned int flags)
{
	if (kernel_is_recent() && !(flags & COMMAND_KEEPS_RESPONSE_TAIL))
		zero_after(command->driver_out, command->driver_written_bytes);
}
