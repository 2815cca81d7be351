#include "analysis/sensor/readings.h"

#include "stats/moments.h"

#include <math.h>
#include <string.h>

/* Further from any work, the card may have dropped to its lower idle level. */
#define NEAR_WORK_NS (256 * MILLISECOND)
#define MARK_NS (32 * MILLISECOND)
enum { MAX_READINGS = 1 << 14, WARM_UP_READINGS = 12 };
enum { LATE_REACH = 5, CADENCE_REACH = 50, GRID_REACH = 64, GRID_STEP = 8 };
static const double shortest_cadence_s = 0.004;
/* The grid runs through this quantile of the stamps around it. */
static const double punctual_share = 0.15;
/* A stamp that is less late than this is punctual. */
static const double punctual_s = 330e-6;
/* A chip warms and cools in about this time. */
static const double warming_s = 0.15;

static size_t block_at(const struct work_log *log, int64_t time_ns)
{
    size_t at = array_search(block, &log->blocks, block->index < time_ns / WORK_BLOCK_NS);
    return at < log->blocks.count && log->blocks.items[at].index == time_ns / WORK_BLOCK_NS
               ? at
               : log->blocks.count;
}

bool readings_add(struct readings *readings, const struct work_log *log, int64_t stamp_ns, double power_w,
                  bool spoiled)
{
    stamp_ns += log->shift_ns;
    return block_at(log, stamp_ns) == log->blocks.count || readings->rows.count == MAX_READINGS ||
           array_push(&readings->rows,
                      (struct power_reading){stamp_ns, .power_w = power_w, .spoiled = spoiled});
}

/* The median time from one reading to the next, over so many of them at once. */
static double find_cadence(const double *times_s, size_t count, size_t reach, double *scratch)
{
    for (size_t i = 0; i + reach < count; i++)
        scratch[i] = (times_s[i + reach] - times_s[i]) / (double)reach;
    return fmax(median(scratch, count - reach), shortest_cadence_s);
}

/* A stamp is only ever late: the ones that follow show by how much. */
static void pull_back(double *times_s, size_t count, double cadence_s)
{
    for (size_t i = 0; i < count; i++) {
        double earliest_s = times_s[i];
        for (size_t later = 1; later < LATE_REACH - 1 && i + later < count; later++)
            earliest_s = fmin(earliest_s, times_s[i + later] - (double)later * cadence_s);
        if (times_s[i] - earliest_s < cadence_s)
            times_s[i] = earliest_s;
    }
}

/* The sensor is read on an even grid, which the punctual stamps trace. Readings that lie on none stay put. */
static void snap_to_grid(const double *times_s, size_t count, double cadence_s, double *snapped_s)
{
    double offsets_s[2 * GRID_REACH], origin_s = 0, blur_s = 0;
    for (size_t i = 0; i < count; i++) {
        if (i % GRID_STEP == 0 || times_s[i] - times_s[i - 1] > LATE_REACH * cadence_s) {
            size_t near = 0;
            for (size_t j = i - MIN(i, GRID_REACH); j < MIN(i + GRID_REACH, count); j++)
                if (fabs(times_s[j] - times_s[i]) < 2 * GRID_REACH * cadence_s)
                    offsets_s[near++] = remainder(times_s[j] - times_s[i], cadence_s);
            double early_s = quantile(offsets_s, near, punctual_share);
            origin_s = times_s[i] + early_s;
            blur_s = median(offsets_s, near) - early_s;
        }
        snapped_s[i] =
            times_s[i] - (blur_s < cadence_s / 20 ? remainder(times_s[i] - origin_s, cadence_s) : 0);
    }
}

/* Leaves in each time_s the time of the reading less its stamp. */
static bool even_out(struct readings *readings)
{
    struct power_reading *rows = readings->rows.items;
    size_t count = readings->rows.count;
    double *times_s = calloc(2 * count, sizeof *times_s);
    if (!times_s)
        return false;
    double *scratch = times_s + count;
    for (size_t i = 0; i < count; i++)
        times_s[i] = to_seconds(rows[i].stamp_ns - rows[0].stamp_ns);
    readings->cadence_s = find_cadence(times_s, count, LATE_REACH, scratch);
    pull_back(times_s, count, readings->cadence_s);
    double finer_s =
        count > 2 * (size_t)CADENCE_REACH ? find_cadence(times_s, count, CADENCE_REACH, scratch) : 0;
    /* Where readings are often missing, few long runs are whole. */
    if (fabs(finer_s - readings->cadence_s) < readings->cadence_s / (2 * CADENCE_REACH))
        readings->cadence_s = finer_s;
    snap_to_grid(times_s, count, readings->cadence_s, scratch);
    for (size_t i = 0; i < count; i++) {
        rows[i].time_s = scratch[i] - to_seconds(rows[i].stamp_ns - rows[0].stamp_ns);
        while (rows[i].lateness + 1 < LATENESS_CLASSES &&
               fabs(rows[i].time_s) > punctual_s * (1 << rows[i].lateness))
            rows[i].lateness++;
    }
    free(times_s);
    return true;
}

/* Marks the times that have work at most NEAR_WORK_NS before them. Returns the block's busy time. */
static double mark_work(const struct work_block *block, int64_t offset_ns, bool *near)
{
    double busy_ns = 0;
    array_each (work, &block->work) {
        int64_t start_ns = offset_ns + work->start_ns, first = MAX(start_ns, 0) / MARK_NS,
                end_ns = MIN(start_ns + work->length_ns + NEAR_WORK_NS, WORK_BLOCK_NS - 1);
        busy_ns += (double)work->length_ns * work->density;
        if (end_ns >= 0)
            memset(near + first, true, (size_t)(end_ns / MARK_NS - first + 1));
    }
    return busy_ns / FULL_DENSITY / 1e9;
}

static struct excerpt open_excerpt(const struct work_log *log, const struct work_block *block, bool *near)
{
    const struct work_block *first = log->blocks.items, *last = array_last(&log->blocks);
    struct excerpt excerpt = {{block > first && block[-1].index + 1 == block->index ? block - 1 : NULL, block,
                               block < last && block[1].index - 1 == block->index ? block + 1 : NULL}};
    if (excerpt.blocks[0])
        mark_work(excerpt.blocks[0], -WORK_BLOCK_NS, near);
    excerpt.busy_s = mark_work(block, 0, near);
    return excerpt;
}

static void find_warmth(struct readings *readings)
{
    struct power_reading *rows = readings->rows.items;
    float least_w = rows[0].warmth_w = (float)rows[0].power_w;
    for (size_t i = 1; i < readings->rows.count; i++) {
        double kept = exp(-to_seconds(rows[i].stamp_ns - rows[i - 1].stamp_ns) / warming_s);
        rows[i].warmth_w = (float)(kept * rows[i - 1].warmth_w + (1 - kept) * rows[i - 1].power_w);
        least_w = fminf(least_w, rows[i].warmth_w);
    }
    array_each (row, &readings->rows)
        row->warmth_w -= least_w;
}

bool readings_finish(struct readings *readings, const struct work_log *log)
{
    struct power_reading *next = readings->rows.items, *kept = next;
    if (readings->rows.count <= LATE_REACH) {
        readings->rows.count = 0;
        return true;
    }
    if (!even_out(readings))
        return false;
    find_warmth(readings);
    const struct power_reading *end = next + readings->rows.count;
    array_each (block, &log->blocks) {
        bool near[WORK_BLOCK_NS / MARK_NS] = {false};
        struct excerpt excerpt = open_excerpt(log, block, near);
        /* A reading remembers the work before it, which must therefore be known. */
        bool follows = work_log_keeps(log, block->index - 1) &&
                       (!excerpt.blocks[0] || excerpt.blocks[0]->complete_ns == WORK_BLOCK_NS);
        double from_s = follows ? -INFINITY : WARM_UP_READINGS * readings->cadence_s;
        excerpt.readings = kept;
        for (; next < end && next->stamp_ns / WORK_BLOCK_NS == block->index; next++) {
            int64_t offset_ns = next->stamp_ns % WORK_BLOCK_NS;
            next->time_s += to_seconds(offset_ns);
            if (!next->spoiled && near[offset_ns / MARK_NS] && next->time_s >= from_s &&
                offset_ns < block->complete_ns)
                *kept++ = *next;
        }
        excerpt.count = (size_t)(kept - excerpt.readings);
        if (excerpt.count && !array_push(&readings->excerpts, excerpt))
            return false;
    }
    readings->rows.count = (size_t)(kept - readings->rows.items);
    return true;
}

void readings_free(struct readings *readings)
{
    array_free(&readings->rows);
    array_free(&readings->excerpts);
}
