/* The part that traces only when a reader asks: for `attach`, `--trace` and `run --trace-share`. It loads
 * CUPTI at the first turn. These are known to crash a running job, and it does none of them:
 *
 * - cuptiFinalize, which would give back all that CUPTI costs. The next replay of a graph then faults.
 * - Records of whole graphs, which fault at a graph that is older than CUPTI.
 * - Turning records on or off while another thread launches. See gate.h.
 * - Turning callbacks off while another thread waits for the GPU.
 * - Unsubscribing just after a callback.
 * - Switching while graphs are being made. See new_graphs.h.
 * - A first subscription while another thread runs. See priming.h. */
#pragma once

#include "guest/guest.h"

extern const struct guest_part turns_part;
