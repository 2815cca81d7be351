#include "launch/linux/attach.h"

#include "cli/common/cli.h"
#include "cli/report/report_options.h"
#include "os/command/interrupt.h"
#include "text/parse.h"

#include <unistd.h>

static const double min_duration_s = 0.1, max_duration_s = 1e7;

static struct attach_options attaching = {.sleep_until = interrupt_sleep_until};
static double duration_s = 10;
static const char *output;
static bool force, quiet;

static const struct option_spec options[] = {
    {"job", 0, OPTION_TEXT, &attaching.job, "ID",
     "In place of a PID: this Slurm job's processes on this machine"},
    {"duration", 'd', OPTION_NUMBER, &duration_s, "SECONDS",
     "Trace for this long, or until Ctrl-C (default: 10)"},
    {"output", 'o', OPTION_TEXT, &output, "FILE", "Keep the recording. %h is the host and %p the PID"},
    {"force", 0, OPTION_FLAG, &force, NULL, "Replace FILE if it exists"},
    {"no-trace", 0, OPTION_FLAG, &attaching.no_trace, NULL,
     "Wake no guest, so that no cost stays with the job. Its GPU time is then sampled"},
    {"no-stacks", 0, OPTION_FLAG, &attaching.wake.no_stacks, NULL,
     "Sample no stacks, so that waits get no lines of code"},
    {"no-ranges", 0, OPTION_FLAG, &attaching.wake.no_ranges, NULL,
     "Ignore the program's NVTX ranges, which cost a record for each launch"},
    {"quiet", 'q', OPTION_FLAG, &quiet, NULL, "Print no report"},
    {0},
};

static int run(int count, char **arguments)
{
    struct error error;
    struct attachment attachment;
    char path[PATH_MAX];
    int64_t pid = 0;
    if (count != (attaching.job ? 0 : 1))
        return cli_usage("name one PID, or a Slurm job with --job; `gputally ps` lists them");
    if (count && !parse_integer(arguments[0], 1, INT32_MAX, &pid))
        return cli_usage("'%s' is not a PID; to start a program, use `gputally run`", arguments[0]);
    if (duration_s < min_duration_s || duration_s > max_duration_s)
        return cli_usage("--duration must be from %g to %.0f seconds", min_duration_s, max_duration_s);
    if (quiet && !output)
        return cli_usage("with --quiet nothing would be left: name a recording with -o");
    if (report_options_check(&error) ||
        (output && path_expand(output, pid ? (pid_t)pid : getpid(), path, &error)))
        return cli_fail(&error);
    attaching.pid = (pid_t)pid;
    attaching.duration_ns = (int64_t)(duration_s * 1e9);
    attaching.path = output ? path : NULL;
    attaching.policy = force ? PATH_OVERWRITE : PATH_KEEP_EXISTING;
    interrupt_defer();
    int status = attach_record(&attachment, &attaching, &error);
    const char *saved = !status && output ? recorder_saved_path(attachment.recorder) : NULL;
    if (!status && !quiet)
        status = report_options_print(recorder_result(attachment.recorder), saved, stdout, &error);
    if (!status && output && !saved)
        status = fail(&error, ERROR_IO, "%s is incomplete", path);
    attach_close(&attachment);
    return status ? cli_fail(&error) : EXIT_SUCCESS;
}

const struct command attach_command = {
    .name = "attach",
    .summary = "Look into a running job for a while, and report as `run` does",
    .arguments = "[PID]",
    .example = "gputally attach 4242 --duration 10 -o slow.tally",
    .options = {options, format_options, report_options_options},
    .run = run,
};
