// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Whether this process has its devices: their removal, and their return. */
#ifndef SIM_HOST_KERNEL_PRESENCE_H
#define SIM_HOST_KERNEL_PRESENCE_H

#include <stdbool.h>
#include <stdint.h>

/* These need no lock. The first brings the devices back, if a fault's time for that has come. */
bool devices_are_present(void);
unsigned int devices_removals(void);

/* The kernel's index of a device. One that returns has a new one, by which libraries know it. */
uint32_t device_index(unsigned int device);

/* These need the model's lock, and do nothing if it is so already. The first then returns false. */
bool devices_note_removal(void);
void devices_restore(void);

void devices_after_fork(void);

#endif
