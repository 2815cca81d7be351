#include "analysis/ledger/owners.h"

#include "analysis/ledger/copy_shares.h"

static int compare_slots(const void *a, const void *b)
{
    return COMPARE(*(struct traced_process *const *)a, *(struct traced_process *const *)b);
}

static bool list_active(struct traced *traced, const struct stretch *stretch)
{
    traced->active.count = 0;
    for (size_t i = 0; i < stretch->count; i++) {
        struct traced_process *slot =
            &traced->traced_processes.items[traced->pending.items[i].traced_process];
        if (!slot->is_active && !array_push(&traced->active, slot))
            return false;
        slot->is_active = true;
    }
    array_sort(&traced->active, compare_slots);
    each_active (slot, traced) {
        slot->is_active = false;
        slot->busy.count = slot->running.count = slot->anchors_ns.count = 0;
        residency_forget(&slot->residency, traced->settled_ns);
    }
    return true;
}

static bool collect_busy(struct traced *traced, const struct stretch *stretch)
{
    struct copy_shares shares = {&traced->copies};
    traced->copies.count = 0;
    for (const struct pending *work = traced->pending.items; work < traced->pending.items + stretch->count;
         work++) {
        struct span span = span_clip((struct span){work->event.start_ns, work->event.end_ns}, stretch->span);
        if (pending_takes_turns(work)
                ? !spans_extend(&traced->traced_processes.items[work->traced_process].busy, span)
                : !copy_shares_add(&shares, (struct segment){span, work->traced_process}))
            return false;
    }
    return copy_shares_finish(&shares);
}

static int compare_anchors(const void *left, const void *right)
{
    const struct anchor *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
           : a->change != b->change ? COMPARE(a->change, b->change)
                                    : COMPARE(a->traced_process, b->traced_process);
}

static bool collect_anchors(struct traced *traced, const struct stretch *stretch)
{
    traced->anchors.count = 0;
    for (size_t i = 0; i < stretch->count; i++) {
        const struct pending *work = &traced->pending.items[i];
        if (!pending_takes_turns(work))
            continue;
        if ((i >= traced->carried &&
             !array_push(&traced->anchors, (struct anchor){work->event.start_ns, work->traced_process, 1})) ||
            (work->event.end_ns <= stretch->span.end_ns &&
             !array_push(&traced->anchors, (struct anchor){work->event.end_ns, work->traced_process, -1})))
            return false;
    }
    array_sort(&traced->anchors, compare_anchors);
    array_each (anchor, &traced->anchors)
        if (!array_push(&traced->traced_processes.items[anchor->traced_process].anchors_ns, anchor->time_ns))
            return false;
    return stretch->next_traced_process == NONE ||
           array_push(&traced->anchors,
                      (struct anchor){stretch->span.end_ns, stretch->next_traced_process, 0});
}

static bool rewind_scheduler(struct traced *traced, const struct stretch *stretch)
{
    scheduler_reset(&traced->scheduler, stretch->span.start_ns);
    for (size_t i = 0; i < traced->carried; i++)
        if (pending_takes_turns(&traced->pending.items[i]) &&
            !scheduler_carry(&traced->scheduler, traced->pending.items[i].traced_process))
            return false;
    return true;
}

/* Lists every traced process's busy or running spans in order of start. They may overlap. */
static bool list_spans(const struct traced *traced, bool running, segment_array *list)
{
    list->count = 0;
    each_active (slot, traced)
        array_each (span, running ? &slot->running : &slot->busy)
            if (!array_push(list, (struct segment){*span, (int32_t)(slot - traced->traced_processes.items)}))
                return false;
    return sort_rows(list->items, list->count, sizeof *list->items);
}

/* Gives the parts of `lower`, which is in order of start, that `segments` leaves free to their owners. */
static bool underlay(struct traced *traced, const segment_array *lower)
{
    const segment_array *upper = &traced->segments;
    segment_array *merged = &traced->spare;
    size_t at = 0;
    merged->count = 0;
    array_each (under, lower) {
        for (; at < upper->count && upper->items[at].span.start_ns < under->span.end_ns; at++)
            if (!segments_add(merged, (struct span){under->span.start_ns, upper->items[at].span.start_ns},
                              under->owner) ||
                !segments_add(merged, upper->items[at].span, upper->items[at].owner))
                return false;
        if (!segments_add(merged, under->span, under->owner))
            return false;
    }
    bool done = at == upper->count || array_append(merged, upper->items + at, upper->count - at);
    segment_array replaced = traced->segments;
    traced->segments = *merged;
    *merged = replaced;
    return done;
}

/* A wait begins and ends with a switch. What lies between them went to something untraced. */
static bool explain_waits(struct traced *traced, const segment_array *segments, segment_array *explained)
{
    int64_t switch_ns = traced->scheduler.switch_ns;
    explained->count = 0;
    array_each (segment, segments) {
        struct span span = segment->span,
                    middle =
                        span_clip((struct span){span.start_ns + switch_ns, span.end_ns - switch_ns}, span);
        if (segment->owner != OWNER_DISPLACED) {
            const struct segment *last = explained->count ? &explained->items[explained->count - 1] : NULL;
            bool handed_over = last && last->owner >= 0 && last->owner != segment->owner;
            if ((handed_over &&
                 !segments_add(explained, (struct span){span.start_ns - switch_ns, span.start_ns},
                               OWNER_SWITCH)) ||
                !segments_add(explained, span, segment->owner))
                return false;
        } else if (!segments_add(explained, (struct span){span.start_ns, middle.start_ns}, OWNER_SWITCH) ||
                   !segments_add(explained, middle, OWNER_DISPLACED) ||
                   !segments_add(explained, span, OWNER_SWITCH)) {
            return false;
        }
    }
    return true;
}

static bool follow_records(struct traced *traced)
{
    segment_array list = {0};
    bool done = true;
    each_active (slot, traced)
        done = done && residency_intersect(&slot->residency, &slot->busy, &slot->running);
    done = done && list_spans(traced, true, &list);
    array_each (segment, &list)
        done = done && segments_add(&traced->segments, segment->span, segment->owner);
    done = done && list_spans(traced, false, &list);
    array_each (segment, &list)
        segment->owner = OWNER_DISPLACED;
    done = done && underlay(traced, &list) && explain_waits(traced, &traced->segments, &list) &&
           array_copy(&traced->segments, &list);
    array_free(&list);
    return done;
}

/* Lays the busy spans end to end, and says whether two processes ever had kernels in flight at once. */
static bool lay_out_busy(struct traced *traced, bool *overlapping)
{
    const struct traced_process *lone = NULL;
    size_t working = 0;
    each_active (slot, traced) {
        lone = slot->busy.count ? slot : lone;
        working += slot->busy.count > 0;
    }
    if (working == 1) {
        if (!array_reserve(&traced->segments, lone->busy.count))
            return false;
        struct segment *segment = traced->segments.items;
        array_each (span, &lone->busy)
            if (span->end_ns > span->start_ns)
                *segment++ = (struct segment){*span, (int32_t)(lone - traced->traced_processes.items)};
        traced->segments.count = (size_t)(segment - traced->segments.items);
        return true;
    }
    if (!list_spans(traced, false, &traced->spare))
        return false;
    array_each (segment, &traced->spare) {
        *overlapping |=
            traced->segments.count &&
            segment->span.start_ns < traced->segments.items[traced->segments.count - 1].span.end_ns;
        if (!segments_add(&traced->segments, segment->span, segment->owner))
            return false;
    }
    return true;
}

/* A context that is resident throughout, as a lone process's is, has nothing to align. */
static bool has_switched(const struct traced_process *slot, struct span span)
{
    const span_array *spans = &slot->residency.spans;
    return slot->residency.recorded && !(spans->count == 1 && spans->items[0].start_ns <= span.start_ns &&
                                         spans->items[0].end_ns >= span.end_ns);
}

static bool share_out(struct traced *traced, struct stretch *stretch)
{
    bool overlapping = false, all_recorded = !traced->presence->concurrent, any_switched = false;
    if (!lay_out_busy(traced, &overlapping))
        return false;
    each_active (slot, traced) {
        all_recorded &= !slot->busy.count || slot->residency.recorded;
        any_switched |= slot->busy.count && has_switched(slot, stretch->span);
    }
    stretch->method = all_recorded && !any_switched ? TURNS_RECORDED : TURNS_ALONE;
    if (!overlapping && !(all_recorded && any_switched))
        return true;
    if (!collect_anchors(traced, stretch) || !rewind_scheduler(traced, stretch) ||
        !scheduler_measure(&traced->scheduler, traced->anchors.items, traced->anchors.count))
        return false;
    each_active (slot, traced)
        all_recorded = all_recorded && any_switched &&
                       (!slot->busy.count ||
                        residency_align(&slot->residency, slot->anchors_ns.items, slot->anchors_ns.count));
    stretch->method = all_recorded ? TURNS_RECORDED : overlapping ? TURNS_REPLAYED : TURNS_ALONE;
    if (stretch->method == TURNS_ALONE)
        return true;
    traced->segments.count = 0;
    if (all_recorded)
        return follow_records(traced);
    return rewind_scheduler(traced, stretch) &&
           scheduler_replay(&traced->scheduler, traced->anchors.items, traced->anchors.count,
                            traced->presence->concurrent, &traced->segments);
}

bool owners_find(struct traced *traced, struct stretch *stretch)
{
    traced->segments.count = 0;
    return list_active(traced, stretch) && collect_busy(traced, stretch) && share_out(traced, stretch) &&
           (!traced->copies.count || underlay(traced, &traced->copies));
}
