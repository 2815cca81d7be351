#include "model/timeline.h"

int timeline_scan(struct timeline *timeline, enum stream stream, batch_visitor *visit, void *context,
                  struct error *error)
{
    struct cursor *cursor;
    if (timeline->open(timeline, stream, &cursor, error))
        return error->code;
    struct batch batch;
    int status;
    while (!(status = cursor->next(cursor, &batch, error)) && batch.count) {
        if (!visit(context, batch)) {
            status = fail_memory(error);
            break;
        }
    }
    cursor->close(cursor);
    return status;
}

struct memory_cursor {
    struct cursor cursor;
    struct batch rows;
    bool delivered;
};

static int next_in_memory(struct cursor *cursor, struct batch *batch, struct error *error)
{
    (void)error;
    struct memory_cursor *memory = (struct memory_cursor *)cursor;
    *batch = memory->delivered ? (struct batch){.count = 0} : memory->rows;
    memory->delivered = true;
    return 0;
}

static void rewind_in_memory(struct cursor *cursor)
{
    ((struct memory_cursor *)cursor)->delivered = false;
}

static void close_in_memory(struct cursor *cursor)
{
    free(cursor);
}

static int open_in_memory(struct timeline *timeline, enum stream stream, struct cursor **cursor,
                          struct error *error)
{
    struct memory_cursor *memory = malloc(sizeof *memory);
    if (!memory)
        return fail_memory(error);
    *memory = (struct memory_cursor){.cursor = {next_in_memory, rewind_in_memory, close_in_memory},
                                     .rows = ((struct memory_timeline *)timeline)->streams[stream]};
    *cursor = &memory->cursor;
    return 0;
}

static void close_nothing(struct timeline *timeline)
{
    (void)timeline;
}

void memory_timeline_init(struct memory_timeline *memory, struct catalog *catalog)
{
    *memory = (struct memory_timeline){.timeline = {catalog, open_in_memory, close_nothing}};
}
