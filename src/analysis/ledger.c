#include "analysis/ledger.h"

#include "base/clock.h"
#include "model/metric.h"

#include <math.h>

struct pass {
    struct ledger *ledger;
    struct span window;
    struct work_listener listener;
};

static bool add_events(void *context, struct batch batch)
{
    struct pass *pass = context;
    for (const struct event *event = batch.events; batch.count--; event++) {
        if (!pass->listener.hear(pass->listener.context, event, event->end_ns - event->start_ns))
            return false;
        if (!event_is_gpu_work(event))
            continue;
        struct ledger_gpu *gpu = &pass->ledger->gpus.items[event->gpu];
        struct span fresh =
            span_clip((struct span){MAX(event->start_ns, gpu->traced_until_ns), event->end_ns}, pass->window);
        gpu->traced_until_ns = MAX(gpu->traced_until_ns, event->end_ns);
        gpu->traced_ns += span_length(fresh);
        bins_add(&gpu->busy, fresh, 1);
    }
    return true;
}

static void settle(struct ledger_gpu *gpu, const struct gpu_telemetry *telemetry, double window_s)
{
    double sampled_s = telemetry_metric(telemetry, METRIC_UTIL)->mean / 100 * window_s;
    for (size_t index = 0; index < gpu->busy.count; index++) {
        if (gpu->traced_until_ns)
            gpu->busy.items[index].known_ns = (double)bins_width_ns(&gpu->busy, index);
        else
            gpu->busy.items[index] = (struct bin){telemetry->util.items[index].integral / 100,
                                                  telemetry->util.items[index].known_ns};
    }
    gpu->busy_s = gpu->traced_ns ? to_seconds(gpu->traced_ns) : sampled_s;
    gpu->method = gpu->traced_ns ? "traced" : isnan(sampled_s) ? NULL : "sampled";
    gpu->idle_s = window_s - gpu->busy_s;
    gpu->switch_s = gpu->unattributed_s = NAN;
}

int ledger_build(struct timeline *timeline, const struct telemetry *telemetry, struct work_listener listener,
                 struct ledger *ledger, struct error *error)
{
    *ledger = (struct ledger){0};
    if (!array_extend(&ledger->gpus, telemetry->gpus.count))
        return fail_memory(error);
    for (size_t id = 0; id < ledger->gpus.count; id++) {
        const struct bins *like = &telemetry->gpus.items[id].power;
        if (!bins_init(&ledger->gpus.items[id].busy, like->window, like->width_ns, like->count))
            return fail_memory(error);
    }
    if (timeline->catalog->run.detail_end_ns) {
        array_each (total, &timeline->catalog->totals)
            if (total->kind == TOTAL_BUSY && total->process == NONE)
                ledger->gpus.items[total->gpu].traced_ns = (int64_t)total->sum;
    } else if (timeline_scan(timeline, STREAM_EVENTS, add_events,
                             &(struct pass){ledger, telemetry->window, listener}, error)) {
        return error->code;
    }
    for (size_t id = 0; id < ledger->gpus.count; id++)
        settle(&ledger->gpus.items[id], &telemetry->gpus.items[id],
               to_seconds(span_length(telemetry->window)));
    return 0;
}

void ledger_free(struct ledger *ledger)
{
    array_each (gpu, &ledger->gpus)
        bins_free(&gpu->busy);
    array_free(&ledger->gpus);
}
