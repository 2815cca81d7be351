#include "analysis/ledger/copy_shares.h"

#include <string.h>

static struct segment *first_to_end(struct copy_shares *shares)
{
    struct segment *first = shares->running;
    for (struct segment *other = first + 1; other < shares->running + shares->count; other++)
        first = other->span.end_ns < first->span.end_ns ? other : first;
    return first;
}

static bool share_until(struct copy_shares *shares, int64_t until_ns)
{
    while (shares->count) {
        struct segment *first = first_to_end(shares);
        int64_t start_ns = shares->shared_ns, end_ns = MIN(first->span.end_ns, until_ns),
                each_ns = (end_ns - start_ns) / (int64_t)shares->count;
        for (size_t i = 0; i < shares->count; i++, start_ns += each_ns)
            if (!segments_add(shares->segments,
                              (struct span){start_ns, i + 1 < shares->count ? start_ns + each_ns : end_ns},
                              shares->running[i].owner))
                return false;
        shares->shared_ns = end_ns;
        if (first->span.end_ns > until_ns)
            break;
        memmove(first, first + 1, (size_t)(shares->running + --shares->count - first) * sizeof *first);
    }
    shares->shared_ns = until_ns;
    return true;
}

bool copy_shares_add(struct copy_shares *shares, struct segment copy)
{
    if (copy.span.end_ns <= copy.span.start_ns)
        return true;
    if (!share_until(shares, copy.span.start_ns))
        return false;
    struct segment *place = shares->running, *end = place + shares->count;
    while (place < end && place->owner != copy.owner)
        place++;
    if (place == end && shares->count < MAX_COPIERS) {
        shares->running[shares->count++] = copy;
        return true;
    }
    place = place < end ? place : first_to_end(shares);
    *place = copy.span.end_ns > place->span.end_ns ? copy : *place;
    return true;
}

bool copy_shares_finish(struct copy_shares *shares)
{
    return share_until(shares, INT64_MAX);
}
