#include "analysis/report/attribution.h"

#include "analysis/energy/pools.h"
#include "analysis/energy/pricing.h"
#include "analysis/report/charges.h"
#include "analysis/report/range_rows.h"
#include "model/metric.h"

#include <math.h>

#define SENSOR_MEMORY_NS (100 * MILLISECOND)
/* The pieces of work that all GPUs' logs keep between them, and the fewest that one does. */
enum { MAX_LOGGED_WORK = 2 << 20, FEWEST_LOGGED_WORK = 1 << 19 };

static struct span first_calibration(const struct catalog *catalog)
{
    struct span first = {0, 0};
    array_each (process, &catalog->processes)
        if (process->calibration_start_ns &&
            (!first.start_ns || process->calibration_start_ns < first.start_ns))
            first = (struct span){process->calibration_start_ns,
                                  MIN(process->calibration_end_ns, catalog->run.end_ns)};
    return first;
}

struct attribution *attribution_create(const struct catalog *catalog, const struct telemetry *telemetry,
                                       const struct filter *filter)
{
    struct attribution *attribution = calloc(1, sizeof *attribution);
    /* The models are walked by pointer, also where a trace of the host alone has no GPU. */
    if (!attribution || !array_reserve(&attribution->power_models, 1) ||
        !array_extend(&attribution->power_models, catalog->gpus.count)) {
        attribution_free(attribution);
        return NULL;
    }
    attribution->catalog = catalog;
    attribution->untraced_memory_ns = catalog_has_late_trace(catalog) ? SENSOR_MEMORY_NS : 0;
    work_sets_init(&attribution->work_sets, catalog);
    attribution->telemetry = telemetry;
    attribution->board_energy = (struct board_energy){catalog, telemetry, filter};
    struct span calibration = first_calibration(catalog);
    array_each (model, &attribution->power_models)
        work_log_init(&model->log, calibration,
                      MAX(MAX_LOGGED_WORK / catalog->gpus.count, FEWEST_LOGGED_WORK));
    return attribution;
}

/* The first part of a family. NULL when memory runs out. */
static struct part *find_family(struct attribution *attribution, int32_t gpu, int32_t process, int32_t kind,
                                int32_t name)
{
    struct parts *parts = &attribution->power_models.items[gpu].parts;
    int32_t id = parts_find_family(parts, attribution->catalog, process, kind, name);
    return id == NONE ? NULL : &parts->items[id];
}

const struct part *attribution_part(struct attribution *attribution, const struct event *work)
{
    return find_family(
        attribution, work->gpu, work->process, work->kind,
        parts_name_of(&attribution->power_models.items[work->gpu].parts, attribution->catalog, work));
}

static bool on_work(struct attribution *attribution, const struct event *work, int64_t worked_ns, bool listed)
{
    struct power_model *model = &attribution->power_models.items[work->gpu];
    int32_t id = parts_find_call(&model->parts, attribution->catalog, work, worked_ns);
    if (id == NONE)
        return false;
    struct part *part = &model->parts.items[id];
    struct span span = {work->start_ns, work->end_ns};
    int64_t inside_ns = span_length(span_clip(span, attribution->telemetry->window));
    double seconds = to_seconds(worked_ns);
    part->calls++;
    part->total_s += seconds;
    part->window_s +=
        inside_ns == span_length(span) ? seconds : seconds * (double)inside_ns / (double)span_length(span);
    part->listed_s += listed ? seconds : 0;
    return work_log_add(&model->log, id, work->process, span, worked_ns) &&
           (!listed || !work_sets_may_want(&attribution->work_sets, work, part->collective) ||
            work_sets_add_work(&attribution->work_sets, work, id, seconds, part->collective));
}

static bool on_range(struct attribution *attribution, const struct event *range, bool listed)
{
    int32_t id;
    struct cost board;
    if (!work_sets_open_range(&attribution->work_sets, range, listed, &id))
        return false;
    if (id == NONE || !listed || !attribution->power_models.count)
        return true;
    if (!board_energy_in(&attribution->board_energy, (struct span){range->start_ns, range->end_ns}, &board))
        return false;
    cost_add(&attribution->work_sets.rows.items[id].board, board);
    if (!work_sets_has_kernels(&attribution->work_sets, range))
        cost_add(&attribution->work_sets.rows.items[id].metered, board);
    return true;
}

bool attribution_add_event(struct attribution *attribution, const struct event *event, int64_t worked_ns,
                           bool listed)
{
    if (event_is_gpu_work(event))
        return on_work(attribution, event, worked_ns, listed);
    if (event->kind == EVENT_RANGE)
        return on_range(attribution, event, listed);
    return event->kind != EVENT_API || work_sets_note_call(&attribution->work_sets, event);
}

bool attribution_add_switch(struct attribution *attribution, int32_t gpu, struct span span, int32_t process)
{
    struct part *part = find_family(attribution, gpu, NONE, EVENT_SWITCH_IN, NONE);
    if (!part)
        return false;
    part->total_s += to_seconds(span_length(span));
    return work_log_add_switch(&attribution->power_models.items[gpu].log, part->family,
                               (struct handover){span, process});
}

bool attribution_add_total(struct attribution *attribution, const struct total *total, bool listed)
{
    if (total->kind == EVENT_RANGE)
        return !listed || work_sets_add_total(&attribution->work_sets, total);
    if (!event_kind_info(total->kind).is_work || total->gpu == NONE || total->process == NONE)
        return true;
    struct part *part = find_family(attribution, total->gpu, total->process, total->kind, total->name);
    if (!part)
        return false;
    part->total_s = part->window_s += fmax(total->sum, 0) / 1e9;
    part->listed_s = listed ? part->window_s : 0;
    return true;
}

/* A recording, or a trace that begins late, can begin in the midst of work, which the sensor remembers. */
static bool shows_untraced(const struct report *report, const struct report *whole,
                           const struct sample *reading)
{
    const span_array *untraced = &whole->ledger.gpus.items[reading->gpu].untraced;
    size_t next = array_search(span, untraced,
                               span->end_ns + report->attribution->untraced_memory_ns <= reading->time_ns);
    return reading->time_ns < whole->telemetry.window.start_ns + SENSOR_MEMORY_NS ||
           (next < untraced->count && untraced->items[next].start_ns <= reading->time_ns);
}

static bool observe_power(void *context, struct batch batch)
{
    const struct report *report = context,
                        *whole = report->attribution->whole ? report->attribution->whole : report;
    for (const struct sample *sample = batch.samples; batch.count--; sample++) {
        struct power_model *model = &report->attribution->power_models.items[sample->gpu];
        if (sample->metric == METRIC_CLOCK_REASONS) {
            uint32_t reasons = clock_reasons_of(sample->value);
            model->was_throttled |= (reasons & CLOCK_REASONS_THROTTLING) != 0;
            model->reached_power_cap |= reasons == CLOCK_REASON_POWER_CAP;
        } else if (sample->metric == METRIC_TEMPERATURE && !isnan(sample->value)) {
            model->first_c = model->first_c ? model->first_c : sample->value;
            model->warms |= fabs(sample->value - model->first_c) > 1;
        } else if (sample->metric == whole->telemetry.gpus.items[sample->gpu].meter.source &&
                   !isnan(sample->value) &&
                   !readings_add(&model->readings, &model->log, sample->time_ns, sample->value,
                                 shows_untraced(report, whole, sample))) {
            return false;
        }
    }
    return true;
}

/* Doubt about a kernel's time is doubt about its energy, though not about its power. */
static bool add_time_doubts(struct attribution *attribution, struct report *report)
{
    array_each (doubt, &report->ledger.time_doubts) {
        if (!attribution->catalog->processes.items[doubt->process].traced)
            continue;
        const struct part *part =
            find_family(attribution, doubt->gpu, doubt->process, doubt->kind, doubt->name);
        double listed =
            part ? parts_listed_share(&attribution->power_models.items[doubt->gpu].parts, part) : 1;
        if (listed <= 0)
            continue;
        struct activity *row = part ? activities_row(&report->activities, doubt->kind, doubt->name) : NULL;
        if (!row)
            return false;
        row->time_below_s += listed * doubt->below_s;
        row->time_above_s += listed * doubt->above_s;
        /* A report from totals has allowed for this by the process. */
        if (!report->catalog->run.detail_end_ns && !isnan(part->power_w)) {
            row->energy_below_j += listed * doubt->below_s * part->low_w;
            row->energy_above_j += listed * doubt->above_s * part->high_w;
        }
    }
    return true;
}

static bool price_work(struct attribution *attribution, struct report *report)
{
    struct power_model *models = attribution->power_models.items;
    for (size_t id = 0; id < report->gpus.count; id++) {
        models[id].totals = charges_totals(report, &report->gpus.items[id]);
        models[id].is_of_window = attribution->whole != NULL;
        if (attribution->whole)
            models[id].whole = charges_totals(attribution->whole, &attribution->whole->gpus.items[id]);
        models[id].is_live = attribution->is_live;
        if (!power_model_set(&models[id]) || !pricing_find_fitted(&models[id]))
            return false;
    }
    if (!pools_form(models, attribution->is_live ? 0 : report->gpus.count, &attribution->pool_count))
        return false;
    for (size_t id = 0; id < report->gpus.count; id++) {
        if (!pricing_finish(&models[id]) || !charges_apply(&models[id], report, &report->gpus.items[id]))
            return false;
    }
    return true;
}

int attribution_finish(struct attribution *attribution, struct timeline *timeline, struct report *report,
                       struct error *error)
{
    bool any_work = false;
    array_each (model, &attribution->power_models)
        any_work |= model->log.blocks.count > 0;
    if (any_work && timeline_scan(timeline, STREAM_SAMPLES, observe_power, report, error))
        return error->code;
    if (!price_work(attribution, report))
        return fail_memory(error);
    return add_time_doubts(attribution, report) &&
                   range_rows_list(&attribution->work_sets, attribution->power_models.items, report)
               ? 0
               : fail_memory(error);
}

void attribution_free(struct attribution *attribution)
{
    if (!attribution)
        return;
    array_each (model, &attribution->power_models)
        power_model_free(model);
    array_free(&attribution->power_models);
    board_energy_free(&attribution->board_energy);
    work_sets_free(&attribution->work_sets);
    free(attribution);
}
