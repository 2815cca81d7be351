/* Runtime power management, read from sysfs. Unlike a query to the driver, this does not wake a card. */
#pragma once

#include <stdbool.h>

/* Whether the card has ever been suspended, as a laptop's is whenever it idles. */
bool runtime_power_sleeps(const char *bus_id);
bool runtime_power_suspended(const char *bus_id);
/* Whether the machine has NVIDIA cards and all are suspended, so that even starting the driver wakes one. */
bool runtime_power_all_suspended(void);
