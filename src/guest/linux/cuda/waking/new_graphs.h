/* Whether the program is making graphs, found without CUPTI. Starting that while a graph is being
 * instantiated has crashed a job, so its callbacks would tell too late. This is for one thread. */
#pragma once

#include <stdbool.h>

/* True for a second after a call that finds a graph made since the call before. */
bool new_graphs_are_likely(void);
