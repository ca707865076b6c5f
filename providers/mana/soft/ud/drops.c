// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Counts and explains the datagrams that we drop, of which UD itself says nothing. */
#include "soft/ud/ud.h"

#include <arpa/inet.h>

const char *mana_ud_name(const struct in6_addr *gid, char name[INET6_ADDRSTRLEN])
{
	if (IN6_IS_ADDR_V4MAPPED(gid))
		return inet_ntop(AF_INET, &gid->s6_addr32[3], name, INET6_ADDRSTRLEN);
	return inet_ntop(AF_INET6, gid, name, INET6_ADDRSTRLEN);
}

/* The first drop of each cause is shown by default, unless a healthy program has such drops too. */
void mana_ud_drop(struct mana_ud_qp *ud, enum mana_ud_drop cause, const struct mana_ud_path *path,
		  const char *why)
{
	static atomic_bool told[MANA_UD_DROP_CAUSES] = {
		[MANA_UD_DROP_FOREIGN] = true, [MANA_UD_DROP_NO_RECEIVE] = true
	};
	char source[INET6_ADDRSTRLEN], dest[INET6_ADDRSTRLEN];

	ud->counters.dropped[cause]++;
	verbs_log_line(mana_ud_ibv(ud)->context, VERBS_LOG_WARN,
		       !atomic_exchange(&told[cause], true), 0,
		       "UD QP %u dropped a datagram from %s to %s: %s", mana_ud_ibv(ud)->qp_num,
		       mana_ud_name(&path->source, source), mana_ud_name(&path->dest, dest), why);
}

void mana_ud_count_overflow(struct mana_ud_qp *ud)
{
	uint32_t drops = mana_ud_socket_take_drops(&ud->socket);

	if (!drops)
		return;
	ud->counters.dropped[MANA_UD_DROP_OVERFLOW] += drops;
	verbs_notice(mana_ud_ibv(ud)->context,
		     "UD datagrams were lost, because they overflowed their socket. It gets a "
		     "buffer of %d bytes only if net.core.rmem_max is as large",
		     MANA_UD_BUFFER_BYTES);
}
