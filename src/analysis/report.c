#include "analysis/report.h"

#include "analysis/attribution.h"
#include "analysis/baseline.h"
#include "analysis/notes.h"
#include "analysis/processes.h"
#include "base/clock.h"
#include "model/metric.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

const char *report_text(struct report *report, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    int32_t id = names_intern(&report->pool, text);
    return id < 0 ? NULL : report->pool.texts.items[id];
}

static bool hear_event(void *context, const struct event *event, int64_t worked_ns)
{
    struct report *report = context;
    bool listed = !catalog_is_relayed(report->catalog, event);
    return attribution_hear(report->attribution, event, worked_ns, listed) &&
           (!listed || activities_add_event(&report->activities, event, worked_ns));
}

static bool hear_unlisted(void *context, const struct event *event, int64_t worked_ns)
{
    return attribution_hear(((struct report *)context)->attribution, event, worked_ns, false);
}

static const char *throttle_reasons(struct report *report, const struct gpu_telemetry *telemetry)
{
    char text[256];
    double reading = telemetry_metric(telemetry, METRIC_CLOCK_REASONS)->last;
    uint32_t throttling =
        reading >= 0 && reading <= UINT32_MAX ? (uint32_t)reading & CLOCK_REASONS_THROTTLING : 0;
    clock_reasons_describe(throttling, text, sizeof text);
    return throttling ? report_text(report, "%s", text) : NULL;
}

static bool add_gpu(struct report *report, size_t id)
{
    const struct gpu *gpu = &report->catalog->gpus.items[id];
    const struct gpu_telemetry *telemetry = &report->telemetry.gpus.items[id];
    const struct ledger_gpu *books = &report->ledger.gpus.items[id];
    const struct energy *energy = &telemetry->energy;
    struct baseline baseline;
    if (!baseline_estimate(telemetry, &books->busy, &baseline))
        return false;
    return array_push(&report->gpus,
                      (struct report_gpu){
                          .index = gpu->index,
                          .name = gpu->name,
                          .uuid = gpu->uuid,
                          .energy_j = energy->joules,
                          .energy_uncertainty_j = energy->uncertainty_j,
                          .energy_method = isnan(energy->joules)  ? NULL
                                           : energy->from_counter ? "counter"
                                                                  : "integrated",
                          .baseline_energy_j = baseline.energy_j,
                          .above_idle_energy_j = energy->joules - baseline.energy_j,
                          .idle_power_w = baseline.power_w,
                          .mean_power_w = energy->joules / (report->summary.duration_s - energy->unknown_s),
                          .power_limit_w = telemetry_metric(telemetry, METRIC_POWER_LIMIT)->max,
                          .busy_time_s = books->busy_s,
                          .busy_pct = 100 * books->busy_s / report->summary.duration_s,
                          .busy_method = books->method,
                          .idle_time_s = books->idle_s,
                          .switch_time_s = books->switch_s,
                          .unattributed_time_s = books->unattributed_s,
                          .idle_energy_j = baseline.idle_energy_j,
                          .switch_energy_j = NAN,
                          .unattributed_energy_j = NAN,
                          .peak_memory_bytes = telemetry_metric(telemetry, METRIC_MEMORY_USED)->max,
                          .memory_total_bytes = gpu->memory_total_bytes,
                          .slice_s = books->slice_s,
                          .switch_cost_s = books->switch_cost_s,
                          .power_w = telemetry->meter.last_power_w,
                          .temperature_c = telemetry_metric(telemetry, METRIC_TEMPERATURE)->last,
                          .memory_used_bytes = telemetry_metric(telemetry, METRIC_MEMORY_USED)->last,
                          .throttled = throttle_reasons(report, telemetry),
                          .telemetry = telemetry,
                      });
}

enum counting_rule { COUNT_CHOSEN, COUNT_USED, COUNT_VISIBLE, COUNTING_RULES };

static bool is_counted(const struct report *report, const struct gpu *gpu, enum counting_rule rule)
{
    if (rule != COUNT_USED)
        return rule == COUNT_CHOSEN ? gpu->chosen : !gpu->hidden;
    array_each (process, &report->processes)
        if (process->of_job && process->gpu_id == gpu - report->catalog->gpus.items)
            return true;
    return false;
}

static void choose_counted(struct report *report)
{
    bool any = false;
    for (enum counting_rule rule = 0; rule < COUNTING_RULES && !any; rule++) {
        for (size_t id = 0; id < report->gpus.count; id++) {
            report->gpus.items[id].counted = is_counted(report, &report->catalog->gpus.items[id], rule);
            any |= report->gpus.items[id].counted;
        }
    }
}

/* A GPU without any energy is left out of the total, and has a note to say so. */
static void sum_counted(struct report *report)
{
    struct report_summary *summary = &report->summary;
    int known = 0;
    array_each (gpu, &report->gpus) {
        if (!gpu->counted || isnan(gpu->energy_j))
            continue;
        known++;
        summary->energy_j += gpu->energy_j;
        summary->energy_uncertainty_j += gpu->energy_uncertainty_j;
        summary->baseline_energy_j += gpu->baseline_energy_j;
        summary->mean_power_w += gpu->mean_power_w;
    }
    if (!known)
        summary->energy_j = summary->energy_uncertainty_j = summary->baseline_energy_j =
            summary->mean_power_w = NAN;
    summary->above_idle_energy_j = summary->energy_j - summary->baseline_energy_j;
}

static void describe_run(struct report *report, struct span window)
{
    const struct run *run = &report->catalog->run;
    char started[40] = "";
    struct tm calendar;
    if (gmtime_r(&(time_t){window.start_ns / SECOND}, &calendar))
        strftime(started, sizeof started, "%Y-%m-%dT%H:%M:%SZ", &calendar);
    report->summary = (struct report_summary){
        .source = run->source,
        .title = run->title,
        .host = run->host,
        .driver = run->driver,
        .cupti = run->cupti,
        .started = report_text(report, "%s", started),
        .duration_s = to_seconds(span_length(window)),
        .exit_code = run->exit_code == NONE ? NAN : (double)run->exit_code,
        .exit_signal = run->exit_signal ? (double)run->exit_signal : NAN,
        .own_cpu_s = run->own_cpu_s,
        .guest_cpu_s = run->guest_cpu_s,
        .own_memory_bytes = run->own_memory_bytes,
    };
}

static int build(struct timeline *timeline, struct span window, bool with_activities, struct report *report,
                 struct error *error)
{
    const struct catalog *catalog = timeline->catalog;
    *report = (struct report){.catalog = catalog, .activities.catalog = catalog};
    describe_run(report, window);
    report->attribution = attribution_create(catalog, window);
    if (!report->attribution)
        return fail_memory(error);
    if (telemetry_read(timeline, window, &report->telemetry, error) ||
        ledger_build(timeline, &report->telemetry,
                     (struct work_listener){with_activities ? hear_event : hear_unlisted, report},
                     &report->ledger, error) ||
        processes_list(timeline, report, error))
        return error->code;
    bool enough_memory = true;
    for (size_t i = 0; catalog->run.detail_end_ns && i < catalog->totals.count; i++)
        enough_memory &= activities_add_total(&report->activities, &catalog->totals.items[i]);

    for (size_t id = 0; id < catalog->gpus.count && enough_memory; id++)
        enough_memory = add_gpu(report, id);
    if (!enough_memory)
        return fail_memory(error);
    if (attribution_finish(report->attribution, timeline, report, error))
        return error->code;
    activities_finish(&report->activities);
    report->summary.events = report->activities.event_count;
    choose_counted(report);
    sum_counted(report);
    return notes_list(report) ? 0 : fail_memory(error);
}

int report_build(struct timeline *timeline, struct report *report, struct error *error)
{
    return build(timeline, (struct span){timeline->catalog->run.start_ns, timeline->catalog->run.end_ns},
                 true, report, error);
}

int report_build_window(struct timeline *timeline, struct span window, struct report *report,
                        struct error *error)
{
    return build(timeline, window, false, report, error);
}

bool report_add_per(struct report *report, const char *unit, double count)
{
    const struct report_summary *summary = &report->summary;
    return array_push(&report->per,
                      (struct report_per){unit, count, summary->energy_j / count,
                                          summary->energy_uncertainty_j / count,
                                          summary->above_idle_energy_j / count, count / summary->duration_s});
}

void report_free(struct report *report)
{
    array_free(&report->per);
    array_free(&report->gpus);
    array_free(&report->processes);
    array_free(&report->groups);
    array_free(&report->notes);
    activities_free(&report->activities);
    telemetry_free(&report->telemetry);
    ledger_free(&report->ledger);
    attribution_free(report->attribution);
    names_free(&report->pool);
}
