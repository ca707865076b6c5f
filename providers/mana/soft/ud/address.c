// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Ties GIDs to the host's interfaces. Only UD uses an AH, so the kernel never hears of one. */
#include "soft/ud/ud.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>

#include "qp/control/control.h"

/* How long an address that was found in the GID table is taken to be still there. */
#define TRUST_NS (NS_PER_SECOND / 10)

static bool has_address(const struct ifaddrs *interface, const struct in6_addr *gid)
{
	const struct sockaddr_in6 *v6 = (void *)interface->ifa_addr;
	const struct sockaddr_in *v4 = (void *)interface->ifa_addr;
	struct in6_addr mapped;

	if (!v4 || v4->sin_family != AF_INET)
		return v6 && v6->sin6_family == AF_INET6 && IN6_ARE_ADDR_EQUAL(&v6->sin6_addr, gid);
	mapped = mana_ud_map_ipv4(v4->sin_addr);
	return IN6_ARE_ADDR_EQUAL(&mapped, gid);
}

/*
 * Makes a path leave by the interface that has its source, as RoCE does. The index that it comes
 * with only decides between several: a GID's may belong to another network namespace.
 */
void mana_ud_choose_interface(struct mana_ud_path *path)
{
	uint32_t given = path->ifindex, chosen = 0;
	struct ifaddrs *all;
	bool local = false;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (!getifaddrs(&all)) {
		for (struct ifaddrs *interface = all; interface; interface = interface->ifa_next) {
			local |= has_address(interface, &path->dest);
			if ((!chosen || chosen != given) && has_address(interface, &path->source))
				chosen = if_nametoindex(interface->ifa_name);
		}
		freeifaddrs(all);
		/* Linux drops IPv4 packets that one of its interfaces sends to another. */
		path->ifindex = local && IN6_IS_ADDR_V4MAPPED(&path->dest) ? 0 : chosen;
	}
	pthread_setcancelstate(cancel_state, NULL);
}

struct ibv_ah *mana_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	const char *problem = mana_address_problem(to_context(pd->context), attr);
	struct ibv_gid_entry source;
	struct mana_ah *ah;

	if (problem)
		return verbs_refuse_null(pd->context, EINVAL, "create AH: %s", problem);
	if (ibv_query_gid_ex(pd->context, attr->port_num, attr->grh.sgid_index, &source, 0))
		return verbs_refuse_null(pd->context, EINVAL, "create AH: there is no GID %u",
					 attr->grh.sgid_index);
	ah = calloc(1, sizeof(*ah));
	if (!ah)
		return verbs_refuse_null(pd->context, ENOMEM, "create AH");
	memcpy(&ah->path.source, &source.gid, sizeof(source.gid));
	memcpy(&ah->path.dest, &attr->grh.dgid, sizeof(attr->grh.dgid));
	ah->path.ifindex = source.ndev_ifindex;
	mana_ud_choose_interface(&ah->path);
	ah->port = attr->port_num;
	ah->hop_limit = attr->grh.hop_limit;
	ah->traffic_class = attr->grh.traffic_class;
	mana_pd_hold(to_pd(pd));
	return &ah->ibv;
}

int mana_destroy_ah(struct ibv_ah *ah)
{
	mana_pd_release(to_pd(ah->pd));
	free(to_ah(ah));
	return 0;
}

/* A socket also receives broadcasts, and datagrams for other ports and other adapters. */
bool mana_ud_port_has_gid(struct mana_ud_qp *ud, const struct in6_addr *address)
{
	struct mana_ud_rq *rq = &ud->rq;
	struct ibv_context *context = mana_ud_ibv(ud)->context;
	struct ibv_gid_entry entry;

	if (IN6_ARE_ADDR_EQUAL(address, &rq->gid) && rq->last_arrival_ns < rq->gid_trusted_until_ns)
		return true;
	for (int index = 0; index < ud->port.gid_tbl_len; index++) {
		if (!ibv_query_gid_ex(context, ud->port_number, index, &entry, 0) &&
		    !memcmp(&entry.gid, address, sizeof(*address))) {
			rq->gid = *address;
			rq->gid_trusted_until_ns = rq->last_arrival_ns + TRUST_NS;
			return true;
		}
	}
	return false;
}
