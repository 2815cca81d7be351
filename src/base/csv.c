#include "base/csv.h"

#include "base/text.h"

#include <errno.h>
#include <string.h>

/* The separator is the candidate that the start of the file's first line holds most often. */
static char find_separator(const char *head)
{
    char best = ',';
    size_t best_count = 0;
    head += strspn(head, "\r\n");
    size_t length = strcspn(head, "\r\n");
    for (const char *candidate = ",;\t"; *candidate; candidate++) {
        size_t count = 0;
        for (size_t i = 0; i < length; i++)
            count += head[i] == *candidate;
        if (count > best_count) {
            best = *candidate;
            best_count = count;
        }
    }
    return best;
}

int csv_open(struct csv_reader *reader, const char *path, struct error *error)
{
    *reader = (struct csv_reader){.path = path, .in = fopen(path, "rbe")};
    if (!reader->in)
        return fail(error, ERROR_IO, "cannot read %s: %s", path, strerror(errno));
    char head[1024] = "";
    fread(head, 1, sizeof head - 1, reader->in);
    if (text_starts_with(head, "\xff\xfe") || text_starts_with(head, "\xfe\xff"))
        return fail(error, ERROR_FORMAT, "%s is UTF-16 text: save it as UTF-8", path);
    long start = text_starts_with(head, "\xef\xbb\xbf") ? 3 : 0;
    reader->separator = find_separator(head + start);
    if (ferror(reader->in) || fseek(reader->in, start, SEEK_SET) != 0)
        return fail(error, ERROR_IO, "cannot read %s: %s", path, strerror(errno));
    return 0;
}

/* Where the reading of one row stands. The fields lie in reader->text, each after a NUL. */
struct row_state {
    size_t field_start, quoted_end;
    size_t fields;
    bool in_quotes, has_content;
};

static bool end_field(struct csv_reader *reader, struct row_state *row)
{
    size_t keep = MAX(row->field_start, row->quoted_end);
    while (reader->text.count > keep && strchr(" \t", reader->text.items[reader->text.count - 1]))
        reader->text.count--;
    row->has_content |= reader->text.count > row->field_start;
    row->field_start = reader->text.count + 1;
    row->fields++;
    return array_push(&reader->text, '\0');
}

static bool next_is(FILE *in, int wanted)
{
    int next = getc_unlocked(in);
    if (next != wanted)
        ungetc(next, in);
    return next == wanted;
}

static bool take_character(struct csv_reader *reader, struct row_state *row, int c)
{
    bool at_field_start = reader->text.count == row->field_start;
    if (row->in_quotes) {
        if (c == '"' && !next_is(reader->in, '"')) {
            row->in_quotes = false;
            row->quoted_end = reader->text.count;
            return true;
        }
        reader->lines_read += c == '\n';
    } else if (c == reader->separator) {
        return end_field(reader, row);
    } else if (at_field_start && (c == '"' || c == ' ' || c == '\t')) {
        row->in_quotes = c == '"';
        return true;
    }
    return array_push(&reader->text, (char)c);
}

static int read_row(struct csv_reader *reader, struct row_state *row, struct error *error)
{
    reader->text.count = 0;
    reader->line = ++reader->lines_read;
    int c;
    while ((c = getc_unlocked(reader->in)) != EOF && (row->in_quotes || (c != '\n' && c != '\r'))) {
        if (c == '\0')
            return fail(error, ERROR_FORMAT, "%s line %ld holds a NUL byte: this is not a text file",
                        reader->path, reader->line);
        if (reader->text.count >= CSV_MAX_ROW_BYTES || row->fields >= CSV_MAX_COLUMNS)
            return fail(error, ERROR_FORMAT, "%s line %ld is past the limit of 1 MiB or %d columns",
                        reader->path, reader->line, CSV_MAX_COLUMNS);
        if (!take_character(reader, row, c))
            return fail_memory(error);
    }
    if (c == '\r')
        next_is(reader->in, '\n');
    if (ferror(reader->in))
        return fail(error, ERROR_IO, "cannot read %s: %s", reader->path, strerror(errno));
    if (row->in_quotes && reader->lines_read > reader->line)
        return fail(error, ERROR_FORMAT, "%s line %ld opens a quote that is never closed", reader->path,
                    reader->line);
    reader->unterminated = c == EOF;
    return end_field(reader, row) ? 0 : fail_memory(error);
}

int csv_next(struct csv_reader *reader, struct error *error)
{
    struct row_state row = {0};
    reader->fields.count = 0;
    while (!row.has_content) {
        if (reader->unterminated)
            return 0;
        row = (struct row_state){0};
        if (read_row(reader, &row, error))
            return error->code;
    }
    char *field = reader->text.items;
    for (size_t i = 0; i < row.fields; i++, field += strlen(field) + 1)
        if (!array_push(&reader->fields, field))
            return fail_memory(error);
    return 0;
}

void csv_close(struct csv_reader *reader)
{
    if (reader->in)
        fclose(reader->in);
    array_free(&reader->fields);
    array_free(&reader->text);
    reader->in = NULL;
}

void csv_write_text(FILE *out, const char *text)
{
    bool quoted = text[strcspn(text, ",;\"\r\n\t ")] != '\0';
    if (quoted)
        fputc('"', out);
    if (*text && strchr("=+-@\t\r", *text))
        fputc('\'', out);
    while (*text) {
        int32_t codepoint;
        size_t length = text_decode(text, &codepoint);
        bool control =
            (codepoint < 0x20 && !strchr("\t\r\n", *text)) || (codepoint >= 0x7f && codepoint < 0xa0);
        if (codepoint == '"')
            fputc('"', out);
        fwrite(control ? "?" : text, 1, control ? 1 : length, out);
        text += length;
    }
    if (quoted)
        fputc('"', out);
}
