#include "cli/presentation.h"

#include "base/parse.h"
#include "base/text.h"
#include "cli/format.h"
#include "view/report_text.h"

#include <string.h>

static const char *table_name;
static const char *per_list;
static int table = NONE;
static struct {
    char unit[64];
    double count;
} per[8];
static size_t per_count;
static struct report_style style;

const struct option_spec presentation_options[] = {

    {"table", 0, OPTION_TEXT, &table_name, "NAME",
     "Print one table whole (for --csv the default is kernels): summary, gpus, processes, groups, kernels, "
     "copies, "
     "api_calls, loads, ranges, per or notes"},
    GROUPING_OPTION,
    {"per", 0, OPTION_LIST, &per_list, "UNIT=COUNT",
     "Give the energy for each unit of work, as in token=50000; may be repeated"},
    {"top", 0, OPTION_COUNT, &style.top, "N", "List this many rows in text"},
    {"full-names", 0, OPTION_FLAG, &style.full_names, NULL, "Do not shorten names"},
    {0},
};

static int parse_per(struct error *error)
{
    for (const char *at = per_list; at && *at; at += *at == ',') {
        if (per_count == COUNT_OF(per))
            return fail(error, ERROR_ARGUMENT, "--per takes at most %zu units", COUNT_OF(per));
        char *unit = per[per_count].unit;
        snprintf(unit, sizeof per[0].unit, "%.*s", (int)strcspn(at, ","), at);
        char *count = strchr(unit, '=');
        if (!count || count == unit || !parse_number(count + 1, &per[per_count].count) ||
            per[per_count].count <= 0)
            return fail(error, ERROR_ARGUMENT,
                        "--per needs a unit and a count above 0, as in token=50000, not '%s'", unit);
        *count = '\0';
        per_count++;
        at += strcspn(at, ",");
    }
    return 0;
}

int presentation_check(struct error *error)
{
    if (parse_per(error) || format_check(error) || grouping_check(error))
        return error->code;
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
    struct table rows = report_table(report, table != NONE      ? table
                                             : report->grouping ? TABLE_GROUPS
                                                                : TABLE_KERNELS);
    enum table_format format = format_chosen();
    if (format == FORMAT_JSON && table == NONE)
        report_write_json(report, true, out);
    else if (format != FORMAT_TEXT)
        table_print(&rows, format, out);
    else if (table == NONE)
        report_print_text(report, &terminal, &style);
    else
        report_print_table(report, table, &terminal, &style);
    /* A lone table has no place for the notes, and its figures may be wrong without them. */
    if ((format == FORMAT_CSV || table != NONE) && table != TABLE_NOTES && out != stderr) {
        terminal = terminal_of(stderr);
        report_print_notes(report, &terminal);
    }
}

int presentation_print(struct timeline *timeline, const char *path, FILE *out, struct error *error)
{
    struct report report;
    style.path = path;
    int status = report_build(timeline, &report, error);
    if (!status && !processes_group(&report, grouping_chosen()))
        status = fail_memory(error);
    for (size_t i = 0; i < per_count && !status; i++)
        status = report_add_per(&report, per[i].unit, per[i].count) ? 0 : fail_memory(error);
    if (!status)
        print(&report, out);
    report_free(&report);
    return status;
}
