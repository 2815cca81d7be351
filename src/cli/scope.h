/* The options that narrow a report to a part of a recording: --from, --to, --gpu, --pid and --kernel. */
#pragma once

#include "analysis/filter.h"
#include "cli/options.h"

extern const struct option_spec scope_options[];

bool scope_given(void);
bool scope_names_kernel(void);
/* Fills a zeroed filter from the options. Free it after a failure too. */
int scope_resolve(const struct catalog *catalog, struct filter *filter, struct error *error);
