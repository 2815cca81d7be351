#include "import/importer.h"

#include <string.h>

/* Rows are sorted in runs of this many, so that even a shuffled file gives chunks that overlap little. */
enum { ROWS_PER_COMMIT = 1 << 19 };

int importer_open(struct importer *importer, const char *path, const char *title, struct error *error)
{
    *importer = (struct importer){0};
    if (!catalog_init(&importer->catalog))
        return fail_memory(error);
    struct run *run = &importer->catalog.run;
    run->source = "import";
    run->writer = GPUTALLY_VERSION;
    run->title = catalog_text(&importer->catalog, title);
    run->start_ns = MAX_TIME_NS;
    return writer_open(path, &importer->writer, error);
}

static int commit(struct importer *importer, struct error *error)
{
    return writer_commit(importer->writer, &(struct commit){.catalog = &importer->catalog}, error);
}

int importer_finish(struct importer *importer, int status, struct error *error)
{
    importer->catalog.run.finished = true;
    if (!status && !importer->rows)
        status =
            fail(error, ERROR_FORMAT, "%s holds no readings and no activities", importer->catalog.run.title);
    if (!status)
        status = commit(importer, error);
    writer_close(importer->writer);
    keys_free(&importer->processes);
    keys_free(&importer->holds);
    catalog_free(&importer->catalog);
    return status;
}

int importer_gpu(struct importer *importer, int64_t index, int16_t *gpu, struct error *error)
{
    int32_t id = catalog_find_gpu(&importer->catalog, (int32_t)index);
    if (id == NONE)
        id = catalog_add_gpu(&importer->catalog, (int32_t)index);
    *gpu = (int16_t)id;
    return id == NONE ? fail(error, ERROR_FORMAT, "there are more than %d GPUs, which is the limit", MAX_GPUS)
                      : 0;
}

int importer_process(struct importer *importer, int64_t pid, int32_t *process, struct error *error)
{
    *process = keys_intern(&importer->processes, (struct key){{(int32_t)pid}});
    if (*process < 0 || ((size_t)*process == importer->catalog.processes.count &&
                         catalog_add_process(&importer->catalog, pid) == NONE))
        return fail_memory(error);
    return 0;
}

/* An import has no list of contexts. A process is known to hold the card from its first row to its last. */
static bool extend_hold(struct importer *importer, int32_t process, int32_t gpu, int64_t start_ns,
                        int64_t end_ns)
{
    if (process == NONE || gpu == NONE)
        return true;
    int32_t id = keys_intern(&importer->holds, (struct key){{process, gpu}});
    if (id < 0 || ((size_t)id == importer->catalog.holds.count &&
                   catalog_add_hold(&importer->catalog, process, gpu, start_ns) == NONE))
        return false;
    struct hold *hold = &importer->catalog.holds.items[id];
    hold->start_ns = MIN(hold->start_ns, start_ns);
    hold->end_ns = MAX(hold->end_ns, end_ns);
    return true;
}

static int add_row(struct importer *importer, enum stream stream, const void *row, int64_t end_ns,
                   struct error *error)
{
    struct run *run = &importer->catalog.run;
    run->start_ns = MIN(run->start_ns, *(const int64_t *)row);
    run->end_ns = MAX(run->end_ns, end_ns);
    importer->rows++;
    if (!writer_add(importer->writer, stream, row, 1))
        return fail_memory(error);
    return writer_queued(importer->writer, stream) >= ROWS_PER_COMMIT ? commit(importer, error) : 0;
}

int importer_add_event(struct importer *importer, struct event event, const char *name, struct error *error)
{
    if (event.end_ns < event.start_ns || !event.end_ns ||
        (!event.start_ns && event.end_ns > INT64_C(1000000000000000000))) {
        importer_skip(importer, "bad-records",
                      "Activities whose times are zero, or that end before they start, are left out.");
        return 0;
    }
    char default_name[32];
    if (!*name)
        event_default_name(&event, default_name);
    event.name = names_intern(&importer->catalog.names, *name ? name : default_name);
    if (event.name < 0 || !extend_hold(importer, event.process, event.gpu, event.start_ns, event.end_ns))
        return fail_memory(error);
    importer->catalog.processes.items[event.process].traced |= event_is_gpu_work(&event);
    return add_row(importer, STREAM_EVENTS, &event, event.end_ns, error);
}

int importer_add_sample(struct importer *importer, const struct sample *sample, struct error *error)
{
    if (!extend_hold(importer, sample->process, sample->gpu, sample->time_ns, sample->time_ns))
        return fail_memory(error);
    return add_row(importer, STREAM_SAMPLES, sample, sample->time_ns, error);
}

void importer_skip(struct importer *importer, const char *kind, const char *reason)
{
    catalog_mark(&importer->catalog, (struct mark){.kind = kind, .count = 1, .gpu = NONE, .process = NONE},
                 "%s", reason);
}
