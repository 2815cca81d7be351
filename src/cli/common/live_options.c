#include "cli/common/live_options.h"

#include "cli/common/cli.h"
#include "host/process.h"
#include "live/bills.h"
#include "os/command/interrupt.h"
#include "os/self.h"
#include "trace/cuda_support.h"

#include <math.h>
#include <unistd.h>

/* The settled part grows in jumps, and must not lose its start in the last one. */
#define SPARE_NS (5 * SECOND)
#define RETRY_NS (50 * MILLISECOND)
/* An answer at once waits this long for a run that is behind. What that has not delivered is then sampled. */
#define PATIENCE_NS (100 * MILLISECOND)

/* And one that cannot look back watches for this long. */
#define COUNTED_WINDOW_NS SECOND

static const char *gpus;
static bool all_users, trace;

const struct option_spec live_option_table[] = {
    {"gpu", 0, OPTION_LIST, &gpus, "LIST", "Only these GPUs, by index or UUID"},
    {"all-users", 0, OPTION_FLAG, &all_users, NULL,
     "Read the traces of other users' jobs too, which they could forge (root only)"},
    {"trace", 0, OPTION_FLAG, &trace, NULL, "Wake the jobs' dormant guests, for true shares. It slows them"},
    {0},
};

int live_options_choose(struct live_options *options, struct error *error)
{
    options->gpus = gpus;
    options->all_users = all_users;
    options->trace = trace;
    if (trace && cuda_check("--trace", error))
        return error->code;
    return all_users && !self_is_privileged()
               ? fail(error, ERROR_ARGUMENT,
                      "only root may use --all-users; without it, other users' processes are sampled")
               : 0;
}

/* A window too short for two readings gets the mean since the process started, as in ps(1). And a look
 * back must not have a process hold the card before it began. */
static void add_lifetimes(struct report *report)
{
    array_each (row, &report->processes) {
        struct process_status status;
        if (row->foreign || !process_read_status((pid_t)row->pid, &status) ||
            status.start_ticks != report->catalog->processes.items[row->process_id].start_ticks)
            continue;
        double age_s = process_age_s(&status);
        if (isnan(row->cpu_pct) && age_s > 0)
            row->cpu_pct = 100 * status.cpu_s / age_s;
        if (row->held_time_s > age_s && age_s > 0)
            row->held_time_s = fmax(age_s, row->gpu_time_s);
    }
}

static int await_past(struct live *live, struct timeline **timeline, struct span *window, struct error *error)
{
    int64_t deadline_ns = monotonic_ns() + PATIENCE_NS;
    do {
        if (live_look(live, timeline, window, error))
            return error->code;
        if (span_length(*window) >= MAX_LOOK_BACK_NS / 4)
            return 0;
    } while (monotonic_ns() < deadline_ns && interrupt_sleep_until(monotonic_ns() + RETRY_NS));
    window->end_ns = (*timeline)->catalog->run.end_ns;
    return 0;
}

static int await_next(struct live *live, int64_t length_ns, struct timeline **timeline, struct span *window,
                      struct error *error)
{
    bool interrupted = false;
    for (*window = (struct span){0}; !interrupted && span_length(*window) < length_ns;) {
        interrupted =
            !interrupt_sleep_until(monotonic_ns() + MAX(length_ns - span_length(*window), RETRY_NS));
        if (live_look(live, timeline, window, error))
            return error->code;
    }
    window->end_ns = MIN(window->end_ns, window->start_ns + length_ns);
    return span_length(*window) > 0 ? 0
                                    : fail(error, ERROR_STATE, "interrupted before anything was measured");
}

int live_report_take(int64_t window_ns, struct live_report *now, struct error *error)
{
    /* A trace has no past. */
    window_ns = window_ns || !trace ? window_ns : MAX_LOOK_BACK_NS;
    struct live_options options = {.samples_ns = window_ns + SPARE_NS,
                                   .events_ns = window_ns + SPARE_NS,
                                   .look_back_ns = window_ns ? 0 : MAX_LOOK_BACK_NS};
    *now = (struct live_report){0};
    if (live_options_choose(&options, error) || live_open(&options, &now->live, error))
        return error->code;
    interrupt_defer();
    window_ns = window_ns || live_looks_back(now->live) ? window_ns : COUNTED_WINDOW_NS;
    struct timeline *timeline = NULL;
    struct span settled;
    if (window_ns ? await_next(now->live, window_ns, &timeline, &settled, error)
                  : await_past(now->live, &timeline, &settled, error))
        return error->code;
    if (bills_report_window(timeline, settled, NULL, &now->report, error))
        return error->code;
    add_lifetimes(&now->report);

    return 0;
}

void live_report_free(struct live_report *now)
{
    report_free(&now->report);
    live_close(now->live);
}
