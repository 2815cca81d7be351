/* Whether the program is making graphs, found without CUPTI, whose callbacks would miss a
 * capture that is already under way. This is for one thread. */
#pragma once

#include <stdbool.h>

/* True for a second after a call that finds a graph made since the call before. */
bool new_graphs_are_likely(void);
/* Whether the program is known never to have made one. */
bool new_graphs_are_none(void);
