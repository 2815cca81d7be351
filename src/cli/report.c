#include "cli/cli.h"
#include "cli/presentation.h"
#include "store/reader.h"

static int run(int count, char **arguments)
{
    struct error error;
    struct timeline *timeline;
    if (count != 1)
        return cli_usage("name one recording");
    if (presentation_check(&error) || reader_open(arguments[0], &timeline, &error))
        return cli_fail(&error);
    int status = presentation_print(timeline, NULL, stdout, &error);
    timeline->close(timeline);
    return status ? cli_fail(&error) : EXIT_SUCCESS;
}

const struct command report_command = {
    .name = "report",
    .summary = "Report on a recording",
    .arguments = "FILE",
    .example = "gputally report gputally.tally --table kernels --full-names",
    .options = {format_options, presentation_options},
    .run = run,
};
