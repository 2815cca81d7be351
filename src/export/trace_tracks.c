#include "export/trace_tracks.h"

/* Far above what a GPU runs at once. Past it, the last lane takes all. */
enum { MAX_LANES = 1024 };

struct lane {
    int32_t id;
    ARRAY(int64_t) ends_ns; /* of the open spans, the innermost last */
};

struct track {
    ARRAY(struct lane) lanes;
};

static bool has_room(struct lane *lane, struct span span, bool nests)
{
    while (lane->ends_ns.count && *array_last(&lane->ends_ns) <= span.start_ns)
        lane->ends_ns.count--;
    return !lane->ends_ns.count || (nests && span.end_ns <= *array_last(&lane->ends_ns));
}

bool tracks_place(struct tracks *tracks, struct key key, struct span span, bool nests,
                  struct placement *placement)
{
    int32_t id = keys_intern(&tracks->keys, key);
    if (id < 0 || !array_extend(&tracks->tracks, (size_t)id + 1))
        return false;
    struct track *track = &tracks->tracks.items[id];
    size_t number = 0;
    while (number < track->lanes.count && !has_room(&track->lanes.items[number], span, nests))
        number++;
    bool is_new = number == track->lanes.count && number < MAX_LANES;
    if (is_new && !array_push(&track->lanes, (struct lane){++tracks->lane_count}))
        return false;
    struct lane *lane = &track->lanes.items[MIN(number, MAX_LANES - 1)];
    *placement = (struct placement){lane->id, (int32_t)number + 1, is_new};
    return number == MAX_LANES || array_push(&lane->ends_ns, span.end_ns);
}

void tracks_free(struct tracks *tracks)
{
    array_each (track, &tracks->tracks) {
        array_each (lane, &track->lanes)
            array_free(&lane->ends_ns);
        array_free(&track->lanes);
    }
    array_free(&tracks->tracks);
    keys_free(&tracks->keys);
}
