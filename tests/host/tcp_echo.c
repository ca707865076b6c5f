// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Usage: tcp_echo server|client PORT. A plain TCP program, for librspreload to carry over RDMA. */
#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	ROUNDS = 100,
	MESSAGE_BYTES = 4096,
};

static int must(int result, const char *what)
{
	if (result < 0)
		err(EXIT_FAILURE, "%s", what);
	return result;
}

static void receive(int fd, char *message)
{
	for (int got = 0, more; got < MESSAGE_BYTES; got += more) {
		must(poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1), "poll");
		more = must(recv(fd, message + got, MESSAGE_BYTES - got, 0), "recv");
		if (!more)
			errx(EXIT_FAILURE, "the peer has gone");
	}
}

static void serve(int listener, const struct sockaddr_in *address)
{
	char message[MESSAGE_BYTES];
	int fd;

	must(bind(listener, (const struct sockaddr *)address, sizeof(*address)), "bind");
	must(listen(listener, 1), "listen");
	fd = must(accept(listener, NULL, NULL), "accept");
	for (int round = 0; round < ROUNDS; round++) {
		receive(fd, message);
		must(send(fd, message, sizeof(message), 0), "send");
	}
	/* Wait for the client to have it all. */
	recv(fd, message, 1, 0);
	close(fd);
}

static void ask(int fd, const struct sockaddr_in *address)
{
	char sent[MESSAGE_BYTES], echo[MESSAGE_BYTES];

	must(connect(fd, (const struct sockaddr *)address, sizeof(*address)), "connect");
	for (int round = 0; round < ROUNDS; round++) {
		memset(sent, round, sizeof(sent));
		must(send(fd, sent, sizeof(sent), 0), "send");
		receive(fd, echo);
		if (memcmp(sent, echo, sizeof(sent)))
			errx(EXIT_FAILURE, "the echo of round %d differs", round);
	}
	printf("%d echoes were right\n", ROUNDS);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = must(socket(AF_INET, SOCK_STREAM, 0), "socket");

	if (argc != 3)
		errx(EXIT_FAILURE, "usage: tcp_echo server|client PORT");
	address.sin_port = htons(strtoul(argv[2], NULL, 10));
	if (!strcmp(argv[1], "server"))
		serve(fd, &address);
	else
		ask(fd, &address);
	return close(fd);
}
