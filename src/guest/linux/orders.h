/* The orders of a reader that traces in turns. Between turns the guest waits in the kernel, and uses no CPU.
 * All this is for one part's thread. */
#pragma once

#include "ring/protocol.h"

#include <stdbool.h>

struct turn_order {
    uint32_t reader, turn;
    int64_t length_ns; /* 0 for as long as it is wanted */
    bool is_readers_first;
};

/* Replaces the last order, which is zeroed at first, with the next. False when the process exits. */
bool orders_await(struct turn_order *order);
/* Waits until a moment of the monotonic clock. Returns false as soon as the turn is no longer wanted: it has
 * been withdrawn, its reader has died or hangs, or the process exits. */
bool orders_stand_until(const struct turn_order *order, int64_t until_ns);
/* Whether another turn has been ordered since. */
bool orders_have_next(const struct turn_order *order);
/* Waits for so long, not counting time for which the process is stopped. False as soon as another turn is
 * ordered, or the process exits. */
bool orders_stay_away(const struct turn_order *order, int64_t duration_ns);
/* Tells the reader how far the turn has got. */
void orders_report(const struct turn_order *order, enum ring_turn_stage stage);
