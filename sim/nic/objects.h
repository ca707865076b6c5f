// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The members of the model's objects. Include nic.h instead. */
#ifndef SIM_NIC_OBJECTS_H
#define SIM_NIC_OBJECTS_H

struct nic_mr {
	struct nic_mr_attr attr;
};

struct nic_cq {
	struct nic_cq_attr attr;
};

struct nic_qp {
	struct nic_qp_attr attr;
};

struct nic_eth_wq {
	struct nic_eth_wq_attr attr;
};

struct nic {
	struct nic_config config;
};

#endif
