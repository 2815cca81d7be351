#include "import/tables.h"

#include "base/parse.h"
#include "base/text.h"
#include "import/sheet.h"
#include "model/metric.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum { MAX_METRICS = 4096 };

static int read_gpu(struct importer *importer, const struct sheet *sheet, int column, int16_t *gpu,
                    struct error *error)
{
    int64_t index;
    return sheet_integer(sheet, column, INT32_MAX, &index, error) ? error->code
                                                                  : importer_gpu(importer, index, gpu, error);
}

static int read_process(struct importer *importer, const struct sheet *sheet, int column, int32_t *process,
                        struct error *error)
{
    int64_t pid;
    return sheet_integer(sheet, column, UINT32_MAX, &pid, error)
               ? error->code
               : importer_process(importer, pid, process, error);
}

static const char *const gpu_columns[] = {"gpu", "name", "uuid", NULL};

static int read_gpu_row(struct importer *importer, const struct sheet *sheet, struct error *error)
{
    enum { GPU, NAME, UUID };
    int16_t gpu = 0;
    if (read_gpu(importer, sheet, GPU, &gpu, error))
        return error->code;
    importer->catalog.gpus.items[gpu].name = catalog_text(&importer->catalog, sheet_text(sheet, NAME));
    importer->catalog.gpus.items[gpu].uuid = catalog_text(&importer->catalog, sheet_text(sheet, UUID));
    return 0;
}

static int add_reading(struct importer *importer, const struct sample *sample, struct error *error)
{
    if (sample->metric < METRIC_COUNT &&
        (sample->value < 0 || sample->value > metric_table[sample->metric].max)) {
        importer_skip(importer, "bad-readings",
                      "Readings that cannot be right, such as negative power, are left out.");
        return 0;
    }
    return importer_add_sample(importer, sample, error);
}

static const char *const sample_columns[] = {"time_ns", "gpu", "metric", "value", NULL};

static int read_sample_row(struct importer *importer, const struct sheet *sheet, struct error *error)
{
    enum { TIME, GPU, METRIC, VALUE };
    struct sample sample = {.process = NONE};
    char *name = sheet_text(sheet, METRIC);
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (sheet_integer(sheet, TIME, MAX_TIME_NS, &sample.time_ns, error) ||
        sheet_number(sheet, VALUE, &sample.value, error) ||
        read_gpu(importer, sheet, GPU, &sample.gpu, error))
        return error->code;
    int32_t metric = *name ? names_intern(&importer->catalog.metrics, name) : NONE;
    if (metric < 0 || metric >= MAX_METRICS)
        return sheet_reject(sheet, METRIC, "a name such as power_w, and one of at most 4096", error);
    sample.metric = (uint16_t)metric;
    return add_reading(importer, &sample, error);
}

static const char *const process_sample_columns[] = {"time_ns",         "gpu", "pid", "util_pct",
                                                     "memory_util_pct", NULL};

static int read_process_sample_row(struct importer *importer, const struct sheet *sheet, struct error *error)
{
    enum { TIME, GPU, PID, UTIL, MEMORY_UTIL };
    struct sample sample;
    if (sheet_integer(sheet, TIME, MAX_TIME_NS, &sample.time_ns, error) ||
        read_gpu(importer, sheet, GPU, &sample.gpu, error) ||
        read_process(importer, sheet, PID, &sample.process, error))
        return error->code;
    for (int column = UTIL; column <= MEMORY_UTIL; column++) {
        sample.metric = column == UTIL ? METRIC_PROCESS_UTIL : METRIC_PROCESS_MEMORY_UTIL;
        if (sheet_number(sheet, column, &sample.value, error) ||
            (!isnan(sample.value) && add_reading(importer, &sample, error)))
            return error->code;
    }
    return 0;
}

enum {
    START,
    END,
    GPU,
    PID,
    KIND,
    NAME,
    STREAM,
    CONTEXT,
    THREAD,
    CORRELATION,
    GRAPH,
    SHARED,
    REGISTERS,
    BYTES,
    GRID,
    BLOCK,
    COPY_KIND,
    MEMORY_KINDS
};

static const char *const activity_columns[] = {
    "start_ns",  "end_ns",         "gpu",      "pid",          "kind",      "name",  "stream", "context",
    "thread",    "correlation_id", "graph_id", "shared_bytes", "registers", "bytes", "grid",   "block",
    "copy_kind", "memory_kinds",   NULL};

/* One to three numbers with anything else between them: 128, 128x1x1 or (128 1 1). */
static int read_dimensions(const struct sheet *sheet, int column, uint32_t max, uint32_t dimensions[3],
                           struct error *error)
{
    static const char between[] = " xX*,;()[]";
    char *at = sheet_text(sheet, column);
    for (int axis = 0; axis < 3; axis++) {
        at += strspn(at, between);
        unsigned long long size = isdigit((unsigned char)*at) ? strtoull(at, &at, 10) : axis && dimensions[0];
        if (size > max)
            return sheet_reject(sheet, column, "sizes that CUDA allows", error);
        dimensions[axis] = (uint32_t)size;
    }
    return at[strspn(at, between)] ? sheet_reject(sheet, column, "up to three sizes, such as 128x1x1", error)
                                   : 0;
}

/* A copy's source and target, as in pageable>device, or a memset's target. Unknown words are unknown kinds.
 */
static void read_memory_kinds(char *text, struct event *event)
{
    char *rest = NULL;
    for (char *word = strtok_r(text, " >,;/:", &rest); word; word = strtok_r(NULL, " >,;/:", &rest)) {
        size_t length = strlen(word);
        if (word[length - 1] == '-')
            word[length - 1] = '\0';
        if (!*word || strcasecmp(word, "to") == 0)
            continue;
        event->source_memory = event->target_memory;
        event->target_memory = MEMORY_KIND_COUNT - 1;
        while (event->target_memory && strcasecmp(word, memory_kind_names[event->target_memory]) != 0)
            event->target_memory--;
    }
}

static int read_details(const struct sheet *sheet, struct event *event, struct error *error)
{
    int64_t numbers[BYTES + 1];
    uint32_t block[3];
    for (int column = STREAM; column <= BYTES; column++)
        if (sheet_optional_integer(sheet, column,
                                   column == REGISTERS                   ? UINT16_MAX
                                   : column == BYTES || column == THREAD ? INT64_MAX
                                                                         : UINT32_MAX,
                                   &numbers[column], error))
            return error->code;
    if (read_dimensions(sheet, GRID, UINT32_MAX, event->grid, error) ||
        read_dimensions(sheet, BLOCK, UINT16_MAX, block, error) ||
        sheet_choice(sheet, COPY_KIND, copy_kind_names, COPY_KIND_COUNT, &event->copy_kind, error))
        return error->code;
    event->stream = (uint32_t)numbers[STREAM];
    event->context = (uint32_t)numbers[CONTEXT];
    event->thread = (uint32_t)numbers[THREAD];
    event->correlation = (uint32_t)numbers[CORRELATION];
    event->graph = (uint32_t)numbers[GRAPH];
    event->shared_bytes = (uint32_t)numbers[SHARED];
    event->registers = (uint16_t)numbers[REGISTERS];
    event->bytes = (uint64_t)numbers[BYTES];
    for (int axis = 0; axis < 3; axis++)
        event->block[axis] = (uint16_t)block[axis];
    read_memory_kinds(sheet_text(sheet, MEMORY_KINDS), event);
    return 0;
}

static int read_activity_row(struct importer *importer, const struct sheet *sheet, struct error *error)
{
    struct event event = {.gpu = NONE};
    if (sheet_integer(sheet, START, MAX_TIME_NS, &event.start_ns, error) ||
        sheet_integer(sheet, END, MAX_TIME_NS, &event.end_ns, error) ||
        sheet_choice(sheet, KIND, event_kind_names, EVENT_SWITCH_IN, &event.kind, error) ||
        read_details(sheet, &event, error) || read_process(importer, sheet, PID, &event.process, error) ||
        (event_is_gpu_work(&event) && read_gpu(importer, sheet, GPU, &event.gpu, error)))
        return error->code;
    return importer_add_event(importer, event, sheet_text(sheet, NAME), error);
}

static const char *const switch_columns[] = {"time_ns", "direction", "gpu", "pid", NULL};

static int read_switch_row(struct importer *importer, const struct sheet *sheet, struct error *error)
{
    enum { TIME, DIRECTION };
    struct event event = {0};
    if (sheet_integer(sheet, TIME, MAX_TIME_NS, &event.start_ns, error) ||
        sheet_choice(sheet, DIRECTION, event_kind_names + EVENT_SWITCH_IN, 2, &event.kind, error) ||
        read_gpu(importer, sheet, GPU, &event.gpu, error) ||
        read_process(importer, sheet, PID, &event.process, error))
        return error->code;
    event.kind += EVENT_SWITCH_IN;
    event.end_ns = event.start_ns;
    return importer_add_event(importer, event, "", error);
}

struct plain_table {
    const char *file;
    const char *const *columns;
    int required;
    int (*read_row)(struct importer *importer, const struct sheet *sheet, struct error *error);
};

static const struct plain_table plain_tables[] = {
    {"gpus.csv", gpu_columns, 1, read_gpu_row},
    {"samples.csv", sample_columns, 4, read_sample_row},
    {"activities.csv", activity_columns, 6, read_activity_row},
    {"process_samples.csv", process_sample_columns, 4, read_process_sample_row},
    {"switches.csv", switch_columns, 4, read_switch_row},
};

static int read_table(struct importer *importer, const struct plain_table *table, const char *path,
                      struct error *error)
{
    struct sheet sheet;
    bool found = false;
    int status = sheet_open(&sheet, path, table->columns, table->required, error);
    while (!status && !(status = sheet_next(&sheet, &found, error)) && found) {
        if (sheet.csv.unterminated && sheet.csv.fields.count < sheet.header_width)
            importer_skip(importer, "cut-row", "The last row of a file is cut off, and is left out.");
        else
            status = table->read_row(importer, &sheet, error);
    }
    sheet_close(&sheet);
    return status;
}

int tables_import(struct importer *importer, const char *folder, struct error *error)
{
    struct stat status;
    if (stat(folder, &status) != 0)
        return fail(error, ERROR_IO, "cannot read %s: %s", folder, strerror(errno));
    if (!S_ISDIR(status.st_mode))
        return fail(error, ERROR_FORMAT,
                    "%s is not a folder: give the folder that holds samples.csv or activities.csv", folder);
    int found = 0;
    for (size_t i = 0; i < COUNT_OF(plain_tables); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, plain_tables[i].file);
        if (stat(path, &status) != 0 && errno == ENOENT)
            continue;
        found++;
        if (read_table(importer, &plain_tables[i], path, error))
            return error->code;
    }
    return found ? 0
                 : fail(error, ERROR_FORMAT,
                        "%s holds none of samples.csv, activities.csv, process_samples.csv, switches.csv and "
                        "gpus.csv",
                        folder);
}
