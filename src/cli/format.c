/* The choice between text, CSV and JSON. */
#include "cli/format.h"

static bool as_json, as_csv;

const struct option_spec format_options[] = {
    {"json", 0, OPTION_FLAG, &as_json, NULL, "Print JSON"},
    {"csv", 0, OPTION_FLAG, &as_csv, NULL, "Print CSV"},
    {0},
};

int format_check(struct error *error)
{
    return as_json && as_csv ? fail(error, ERROR_ARGUMENT, "choose one of --json and --csv") : 0;
}

enum table_format format_chosen(void)
{
    return as_json ? FORMAT_JSON : as_csv ? FORMAT_CSV : FORMAT_TEXT;
}
