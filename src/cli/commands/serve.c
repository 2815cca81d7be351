#include "base/clock.h"
#include "cli/common/cli.h"
#include "os/command/interrupt.h"
#include "os/path.h"
#include "os/self.h"
#include "serve/service.h"
#include "trace/cuda_support.h"

#include <unistd.h>

static const double min_interval_s = 0.5, max_interval_s = 15, max_expiry_s = 1e9;

static const char *address = "127.0.0.1:9835", *folder, *gpus, *metric_list;
static double interval_s = 5, expiry_s = 300;
static int64_t max_holders = 1000;
static bool dcgm_names, command_lines, all_users, trace;

static const struct option_spec options[] = {
    {"listen", 0, OPTION_TEXT, &address, "ADDRESS:PORT",
     "Answer here (default: 127.0.0.1:9835, which only this machine reaches)"},
    {"record", 0, OPTION_TEXT, &folder, "FOLDER",
     "Also keep daily recordings of one-minute totals, for `gputally report FOLDER`"},
    {"gpu", 0, OPTION_LIST, &gpus, "LIST", "Only these GPUs, by index or UUID"},
    {"metrics", 0, OPTION_LIST, &metric_list, "LIST",
     "Further device metrics, or all; `gputally monitor --list-metrics` names them"},
    {"dcgm-names", 0, OPTION_FLAG, &dcgm_names, NULL,
     "Give the device metrics under dcgm-exporter's names too"},
    {"command-lines", 0, OPTION_FLAG, &command_lines, NULL,
     "Expose and record the processes' command lines, which may hold secrets"},
    {"all-users", 0, OPTION_FLAG, &all_users, NULL, "As root: use the traces of every user's jobs"},
    {"trace", 0, OPTION_FLAG, &trace, NULL,
     "Keep the jobs' dormant guests awake, for true shares. It slows them"},
    {"interval", 0, OPTION_NUMBER, &interval_s, "SECONDS",
     "Bring the figures up to date this often (default: 5)"},
    {"expire", 0, OPTION_NUMBER, &expiry_s, "SECONDS",
     "Drop the series of a process, container, pod or job this long after its end (default: 300)"},
    {"max-holders", 0, OPTION_COUNT, &max_holders, "N",
     "Sum the processes past this many as [other]; likewise users, containers, pods and jobs (default: "
     "1000)"},
    {0},
};

static int choose_metrics(metric_set *set, struct error *error)
{
    enum metric metrics[METRIC_COUNT];
    size_t count = 0;
    *set = METRIC_BIT(METRIC_MEMORY_TEMPERATURE) | METRIC_BIT(METRIC_FAN) | METRIC_BIT(METRIC_ECC_CORRECTED) |
           METRIC_BIT(METRIC_ECC_UNCORRECTED) | METRIC_BIT(METRIC_TENSOR_ACTIVE);
    if (metric_list && metrics_parse(metric_list, metrics, &count, error))
        return error->code;
    while (count)
        *set |= METRIC_BIT(metrics[--count]);
    return 0;
}

static int run(int count, char **arguments)
{
    struct error error;
    char path[PATH_MAX];
    if (count)
        return cli_usage("'%s' is not an option", arguments[0]);
    if (interval_s < min_interval_s || interval_s > max_interval_s)
        return cli_usage("--interval must be from %g to %g seconds", min_interval_s, max_interval_s);
    if (all_users && !self_is_privileged())
        return cli_usage("--all-users is for root; without it other users' processes are sampled");
    struct service_options service = {
        .usage_options = {gpus, 0, (int64_t)(interval_s * 1e9), all_users, command_lines, cli_warn, trace},
        .address = address,
        .folder = folder ? path : NULL,
        .max_holders = (size_t)max_holders,
        .expiry_ns = (int64_t)(MIN(expiry_s, max_expiry_s) * 1e9),
        .dcgm_names = dcgm_names,
        .sleep_until = interrupt_sleep_until,
    };
    if ((trace && cuda_check("--trace", &error)) || choose_metrics(&service.usage_options.metrics, &error) ||
        (folder && path_expand(folder, getpid(), path, &error)))
        return cli_fail(&error);
    interrupt_defer();
    return service_run(&service, &error) ? cli_fail(&error) : EXIT_SUCCESS;
}

const struct command serve_command = {
    .name = "serve",
    .summary = "Export metrics to Prometheus, and keep a history",
    .arguments = "",
    .example = "gputally serve --listen 0.0.0.0:9835 --record /var/lib/gputally",
    .options = {options},
    .run = run,
};
