#include "cli/sources.h"

#include "model/merge.h"
#include "store/reader.h"

static int open_source(const char *path, struct timeline **timeline, struct error *error)
{
    return reader_open(path, timeline, error);
}

int sources_open(int count, char **paths, struct timeline **timeline, struct error *error)
{
    if (count < 1)
        return fail(error, ERROR_ARGUMENT, "name at least one recording");
    if (count == 1)
        return open_source(paths[0], timeline, error);
    struct merge_part *parts = calloc((size_t)count, sizeof *parts);
    if (!parts)
        return fail_memory(error);
    size_t opened = 0;
    while (opened < (size_t)count && !open_source(paths[opened], &parts[opened].timeline, error)) {
        parts[opened].name = paths[opened];
        opened++;
    }
    int status;
    if (opened == (size_t)count) {
        status = timelines_merge(parts, opened, timeline, error);
    } else {
        status = error->code;
        while (opened--)
            parts[opened].timeline->close(parts[opened].timeline);
    }
    free(parts);
    return status;
}
