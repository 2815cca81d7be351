#include "base/path.h"
#include "cli/cli.h"
#include "import/nvvp.h"
#include "import/tables.h"

#include <sys/stat.h>
#include <unistd.h>

static const char *output, *title;
static bool force;

static const struct option_spec options[] = {
    {"output", 'o', OPTION_TEXT, &output, "FILE", "The recording to write"},
    {"force", 0, OPTION_FLAG, &force, NULL, "Replace FILE if it exists"},
    {"title", 0, OPTION_TEXT, &title, "TEXT", "What reports call the recording (default: the source's name)"},
    {0},
};

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static int import(const char *source, const char *path, struct error *error)
{
    struct importer importer;
    int status = importer_open(&importer, path, title ? title : source, error);
    if (!status)
        status =
            is_file(source) ? nvvp_import(&importer, source, error) : tables_import(&importer, source, error);
    array_each (mark, &importer.catalog.marks) {
        char warning[sizeof error->message];
        snprintf(warning, sizeof warning, "%s (%lld in all)", mark->text, (long long)mark->count);
        cli_warn(warning);
    }
    return importer_finish(&importer, status, error);
}

static int run(int count, char **arguments)
{
    if (count != 1 || !output)
        return cli_usage("name one folder or file, and the recording to write with -o");
    struct error error;
    struct draft draft;
    char path[PATH_MAX];
    if (path_expand(output, getpid(), path, &error) || draft_begin(&draft, path, force, &error) ||
        draft_finish(&draft, import(arguments[0], draft.path, &error), &error))
        return cli_fail(&error);
    return EXIT_SUCCESS;
}

const struct command import_command = {
    .name = "import",
    .summary = "Make a recording from a folder of plain tables, or from nvprof's .nvvp file",
    .arguments = "SOURCE -o FILE",
    .example = "gputally import readings/ -o readings.tally",
    .options = {options},
    .run = run,
};
