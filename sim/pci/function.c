// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The PCI function: configuration space, and the registers and doorbell pages of BAR 0. */
#include <linux/pci_regs.h>
#include <linux/vfio.h>
#include <string.h>

#include "sim/pci/commands.h"

enum {
	VENDOR_MICROSOFT = 0x1414,
	DEVICE_MANA_VF = 0x00ba,
	CLASS_ETHERNET = 0x0200,

	/* The client emulates the MSI-X table, so the BAR that holds it is never accessed here. */
	MSIX_CAPABILITY = 0x40,
	MSIX_BAR = 4,
	MSIX_BAR_BYTES = PAGE_BYTES,
	MSIX_PENDING_OFFSET = 0x800,

	REGISTER_DOORBELLS_OFFSET = 0x08,
	REGISTER_DOORBELL_PAGE_BYTES = 0x10,
	REGISTER_SMC_OFFSET = 0x18,
};

static void put32(uint8_t *space, uint32_t offset, uint32_t value)
{
	memcpy(space + offset, &value, sizeof(value));
}

void function_init(struct adapter *adapter)
{
	uint8_t *config = adapter->config;

	put32(config, PCI_VENDOR_ID, VENDOR_MICROSOFT | DEVICE_MANA_VF << 16);
	put32(config, PCI_COMMAND, PCI_STATUS_CAP_LIST << 16);
	put32(config, PCI_CLASS_REVISION, CLASS_ETHERNET << 16 | 1);
	put32(config, PCI_BASE_ADDRESS_0, PCI_BASE_ADDRESS_MEM_TYPE_64);
	put32(config, PCI_SUBSYSTEM_VENDOR_ID, VENDOR_MICROSOFT);
	put32(config, PCI_CAPABILITY_LIST, MSIX_CAPABILITY);
	put32(config, MSIX_CAPABILITY, PCI_CAP_ID_MSIX | (GUEST_VECTORS - 1) << 16);
	put32(config, MSIX_CAPABILITY + PCI_MSIX_TABLE, MSIX_BAR);
	put32(config, MSIX_CAPABILITY + PCI_MSIX_PBA, MSIX_PENDING_OFFSET | MSIX_BAR);

	put32(adapter->registers, REGISTER_DOORBELLS_OFFSET, DOORBELLS_OFFSET);
	put32(adapter->registers, REGISTER_DOORBELL_PAGE_BYTES, PAGE_BYTES);
	put32(adapter->registers, REGISTER_SMC_OFFSET, SMC_OFFSET);
}

uint64_t function_region_bytes(uint32_t region)
{
	switch (region) {
	case VFIO_PCI_BAR0_REGION_INDEX:
		return BAR0_BYTES;
	case MSIX_BAR:
		return MSIX_BAR_BYTES;
	case VFIO_PCI_CONFIG_REGION_INDEX:
		return PCI_CFG_SPACE_SIZE;
	default:
		return 0;
	}
}

void function_read(const struct adapter *adapter, uint32_t region, uint32_t offset, void *data,
		   uint32_t count)
{
	memset(data, 0, count);
	if (region == VFIO_PCI_CONFIG_REGION_INDEX)
		memcpy(data, adapter->config + offset, count);
	else if (region == VFIO_PCI_BAR0_REGION_INDEX &&
		 offset + count <= sizeof(adapter->registers))
		memcpy(data, adapter->registers + offset, count);
}

static void write_config(struct adapter *adapter, uint32_t offset, const uint8_t *data,
			 uint32_t count)
{
	/* A BAR tells its size by the low bits that it does not keep. */
	static const uint32_t writable[PCI_CFG_SPACE_SIZE / 4] = {
		[PCI_COMMAND / 4] =
			PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_INTX_DISABLE,
		[PCI_BASE_ADDRESS_0 / 4] = ~(BAR0_BYTES - 1U),
		[PCI_BASE_ADDRESS_1 / 4] = ~0U,
		[PCI_BASE_ADDRESS_4 / 4] = ~(MSIX_BAR_BYTES - 1U),
		[MSIX_CAPABILITY / 4] = (0U + PCI_MSIX_FLAGS_ENABLE + PCI_MSIX_FLAGS_MASKALL) << 16,
	};

	for (uint32_t i = offset; i < offset + count; i++, data++) {
		uint8_t mask = writable[i / 4] >> (i % 4 * 8);

		adapter->config[i] = (adapter->config[i] & ~mask) | (*data & mask);
	}
}

static void write_register(struct adapter *adapter, uint32_t offset, const void *data,
			   uint32_t count)
{
	if (offset < SMC_OFFSET || offset >= SMC_OFFSET + SMC_BYTES || offset % 4 || count != 4) {
		driver_error(adapter, NIC_ERR_COMMAND, "a write of %u bytes to register %#x", count,
			     offset);
		return;
	}
	memcpy(adapter->registers + offset, data, count);
	if (offset + count == SMC_OFFSET + SMC_BYTES)
		hwc_handshake(adapter, adapter->registers + SMC_OFFSET);
}

static void write_doorbell(struct adapter *adapter, uint32_t page, uint32_t offset,
			   const void *data, uint32_t count)
{
	uint64_t value = 0;

	if ((count != 4 && count != 8) || offset % count) {
		driver_error(adapter, NIC_ERR_DOORBELL_OFFSET, "a doorbell of %u bytes at %#x",
			     count, offset);
		return;
	}
	/* On removal, Linux destroys a process's queues before it unmaps its page. */
	if (adapter->faults.removed && page && !doorbell_is_kernels(adapter, page))
		return;
	memcpy(&value, data, count);
	if (count == 4)
		nic_doorbell32(&adapter->nic, page, offset, value);
	else if (offset == DOORBELL_EQ)
		eq_doorbell(adapter, page, value);
	else if (page == 0)
		hwc_doorbell(adapter, offset, value);
	else
		nic_doorbell(&adapter->nic, page, offset, value);
}

void function_write(struct adapter *adapter, uint32_t region, uint32_t offset, const void *data,
		    uint32_t count)
{
	if (region == VFIO_PCI_CONFIG_REGION_INDEX)
		write_config(adapter, offset, data, count);
	else if (region == VFIO_PCI_BAR0_REGION_INDEX && offset < DOORBELLS_OFFSET)
		write_register(adapter, offset, data, count);
	else if (region == VFIO_PCI_BAR0_REGION_INDEX)
		write_doorbell(adapter, (offset - DOORBELLS_OFFSET) / PAGE_BYTES,
			       offset % PAGE_BYTES, data, count);
}
