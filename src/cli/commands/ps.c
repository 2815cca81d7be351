#include "cli/common/cli.h"
#include "cli/common/format_options.h"
#include "cli/common/live_options.h"
#include "view/live_tables.h"
#include "view/report/text.h"

/* A window's traced work is held in memory. */
static const double max_window_s = 300;

static double window_s;

static const struct option_spec options[] = {
    {"window", 'w', OPTION_NUMBER, &window_s, "SECONDS",
     "Measure for this long from now (default: the last two seconds, with --trace the next two, and on "
     "Windows the next one)"},
    GROUPING_OPTION,
    FACTOR_OPTIONS,
    {0},
};

static bool print(struct report *report)
{
    if (!processes_group(report, grouping_chosen()))
        return false;
    report_apply_factors(report, given_factors);
    if (format_chosen() == FORMAT_JSON) {
        report_write_json(report, false, stdout);
        return true;
    }
    struct terminal terminal = terminal_of(stdout), errors = terminal_of(stderr);
    struct table table = report_table(report, report->grouping ? TABLE_GROUPS : TABLE_PROCESSES);
    if (format_chosen() == FORMAT_CSV)
        table_print_csv(&table, stdout);
    else if (!live_print_processes(report, &terminal))
        return false;
    fflush(stdout);
    report_print_notes(report, &errors);
    return true;
}

static int run(int count, char **arguments)
{
    struct error error;
    struct live_report now;
    if (count)
        return cli_usage("'%s' is not an option; for a recording, use `gputally report`", arguments[0]);
    if (window_s > max_window_s || (window_s > 0 && window_s < 0.1))
        return cli_usage(
            "--window must be from 0.1 to %g; for longer, record with `gputally monitor -o FILE`",
            max_window_s);
    if (format_check(&error) || grouping_check(&error))
        return cli_fail(&error);
    int status = live_report_take((int64_t)(window_s * 1e9), &now, &error);
    if (!status && !print(&now.report))
        status = fail_memory(&error);
    live_report_free(&now);
    return status ? cli_fail(&error) : EXIT_SUCCESS;
}

const struct command ps_command = {
    .name = "ps",
    .summary = "List the processes on the GPUs, with their shares of time and power",
    .arguments = "",
    .example = "gputally ps --window 5 --by user",
    .options = {options, live_option_table, format_options},
    .run = run,
};
