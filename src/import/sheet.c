#include "import/sheet.h"

#include "base/parse.h"
#include "base/text.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum { MAX_TITLE_LINES = 20 };

/* Returns the first required name that the current row lacks, or NULL. */
static const char *match_header(struct sheet *sheet, int required)
{
    const char *missing = NULL;
    sheet->header_width = sheet->csv.fields.count;
    for (int column = 0; sheet->names[column]; column++) {
        sheet->positions[column] = -1;
        for (size_t position = sheet->csv.fields.count; position-- > 0;)
            if (strcasecmp(text_trim(sheet->csv.fields.items[position]), sheet->names[column]) == 0)
                sheet->positions[column] = (int)position;
        if (column < required && sheet->positions[column] < 0 && !missing)
            missing = sheet->names[column];
    }
    return missing;
}

int sheet_open(struct sheet *sheet, const char *path, const char *const *names, int required,
               struct error *error)
{
    *sheet = (struct sheet){.names = names};
    if (csv_open(&sheet->csv, path, error))
        return error->code;
    const char *missing = NULL;
    for (int line = 0; line < MAX_TITLE_LINES; line++) {
        if (csv_next(&sheet->csv, error))
            return error->code;
        if (!sheet->csv.fields.count)
            break;
        const char *lacking = match_header(sheet, required);
        if (!lacking)
            return 0;
        missing = missing ? missing : lacking;
    }
    return missing ? fail(error, ERROR_FORMAT, "%s has no column '%s' in its header", path, missing) : 0;
}

int sheet_next(struct sheet *sheet, bool *found, struct error *error)
{
    do {
        if (csv_next(&sheet->csv, error))
            return error->code;
        *found = sheet->csv.fields.count > 0;
    } while (*found && strcasecmp(sheet_text(sheet, 0), sheet->names[0]) == 0);
    for (size_t extra = sheet->header_width; extra < sheet->csv.fields.count; extra++)
        if (*sheet->csv.fields.items[extra])
            return fail(
                error, ERROR_FORMAT,
                "%s line %ld has %zu cells and the header has %zu: put a cell that holds '%c' in quotes",
                sheet->csv.path, sheet->csv.line, sheet->csv.fields.count, sheet->header_width,
                sheet->csv.separator);
    return 0;
}

void sheet_close(struct sheet *sheet)
{
    csv_close(&sheet->csv);
}

char *sheet_text(const struct sheet *sheet, int column)
{
    static char empty[1];
    int position = sheet->positions[column];
    return position >= 0 && (size_t)position < sheet->csv.fields.count ? sheet->csv.fields.items[position]
                                                                       : empty;
}

int sheet_reject(const struct sheet *sheet, int column, const char *expected, struct error *error)
{
    return fail(error, ERROR_FORMAT, "%s line %ld: %s is '%.60s', but must be %s", sheet->csv.path,
                sheet->csv.line, sheet->names[column], sheet_text(sheet, column), expected);
}

int sheet_integer(const struct sheet *sheet, int column, int64_t max, int64_t *value, struct error *error)
{
    if (parse_integer(sheet_text(sheet, column), 0, max, value))
        return 0;
    char expected[64];
    snprintf(expected, sizeof expected, "a whole number from 0 to %lld", (long long)max);
    return sheet_reject(sheet, column, expected, error);
}

int sheet_optional_integer(const struct sheet *sheet, int column, int64_t max, int64_t *value,
                           struct error *error)
{
    *value = 0;
    return *sheet_text(sheet, column) ? sheet_integer(sheet, column, max, value, error) : 0;
}

int sheet_number(const struct sheet *sheet, int column, double *value, struct error *error)
{
    static const char *const missing[] = {"", "-", "nan", "na", "n/a", "null"};
    char text[64];
    text_copy(text, sizeof text, sheet_text(sheet, column));
    /* Where commas do not separate cells, they are decimal marks. */
    char *comma = sheet->csv.separator == ',' ? NULL : strchr(text, ',');
    if (comma)
        *comma = '.';
    if (parse_number(text, value))
        return 0;
    *value = NAN;
    for (size_t i = 0; i < COUNT_OF(missing); i++)
        if (text[0] == '[' || strcasecmp(text, missing[i]) == 0)
            return 0;
    return sheet_reject(sheet, column, "a number", error);
}

int sheet_choice(const struct sheet *sheet, int column, const char *const *words, int count, uint8_t *choice,
                 struct error *error)
{
    char expected[256] = "one of";
    for (*choice = 0; *choice < count; ++*choice)
        if (strcasecmp(sheet_text(sheet, column), words[*choice]) == 0)
            return 0;
    for (int i = 0; i < count; i++)
        if (*words[i])
            text_append(expected, sizeof expected, " %s%s", words[i], i + 1 < count ? "," : "");
    return sheet_reject(sheet, column, expected, error);
}
