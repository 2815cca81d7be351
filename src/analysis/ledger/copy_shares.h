/* Copies of several processes run side by side, and share that time evenly. Were it the first one's, jobs
 * that fall into step would get very different shares for the same work. */
#pragma once

#include "analysis/ledger/scheduler.h"

enum { MAX_COPIERS = 16 };

/* A zeroed one is ready for its first field. */
struct copy_shares {
    segment_array *segments;
    struct segment running[MAX_COPIERS]; /* a process's copies that have begun, as one */
    size_t count;
    int64_t shared_ns; /* the time before this is in the segments */
};

/* Takes the copies in order of start. These return false when memory runs out. */
bool copy_shares_add(struct copy_shares *shares, struct segment copy);
bool copy_shares_finish(struct copy_shares *shares);
