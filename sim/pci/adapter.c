// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An adapter's life: making it, giving it time, and passing its model's events to the driver. */
#include "sim/pci/adapter.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "sim/pci/commands.h"

/* Packets between two looks at the sockets, so that traffic cannot hold up a command. */
#define RUN_BUDGET 64
/* A driver that has gone wrong can repeat its mistake without end. */
#define MAX_LOGGED_ERRORS 100

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

void adapter_log(const struct adapter *adapter, const char *format, ...)
{
	char text[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fprintf(stderr, "mana-sim-pci: adapter %u: %s\n", adapter->index, text);
}

uint32_t driver_error(struct adapter *adapter, enum nic_driver_error error, const char *format, ...)
{
	char detail[160];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	nic_report(&adapter->nic, error, 0, detail);
	return STATUS_REFUSED;
}

static void on_driver_error(void *ctx, enum nic_driver_error error, uint32_t id, const char *detail)
{
	struct adapter *adapter = ctx;
	const char *name = nic_driver_error_name(error);

	if (nic_stats(&adapter->nic)->count[NIC_STAT_DRIVER_ERRORS] > MAX_LOGGED_ERRORS)
		return;
	if (id)
		adapter_log(adapter, "driver error: %s: queue %#x: %s", name, id, detail);
	else
		adapter_log(adapter, "driver error: %s: %s", name, detail);
}

static uint64_t on_now(void *ctx)
{
	(void)ctx;
	return now_ns();
}

static void *on_dma(void *ctx, uint64_t address, size_t *length, bool write)
{
	struct adapter *adapter = ctx;

	return guest_translate(&adapter->guest, address, length, write);
}

static void on_cq_event(void *ctx, struct nic_cq *model)
{
	const struct cq *cq = container_of(model, struct cq, model);

	if (cq->eq)
		eq_post(ctx, cq->eq, EQE_COMPLETION, cq->id);
}

static void on_qp_fatal(void *ctx, struct nic_qp *qp)
{
	struct adapter *adapter = ctx;

	eq_post(adapter, adapter->rnic->fatal_eq, EQE_QP_FATAL, nic_qp_queue_id(qp, NIC_RQ));
}

struct adapter *adapter_create(unsigned int index, uint64_t seed)
{
	static const struct nic_ops ops = {
		.now = on_now,
		.dma = on_dma,
		.tx_reserve = wire_reserve,
		.tx_commit = wire_commit,
		.peer_busy = wire_busy,
		.cq_event = on_cq_event,
		.qp_fatal = on_qp_fatal,
		.driver_error = on_driver_error,
		.eth_transmit = wire_transmit_frame,
	};
	struct adapter *adapter = calloc(1, sizeof(*adapter));

	if (!adapter)
		return NULL;
	adapter->index = index;
	guest_init(&adapter->guest);
	function_init(adapter);
	objects_init(&adapter->objects);
	nic_init(&adapter->nic,
		 &(struct nic_config){ &ops, adapter, NIC_FEATURES_ALL, seed + index });
	adapter_stop(adapter);
	return adapter;
}

void adapter_destroy(struct adapter *adapter)
{
	adapter_stop(adapter);
	guest_release(&adapter->guest);
	free(adapter);
}

void adapter_stop(struct adapter *adapter)
{
	objects_clear(adapter, false);
	adapter->hwc = (struct hwc){ 0 };
	adapter->eqs[0] = NULL;
	/* A locally administered address. */
	adapter->port =
		(struct port){ .mac = { 0x02, 0x14, 0x14, 0x00, 0xba, adapter->index + 1 } };
}

bool adapter_run(struct adapter *adapter)
{
	bool worked = wire_deliver(adapter);

	worked |= !!(nic_run(&adapter->nic, RUN_BUDGET) & (NIC_RUN_WORKED | NIC_RUN_MORE));
	faults_run(adapter);
	hwc_run(adapter);
	return worked || nic_has_work(&adapter->nic);
}

uint64_t adapter_deadline(const struct adapter *adapter)
{
	uint64_t deadline = nic_deadline(&adapter->nic);

	if (adapter->hwc.replying && adapter->hwc.reply_due_ns < deadline)
		deadline = adapter->hwc.reply_due_ns;
	if (adapter->faults.remove_at_ns && adapter->faults.remove_at_ns < deadline)
		deadline = adapter->faults.remove_at_ns;
	if (adapter->faults.restore_at_ns && adapter->faults.restore_at_ns < deadline)
		deadline = adapter->faults.restore_at_ns;
	return deadline;
}
