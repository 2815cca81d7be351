#include "analysis/processes.h"

#include "base/clock.h"

#include <math.h>

static struct report_process *find_row(struct report *report, struct keys *keys, int32_t process_id,
                                       int32_t gpu)
{
    const struct process *process = &report->catalog->processes.items[process_id];
    struct report_process row = {
        .pid = (double)process->pid,
        .gpu = report->catalog->gpus.items[gpu].index,
        .name = process->name,
        .user = process->user,
        .command = process->command,
        .of_job = process->origin == PROCESS_OF_JOB,
        .gpu_time_s = NAN,
        .held_time_s = NAN,
        .share_pct = NAN,
        .share_low_pct = NAN,
        .share_high_pct = NAN,
        .method = process->traced ? "traced" : "sampled",
        .peak_memory_bytes = NAN,
        .energy_j = NAN,
    };
    int32_t id = keys_intern(keys, (struct key){{process_id, gpu}});
    if (id == NONE || ((size_t)id == report->processes.count && !array_push(&report->processes, row)))
        return NULL;
    return &report->processes.items[id];
}

bool processes_list(struct report *report)
{
    struct keys keys = {0};
    bool listed = true;
    array_each (hold, &report->catalog->holds) {
        struct report_process *row = listed ? find_row(report, &keys, hold->process, hold->gpu) : NULL;
        listed = row != NULL;
        if (!row)
            break;
        row->held_time_s = fmax(row->held_time_s, 0) +
                           to_seconds(span_length(span_clip((struct span){hold->start_ns, hold->end_ns},
                                                            report->telemetry.window)));
        row->peak_memory_bytes = fmax(row->peak_memory_bytes, hold->peak_memory_bytes);
    }
    array_each (total, &report->catalog->totals)
        if (total->kind == TOTAL_BUSY && total->process != NONE)
            listed = listed && find_row(report, &keys, total->process, total->gpu);
    keys_free(&keys);
    return listed;
}
