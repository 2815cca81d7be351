/* The variables that a dormant guest needs, which every other needs too. */
#pragma once

#include "trace/injection.h"

#include <stddef.h>

struct guest_variables {
    struct variable {
        const char *name, *value;
    } items[6];
    size_t count;
    char guest[PATH_MAX], cuptis[8192];
};

/* `command` guides the search for libcupti, and may be NULL. */
int cuda_variables_list(const struct trace_options *options, const char *command,
                        struct guest_variables *variables, struct error *error);
