// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The client's side of vfio-user, and the driver's side of the hardware channel. */
#include "tests/pci/rig.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#define BAR0 VFIO_PCI_BAR0_REGION_INDEX

struct rig rig;

static void *page_at(unsigned int page, uint32_t offset)
{
	return rig.ram + page * PAGE_BYTES + offset % PAGE_BYTES;
}

int exchange(enum vfio_user_command command, void *body, size_t length, int fd)
{
	struct vfio_user_header header = { 77, command, sizeof(header) + length, 0, 0 };
	struct iovec parts[] = { { &header, sizeof(header) }, { body, length } };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(fd))];
	} control = { .bytes = { 0 } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };
	ssize_t got;

	if (fd >= 0) {
		control.header = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	assert_int_equal(sendmsg(rig.client, &message, 0), header.size);
	assert_int_equal(vfio_user_serve(rig.adapter, rig.server), 0);
	adapter_run(rig.adapter);
	got = readv(rig.client, parts, 2);
	assert_int_equal(got, header.size);
	assert_int_equal(header.id, 77);
	assert_int_equal(header.flags, VFIO_USER_REPLY | (header.error ? VFIO_USER_ERROR : 0));
	return header.error;
}

int map_memory(uint64_t address, uint64_t length, int fd, uint64_t offset)
{
	struct vfio_user_dma_map map = {
		sizeof(map), VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE, offset, address,
		length,
	};

	return exchange(VFIO_USER_DMA_MAP, &map, sizeof(map), fd);
}

int set_vector(uint32_t vector, int fd)
{
	uint32_t body[] = { 20, VFIO_IRQ_SET_DATA_EVENTFD | VFIO_IRQ_SET_ACTION_TRIGGER,
			    VFIO_PCI_MSIX_IRQ_INDEX, vector, 1 };

	return exchange(VFIO_USER_SET_IRQS, body, sizeof(body), fd);
}

static uint64_t access_region(enum vfio_user_command command, uint32_t region, uint64_t offset,
			      uint32_t count, uint64_t value)
{
	struct vfio_user_access access = { .offset = offset, .region = region, .count = count };

	memcpy(access.data, &value, count);
	assert_int_equal(exchange(command, &access, offsetof(typeof(access), data) + count, -1), 0);
	memcpy(&value, access.data, count);
	return value;
}

uint64_t read_region(uint32_t region, uint64_t offset, uint32_t count)
{
	return access_region(VFIO_USER_REGION_READ, region, offset, count, 0);
}

void write_region(uint32_t region, uint64_t offset, uint32_t count, uint64_t value)
{
	access_region(VFIO_USER_REGION_WRITE, region, offset, count, value);
}

void ring_doorbell(uint32_t page, uint32_t offset, uint64_t value)
{
	write_region(BAR0, read_region(BAR0, 0x08, 8) + page * PAGE_BYTES + offset, 8, value);
}

static uint32_t handshake(const uint32_t words[8])
{
	uint64_t channel = read_region(BAR0, 0x18, 8);
	uint32_t answer;

	for (unsigned int i = 0; i < 8; i++)
		write_region(BAR0, channel + 4 * i, 4, words[i]);
	answer = read_region(BAR0, channel + 28, 4);
	assert_int_equal(answer & ~0xff00, words[7] | 0x80);
	return answer >> 8;
}

uint32_t establish_channel(uint64_t eq_address, uint16_t vector)
{
	uint64_t addresses[] = { eq_address, PAGE(CQ_PAGE), PAGE(RQ_PAGE), PAGE(SQ_PAGE) };
	uint32_t words[8] = { [6] = vector << 16, [7] = 1 };

	for (unsigned int i = 0; i < 4; i++) {
		uint64_t number = addresses[i] >> 12;

		memcpy((char *)words + 6 * i, &number, 6);
		words[6] |= number >> 48 << 4 * i;
	}
	memset(rig.ram, 0, FREE_PAGE * PAGE_BYTES);
	rig.requests = rig.replies = rig.events = 0;
	return handshake(words);
}

uint32_t destroy_channel(void)
{
	return handshake((uint32_t[8]){ [7] = 2 });
}

bool interrupted(void)
{
	eventfd_t count;

	return !eventfd_read(rig.interrupt_fd, &count);
}

uint32_t next_event(uint32_t *data)
{
	const uint32_t *eqe = page_at(EQ_PAGE, rig.events * 16);

	if (eqe[3] >> 29 != (rig.events / 256 + 1) % 8)
		return 0;
	rig.events++;
	*data = eqe[0];
	return eqe[3] & 0xff;
}

static void write_sge(void *sge, uint64_t address, uint32_t length)
{
	memcpy(sge, (uint64_t[]){ address, (uint64_t)length << 32 | HWC_BUS_KEY }, 16);
}

void post_reply_buffer(uint64_t address, uint32_t length)
{
	write_sge(page_at(RQ_PAGE, rig.requests * 32 + 16), address, length);
	ring_doorbell(0, DOORBELL_RQ, (rig.requests + 1) * 32ULL << 32);
}

void post_request(uint64_t address, uint32_t length)
{
	write_sge(page_at(SQ_PAGE, rig.requests * 64 + 32), address, length);
	ring_doorbell(0, DOORBELL_SQ, ++rig.requests * 64ULL << 32);
}

void fill_header(uint32_t code)
{
	rig.in->header.code = rig.in->wanted.code = code;
	rig.in->activity = rig.requests;
	if (!rig.in->wanted.size)
		rig.in->wanted.size = 512;
}

bool take_reply(void)
{
	const uint32_t *cqe = page_at(CQ_PAGE, rig.replies * 64);

	if (cqe[15] >> 29 != (rig.replies / 64 + 1) % 8)
		return false;
	assert_int_equal(cqe[6], rig.out->header.size);
	assert_int_equal(rig.out->activity, rig.in->activity);
	rig.replies++;
	memset(rig.in, 0, sizeof(*rig.in));
	return true;
}

uint32_t command_of_length(uint32_t code, uint32_t length)
{
	fill_header(code);
	post_reply_buffer(PAGE(REPLY_PAGE), PAGE_BYTES);
	post_request(PAGE(REQUEST_PAGE), length);
	assert_true(take_reply());
	return rig.out->status;
}

uint32_t command(uint32_t code)
{
	return command_of_length(code, sizeof(*rig.in));
}

uint32_t command_on(uint32_t code, uint64_t handle)
{
	rig.in->handle = handle;
	return command(code);
}

uint64_t create(uint32_t code)
{
	assert_int_equal(command(code), STATUS_OK);
	return rig.out->created.handle;
}

uint64_t create_region(uint32_t first_page, uint32_t pages)
{
	rig.in->create_region.length = pages * PAGE_BYTES;
	rig.in->create_region.total_pages = rig.in->create_region.count = pages;
	for (uint32_t i = 0; i < pages; i++)
		rig.in->create_region.pages[i] = PAGE(first_page + i);
	return create(CMD_CREATE_REGION);
}

static uint64_t driver_errors(void)
{
	return nic_stats(&rig.adapter->nic)->count[NIC_STAT_DRIVER_ERRORS];
}

void expect_driver_error(void)
{
	assert_true(driver_errors() > rig.errors_expected);
	rig.errors_expected = driver_errors();
}

void expect_mistake(uint32_t code)
{
	uint64_t objects = objects_live(&rig.adapter->objects);

	assert_int_equal(driver_errors(), rig.errors_expected);
	assert_int_equal(command(code), STATUS_REFUSED);
	expect_driver_error();
	assert_int_equal(objects_live(&rig.adapter->objects), objects);
}

int setup_function(void **state)
{
	int sockets[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
	rig = (struct rig){
		.adapter = adapter_create(0, 1),
		.client = sockets[0],
		.server = sockets[1],
		.ram_fd = memfd_create("ram", 0),
		.interrupt_fd = eventfd(0, EFD_NONBLOCK),
	};
	assert_non_null(rig.adapter);
	assert_int_equal(ftruncate(rig.ram_fd, RAM_FILE_OFFSET + RAM_BYTES), 0);
	rig.ram = mmap(NULL, RAM_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, rig.ram_fd,
		       RAM_FILE_OFFSET);
	assert_ptr_not_equal(rig.ram, MAP_FAILED);
	rig.in = page_at(REQUEST_PAGE, 0);
	rig.out = page_at(REPLY_PAGE, 0);
	assert_int_equal(map_memory(RAM, RAM_BYTES, rig.ram_fd, RAM_FILE_OFFSET), 0);
	return set_vector(0, rig.interrupt_fd);
}

int setup_channel(void **state)
{
	return setup_function(state) || establish_channel(PAGE(EQ_PAGE), 0);
}

int teardown(void **state)
{
	assert_int_equal(driver_errors(), rig.errors_expected);
	adapter_destroy(rig.adapter);
	munmap(rig.ram, RAM_BYTES);
	close(rig.client);
	close(rig.server);
	close(rig.ram_fd);
	close(rig.interrupt_fd);
	return 0;
}
