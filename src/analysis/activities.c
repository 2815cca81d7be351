#include "analysis/activities.h"

#include "base/symbol.h"

#include <math.h>
#include <string.h>

static const enum activity_group group_of_kind[] = {
    [EVENT_KERNEL] = GROUP_KERNELS, [EVENT_MEMCPY] = GROUP_COPIES, [EVENT_MEMSET] = GROUP_COPIES,
    [EVENT_API] = GROUP_CALLS,      [EVENT_RANGE] = GROUP_RANGES,  [EVENT_LOAD] = GROUP_LOADS,
};

/* Two mangled names may be one name to a reader, and then share a row. */
static int32_t add_row(struct activities *activities, enum activity_group group, const char *stored)
{
    char *name = group == GROUP_KERNELS ? symbol_demangle(stored) : strdup(stored), brief[256];
    if (!name)
        return NONE;
    symbol_shorten(name, brief, sizeof brief);
    int32_t name_id = names_intern(&activities->names, name),
            brief_id = names_intern(&activities->names, group == GROUP_KERNELS ? brief : name);
    free(name);
    int32_t key =
        name_id < 0 || brief_id < 0 ? NONE : keys_intern(&activities->keys, (struct key){{group, name_id}});
    if (key == NONE)
        return NONE;
    activity_array *rows = &activities->groups[group];
    struct activity row = {.name = activities->names.texts.items[name_id],
                           .short_name = activities->names.texts.items[brief_id],
                           .gpu_time_s = NAN,
                           .median_s = NAN,
                           .min_s = NAN,
                           .max_s = NAN,
                           .energy_j = NAN,
                           .energy_low_j = NAN,
                           .energy_high_j = NAN};
    if ((size_t)key == activities->rows_by_key.count &&
        (!array_push(&activities->rows_by_key, (int32_t)rows->count) || !array_push(rows, row)))
        return NONE;
    return activities->rows_by_key.items[key];
}

struct activity *activities_row(struct activities *activities, int kind, int32_t name)
{
    enum activity_group group = group_of_kind[kind];
    if (!array_extend(&activities->rows_by_name[group], (size_t)name + 1))
        return NULL;
    int32_t *row = &activities->rows_by_name[group].items[name];
    if (!*row)
        *row = add_row(activities, group, catalog_name(activities->catalog, name)) + 1;
    return *row ? &activities->groups[group].items[*row - 1] : NULL;
}

/* The driver calls that a runtime call makes are recorded too; counting both would count the time twice. */
static bool check_nesting(struct activities *activities, const struct event *call, bool *nested)
{
    int32_t thread = keys_intern(&activities->threads, (struct key){{call->process, (int32_t)call->thread}});
    if (thread == NONE || !array_extend(&activities->call_ends_ns, (size_t)thread + 1))
        return false;
    int64_t *end_ns = &activities->call_ends_ns.items[thread];
    *nested = call->thread && call->end_ns <= *end_ns && call->start_ns < *end_ns;
    *end_ns = MAX(*end_ns, call->end_ns);
    return true;
}

bool activities_add_event(struct activities *activities, const struct event *event, int64_t worked_ns)
{
    bool nested = false;
    activities->event_count++;
    if (event->kind == EVENT_API && !check_nesting(activities, event, &nested))
        return false;
    if (nested || event->kind >= EVENT_SWITCH_IN)
        return true;
    struct activity *row = activities_row(activities, event->kind, event->name);
    if (!row)
        return false;
    row->bytes += (double)event->bytes;
    return durations_add(&row->durations, worked_ns);
}

bool activities_add_total(struct activities *activities, const struct total *total)
{
    if (total->kind >= EVENT_SWITCH_IN)
        return true;
    struct activity *row = activities_row(activities, total->kind, total->name);
    if (!row)
        return false;
    activities->event_count += (double)total->count;
    row->calls += (double)total->count;
    row->time_s += total->sum / 1e9;
    row->min_s = fmin(row->min_s, total->min / 1e9);
    row->max_s = fmax(row->max_s, total->max / 1e9);
    row->bytes += total->bytes;
    return true;
}

static void finish_row(struct activity *row)
{
    if (row->durations.count) {
        row->calls = (double)row->durations.count;
        row->time_s = row->durations.total_ns / 1e9;
        row->median_s = durations_quantile(&row->durations, 0.5) / 1e9;
        row->min_s = (double)row->durations.min_ns / 1e9;
        row->max_s = (double)row->durations.max_ns / 1e9;
    }
    row->avg_s = row->time_s / row->calls;
    row->power_w = row->energy_j / row->time_s;
    row->power_low_w = row->energy_low_j / row->time_s;
    row->power_high_w = row->energy_high_j / row->time_s;
    row->bytes = row->bytes > 0 ? row->bytes : NAN;
    row->bytes_per_s = row->bytes / row->time_s;
}

static int compare_rows(const void *left, const void *right)
{
    const struct activity *a = left, *b = right;
    return a->time_s != b->time_s ? COMPARE(b->time_s, a->time_s) : strcmp(a->name, b->name);
}

void activities_finish(struct activities *activities)
{
    for (activity_array *rows = activities->groups; rows < activities->groups + GROUP_COUNT; rows++) {
        double total_s = 0;
        array_each (row, rows) {
            finish_row(row);
            total_s += row->time_s;
        }
        array_each (row, rows)
            row->share_pct = 100 * row->time_s / total_s;
        array_sort(rows, compare_rows);
    }
}

void activities_free(struct activities *activities)
{
    for (int group = 0; group < GROUP_COUNT; group++) {
        array_each (row, &activities->groups[group])
            durations_free(&row->durations);
        array_free(&activities->groups[group]);
        array_free(&activities->rows_by_name[group]);
    }
    names_free(&activities->names);
    keys_free(&activities->keys);
    keys_free(&activities->threads);
    array_free(&activities->rows_by_key);
    array_free(&activities->call_ends_ns);
}
