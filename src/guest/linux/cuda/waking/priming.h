/* A process's first subscription to CUPTI announces its table of callbacks before it has made it. A thread
 * that instantiates or updates a graph in that moment, or loads a module, follows a null pointer; and JAX
 * updates its graphs in every step. Later subscriptions do not crash. So the guest makes and drops the first
 * while no other thread runs. */
#pragma once

#include "guest/linux/cuda/cupti_abi.h"

#include <stdbool.h>

/* As the driver starts, when no other call can be under way. */
void prime_at_start(const struct cupti *library);

/* Asked before CUPTI is loaded into a running program. Where threads cannot be held, only a program that has
 * never made a graph is primed. */
bool priming_is_possible(void);
/* With CUPTI started, and forks kept waiting. False if it proved not to be possible. */
bool prime_midway(const struct cupti *library);
