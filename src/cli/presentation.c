#include "cli/presentation.h"

#include "base/text.h"
#include "view/report_text.h"

#include <string.h>

static bool as_json, as_csv;
static const char *table_name;
static int table = NONE;
static struct report_style style;

const struct option_spec presentation_options[] = {
    {"json", 0, OPTION_FLAG, &as_json, NULL, "Print the report as JSON"},
    {"csv", 0, OPTION_FLAG, &as_csv, NULL, "Print one table as CSV: the kernels, or that of --table"},
    {"table", 0, OPTION_TEXT, &table_name, "NAME",
     "Print one table whole: summary, gpus, processes, kernels, copies, api_calls, loads, ranges or notes"},
    {"top", 0, OPTION_COUNT, &style.top, "N", "List this many rows in text"},
    {"full-names", 0, OPTION_FLAG, &style.full_names, NULL, "Do not shorten names"},
    {0},
};

int presentation_check(struct error *error)
{
    if (as_json && as_csv)
        return fail(error, ERROR_ARGUMENT, "choose one of --json and --csv");
    char known[256] = "";
    for (int which = 0; table_name && which < TABLE_COUNT; which++) {
        text_append(known, sizeof known, "%s%s", which ? ", " : "", report_tables[which].name);
        if (strcmp(table_name, report_tables[which].name) == 0)
            table = which;
    }
    return table_name && table == NONE
               ? fail(error, ERROR_ARGUMENT, "there is no table '%s': choose one of %s", table_name, known)
               : 0;
}

static void print(const struct report *report, FILE *out)
{
    struct terminal terminal = terminal_of(out);
    struct table rows = report_table(report, table == NONE ? TABLE_KERNELS : table);
    if (as_csv)
        table_print_csv(&rows, out);
    else if (as_json && table == NONE)
        report_write_json(report, out);
    else if (as_json)
        table_write_json(&rows, NULL, &(struct json){.out = out, .indented_depth = 1});
    else if (table == NONE)
        report_print_text(report, &terminal, &style);
    else
        report_print_table(report, table, &terminal, &style);
    /* A lone table has no place for the notes, and its figures may be wrong without them. */
    if ((as_csv || table != NONE) && table != TABLE_NOTES && out != stderr) {
        terminal = terminal_of(stderr);
        report_print_notes(report, &terminal);
    }
}

int presentation_print(struct timeline *timeline, const char *path, FILE *out, struct error *error)
{
    struct report report;
    style.path = path;
    int status = report_build(timeline, &report, error);
    if (!status)
        print(&report, out);
    report_free(&report);
    return status;
}
