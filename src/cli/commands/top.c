#include "tui/top.h"

#include "cli/common/cli.h"
#include "cli/common/format_options.h"
#include "cli/common/inputs.h"
#include "cli/common/live_options.h"
#include "model/gpu_list.h"
#include "os/command/interrupt.h"
#include "os/path.h"
#include "text/text.h"
#include "trace/cuda_support.h"
#include "tui/loader.h"
#include "tui/screen.h"

#include <string.h>

static const struct option_spec options[] = {GROUPING_OPTION, {0}};

static bool interrupted(void)
{
    return !interrupt_sleep_until(0);
}

static int open_source(int count, char **paths, struct top_options *top, struct error *error)
{
    struct live_options live = loader_live_options();
    live.may_trace = cuda_is_traceable;
    if (grouping_check(error) || live_options_choose(&live, error))
        return error->code;
    if (!count)
        return screen_check(error) ? error->code : live_open(&live, &top->live, error);
    if (live.all_users || live.trace)
        return fail(error, ERROR_ARGUMENT, "%s is for the live view; a recording has what it has",
                    live.trace ? "--trace" : "--all-users");
    top->gpus = live.gpus;
    if (inputs_open(count, paths, &top->recording, error) ||
        (top->gpus && gpu_list_check(top->gpus, top->recording->catalog, 0, error)))
        return error->code;
    return screen_check(error);
}

static int run(int count, char **arguments)
{
    struct error error;
    char title[256] = "";
    for (int i = 0; i < count; i++)
        text_append(title, sizeof title, "%s%s", i ? " " : "", path_name(arguments[i]));
    struct top_options top = {.title = title, .grouping = grouping_chosen(), .interrupted = interrupted};
    int status = open_source(count, arguments, &top, &error);
    if (!status) {
        interrupt_defer();
        /* Ctrl-\ would end the program with the terminal in disorder. */
        interrupt_defer_quitting();
        status = top_run(&top, &error);
    }
    live_close(top.live);
    if (top.recording)
        top.recording->close(top.recording);
    return status ? cli_fail(&error) : EXIT_SUCCESS;
}

const struct command top_command = {
    .name = "top",
    .summary = "Watch the GPUs and who uses them, or play a recording back",
    .arguments = "[FILE...]",
    .example = "gputally top --by user",
    .options = {options, live_option_table},
    .run = run,
};
