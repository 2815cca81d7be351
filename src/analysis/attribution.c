#include "analysis/attribution.h"

#include <math.h>

struct attribution {
    struct span window;
};

struct attribution *attribution_create(const struct catalog *catalog, struct span window)
{
    (void)catalog, (void)window;
    return calloc(1, sizeof(struct attribution));
}

bool attribution_hear(struct attribution *attribution, const struct event *event, int64_t worked_ns,
                      bool listed)
{
    (void)attribution, (void)event, (void)worked_ns, (void)listed;
    return true;
}

int attribution_finish(struct attribution *attribution, struct timeline *timeline, struct report *report,
                       struct error *error)
{
    (void)attribution, (void)timeline, (void)error;
    array_each (gpu, &report->gpus) {
        double busy_w =
            gpu->busy_time_s > 0 ? (gpu->energy_j - fmax(gpu->idle_energy_j, 0)) / gpu->busy_time_s : 0;
        gpu->switch_energy_j = busy_w * gpu->switch_time_s;
        gpu->unattributed_energy_j = busy_w * gpu->unattributed_time_s;
        array_each (process, &report->processes)
            if (process->gpu_id == gpu - report->gpus.items)
                process->energy_j = busy_w * process->gpu_time_s;
    }
    return 0;
}

void attribution_free(struct attribution *attribution)
{
    free(attribution);
}
