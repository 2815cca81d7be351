/* --risk-crash, without which no command wakes a guest. */
#pragma once

#include "base/error.h"
#include "cli/common/options.h"

extern const struct option_spec risk_option[];

bool risk_accepted(void);
/* Fails without it. `option` is the one that asks for waking. */
int risk_check(const char *option, struct error *error);
