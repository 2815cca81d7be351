#include "cli/common/cli.h"
#include "cli/common/exit_status.h"
#include "cli/report/report_options.h"
#include "launch/job.h"
#include "trace/cuda_support.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static struct job_options job_options = {.max_bytes = DEFAULT_MAX_BYTES, .warn = cli_warn};
static const char *output;
static bool force, quiet, calibrate;
static double trace_pct = 100;
static const double usual_calibration_s = 20, least_trace_pct = 0.01;

static const struct option_spec options[] = {
    {"output", 'o', OPTION_TEXT, &output, "FILE",
     "The recording (default: gputally.tally), or the next free numbered name. %h is the host, %p gputally's "
     "PID and %q{NAME} a variable"},
    {"force", 0, OPTION_FLAG, &force, NULL, "Replace FILE if it exists"},
    {"gpu", 0, OPTION_TEXT, &job_options.gpus, "LIST",
     "Count these GPUs' energy, by nvidia-smi's index or by UUID (default: those that the job uses)"},
    {"no-trace", 0, OPTION_FLAG, &job_options.no_trace, NULL,
     "Load nothing into the program; measure from outside"},
    {"trace-share", 0, OPTION_NUMBER, &trace_pct, "PCT",
     "Trace only this much of the time, in short turns at random, and scale the counts up"},
    {"whole-graphs", 0, OPTION_FLAG, &job_options.trace.whole_graphs, NULL,
     "Time each CUDA graph as a whole, and not each of its kernels"},
    {"no-stacks", 0, OPTION_FLAG, &job_options.trace.no_stacks, NULL,
     "Sample no stacks, so that waits get no lines of code"},
    {"api-trace", 0, OPTION_FLAG, &job_options.trace.api_trace, NULL,
     "Record every CUDA call, not only the slow ones"},
    {"operators", 0, OPTION_FLAG, &job_options.trace.operators, NULL,
     "Give GPU time and energy by PyTorch module and operator, forward and backward"},
    {"no-ranges", 0, OPTION_FLAG, &job_options.trace.no_ranges, NULL,
     "Ignore the program's NVTX ranges, which cost a record for each launch"},
    {"calibrate", 0, OPTION_FLAG, &calibrate, NULL,
     "After the warm-up, pause between launches for about 20 s, to tell kernels' energy apart on a "
     "card whose sensor shows no beat"},
    {"calibrate-for", 0, OPTION_NUMBER, &job_options.trace.calibration_s, "SECONDS",
     "The same, for this long; four times as long halves the error"},
    {"cupti", 0, OPTION_TEXT, &job_options.trace.cupti, "FILE",
     "The libcupti to use where the program has loaded none"},
    {"max-size", 0, OPTION_SIZE, &job_options.max_bytes, "SIZE",
     "Past this size keep only totals and thinned telemetry (default: 1G)"},
    {"quiet", 'q', OPTION_FLAG, &quiet, NULL, "Print no report"},
    {0},
};

/* What is given must be possible with as much tracing as was chosen. */
static int check_tracing(struct error *error)
{
    struct trace_options *trace = &job_options.trace;
    if (!(trace_pct >= least_trace_pct && trace_pct <= 100))
        return fail(error, ERROR_ARGUMENT, "--trace-share must be from %g to 100 percent", least_trace_pct);
    trace->share = trace_pct < 100 ? trace_pct / 100 : 0;
    const char *less = job_options.no_trace ? "--no-trace" : trace->share > 0 ? "--trace-share" : NULL;
    const char *more = trace->calibration_s > 0                   ? "--calibrate"
                       : trace->operators                         ? "--operators"
                       : trace->whole_graphs                      ? "--whole-graphs"
                       : trace->api_trace                         ? "--api-trace"
                       : job_options.no_trace && trace->share > 0 ? "--trace-share"
                                                                  : NULL;
    const char *of_cuda = more ? more : trace->cupti ? "--cupti" : NULL;
    if (of_cuda && cuda_check(of_cuda, error))
        return error->code;
    if (less && more)
        return fail(error, ERROR_ARGUMENT, "choose one of %s and %s", less, more);
    if (trace->operators && trace->no_ranges)
        return fail(error, ERROR_ARGUMENT, "choose one of --no-ranges and --operators");
    return trace->share > 0 ? cuda_check("--trace-share", error) : 0;
}

static int check_options(char path[PATH_MAX], struct error *error)
{
    static char cupti[PATH_MAX];
    if (job_options.max_bytes < MIN_MAX_BYTES)
        return fail(error, ERROR_ARGUMENT, "--max-size must be at least 256K");
    if (calibrate && job_options.trace.calibration_s <= 0)
        job_options.trace.calibration_s = usual_calibration_s;
    if (check_tracing(error))
        return error->code;
    if (job_options.trace.cupti && !file_real_path(job_options.trace.cupti, cupti))
        return fail(error, ERROR_ARGUMENT, "cannot use --cupti %s: %s", job_options.trace.cupti,
                    strerror(errno));
    if (job_options.trace.cupti)
        job_options.trace.cupti = cupti;
    return report_options_check(error)
               ? error->code
               : path_expand(output ? output : "gputally.tally", getpid(), path, error);
}

static int run(int count, char **arguments)
{
    struct error error;
    struct job job;
    char path[PATH_MAX];
    if (!count)
        return cli_usage("name the command to run");
    if (check_options(path, &error))
        return cli_fail(&error);
    job_options.command = arguments;
    job_options.path = path;
    job_options.policy = force ? PATH_OVERWRITE : PATH_NEXT_FREE;
    job_options.path_is_default = !output;
    if (job_run(&job, &job_options, &error)) {
        job_close(&job);
        return exit_status_of_failure(&job, &error);
    }
    /* A script that named the file would otherwise go on to read an old one. */
    if (quiet && *job.path && strcmp(job.path, path) != 0 && (output || path_name(job.path) != job.path)) {
        error_set(&error, ERROR_EXISTS,
                  file_exists(path) ? "%s exists, so the recording is %s; --force would replace it"
                                    : "%s cannot be written, so the recording is %s",
                  path, job.path);
        cli_warn(error.message);
    }
    if (quiet && !job.saved)
        cli_warn("no complete recording was saved");
    if (!quiet &&
        report_options_print(recorder_result(job.recorder), *job.path ? job.path : NULL, stderr, &error))
        cli_warn(error.message);
    job_close(&job);
    return launch_end_alike(job.end);
}

const struct command run_command = {
    .name = "run",
    .summary = "Run a program, and report its GPU time, energy and kernels",
    .arguments = "-- COMMAND...",
    .example = "gputally run -o train.tally -- python train.py",
    .options = {options, format_options, report_options_options},
    .runs_a_program = true,
    .run = run,
};
