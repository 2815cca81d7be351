/* Finds the copies of libcupti that a command's own Python environment, conda or a toolkit has. */
#pragma once

#include <stddef.h>

/* Fills `found` with their paths, the likeliest first, separated by ':'. `command` may be NULL. */
void cupti_search(const char *command, char *found, size_t size);

/* What to tell someone who has none. */
extern const char cupti_advice[];
