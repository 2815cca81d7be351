/* The --json and --csv options. */
#pragma once

#include "cli/options.h"
#include "view/table.h"

extern const struct option_spec format_options[];

int format_check(struct error *error);
enum table_format format_chosen(void);
