#include "store/reader.h"

#include "model/merger.h"
#include "store/catalog_reader.h"
#include "store/chunk.h"
#include "store/database.h"

#include <string.h>

/* Decoded rows held at once. Real recordings overlap a few chunks; a hostile one could overlap them all. */
#define MAX_DECODED_BYTES ((size_t)1 << 30)

struct chunk_entry {
    int64_t first_ns, id;
    size_t row_count;
    byte_array data; /* only of open chunks, which a live writer replaces */
};

struct stream_index {
    struct reader *reader;
    enum stream stream;
    ARRAY(struct chunk_entry) chunks;
};

struct reader {
    struct timeline timeline;
    struct catalog catalog;
    sqlite3 *database;
    sqlite3_stmt *fetch;
    struct codec codec;
    metric_map metrics;
    struct stream_index streams[STREAM_COUNT];
    size_t decoded_bytes;
};

struct decoded {
    size_t bytes;
    _Alignas(8) char rows[];
};

static void mark_damage(struct reader *reader)
{
    catalog_mark(
        &reader->catalog, (struct mark){.kind = "damaged", .gpu = NONE, .process = NONE},
        "The recording is damaged or cut short. What could not be read is missing from every figure.");
}

static bool accept_event(const struct catalog *catalog, const struct event *event)
{
    bool on_gpu = event_is_gpu_work(event) || event->kind >= EVENT_SWITCH_IN;
    return event->end_ns >= event->start_ns && event->end_ns <= MAX_TIME_NS &&
           event->kind < EVENT_KIND_COUNT && event->copy_kind < COPY_KIND_COUNT &&
           event->source_memory < MEMORY_KIND_COUNT && event->target_memory < MEMORY_KIND_COUNT &&
           (size_t)event->name < catalog->names.texts.count &&
           (size_t)event->process < catalog->processes.count &&
           ((size_t)event->gpu < catalog->gpus.count || (event->gpu == NONE && !on_gpu));
}

static bool accept_sample(const struct reader *reader, struct sample *sample)
{
    if (sample->metric >= reader->metrics.count)
        return false;
    sample->metric = (uint16_t)reader->metrics.items[sample->metric];
    return (size_t)sample->gpu < reader->catalog.gpus.count &&
           (sample->process == NONE || (size_t)sample->process < reader->catalog.processes.count);
}

/* Keeps the rows that are in order and refer only to what exists. Returns their number. */
static size_t keep_valid(const struct stream_index *index, const struct chunk_entry *entry, char *rows)
{
    size_t kept = 0, size = stream_row_size(index->stream);
    int64_t previous_ns = entry->first_ns;
    for (char *row = rows; row < rows + entry->row_count * size; row += size) {
        int64_t time_ns = *(int64_t *)row;
        bool valid = index->stream == STREAM_EVENTS
                         ? accept_event(&index->reader->catalog, (struct event *)row)
                         : accept_sample(index->reader, (struct sample *)row);
        if (!valid || time_ns < previous_ns || time_ns > MAX_TIME_NS)
            continue;
        previous_ns = time_ns;
        if (row != rows + kept * size)
            memcpy(rows + kept * size, row, size);
        kept++;
    }
    return kept;
}

/* Each fetch is a transaction of its own, so that a live writer is never held up for long. */
static int decode(const struct stream_index *index, const struct chunk_entry *entry, char *rows,
                  size_t *count, struct error *error)
{
    struct reader *reader = index->reader;
    const void *data = entry->data.items;
    size_t size = entry->data.count;
    int result = SQLITE_ROW;
    if (entry->id >= 0) {
        sqlite3_bind_int64(reader->fetch, 1, entry->id);
        result = sqlite3_step(reader->fetch);
        data = sqlite3_column_blob(reader->fetch, 0);
        size = (size_t)sqlite3_column_bytes(reader->fetch, 0);
    }
    bool decoded = result == SQLITE_ROW &&
                   chunk_decode(&reader->codec, index->stream, data, size, rows, entry->row_count);
    sqlite3_reset(reader->fetch);
    if ((result & 0xff) == SQLITE_BUSY || result == SQLITE_READONLY_ROLLBACK)
        return fail(error, ERROR_BUSY,
                    "the recording's writer was stopped or killed while it was being read: try again");
    *count = decoded ? keep_valid(index, entry, rows) : 0;
    if (*count < entry->row_count)
        mark_damage(reader);
    return 0;
}

static int64_t chunk_first_ns(void *context, size_t run)
{
    return ((struct stream_index *)context)->chunks.items[run].first_ns;
}

static int next_of_chunk(void *context, size_t run, void **state, struct batch *batch, struct error *error)
{
    struct stream_index *index = context;
    if (*state)
        return 0;
    const struct chunk_entry *entry = &index->chunks.items[run];
    size_t bytes = entry->row_count * stream_row_size(index->stream);
    if (index->reader->decoded_bytes + bytes > MAX_DECODED_BYTES)
        return fail(error, ERROR_FORMAT,
                    "the recording is damaged: too many of its chunks cover the same moment");
    struct decoded *decoded = malloc(sizeof *decoded + bytes);
    if (!decoded)
        return fail_memory(error);
    decoded->bytes = bytes;
    index->reader->decoded_bytes += bytes;
    *state = decoded;
    batch->rows = decoded->rows;
    return decode(index, entry, decoded->rows, &batch->count, error);
}

static void release_chunk(void *context, void *state)
{
    ((struct stream_index *)context)->reader->decoded_bytes -= ((struct decoded *)state)->bytes;
    free(state);
}

static int open_cursor(struct timeline *timeline, enum stream stream, struct cursor **cursor,
                       struct error *error)
{
    struct stream_index *index = &((struct reader *)timeline)->streams[stream];
    struct merge_source source = {index,          stream_row_size(stream), index->chunks.count,
                                  chunk_first_ns, next_of_chunk,           release_chunk};
    return merger_open(source, cursor, error);
}

static void close_reader(struct timeline *timeline)
{
    struct reader *reader = (struct reader *)timeline;
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        array_each (entry, &reader->streams[stream].chunks)
            array_free(&entry->data);
        array_free(&reader->streams[stream].chunks);
    }
    sqlite3_finalize(reader->fetch);
    sqlite3_close(reader->database);
    codec_free(&reader->codec);
    array_free(&reader->metrics);
    catalog_free(&reader->catalog);
    free(reader);
}

/* Open chunks, with their negative ids, hold the newest rows, and so come last among equals. */
static int compare_chunks(const void *left, const void *right)
{
    const struct chunk_entry *a = left, *b = right;
    if (a->first_ns != b->first_ns)
        return COMPARE(a->first_ns, b->first_ns);
    return (a->id < 0) != (b->id < 0) ? COMPARE(b->id, a->id) : COMPARE(a->id, b->id) * (a->id < 0 ? -1 : 1);
}

static bool add_chunk(struct reader *reader, sqlite3_stmt *query)
{
    int64_t stream = sqlite3_column_int64(query, 1), row_count = sqlite3_column_int64(query, 2);
    struct chunk_entry entry = {.id = sqlite3_column_int64(query, 0),
                                .first_ns = sqlite3_column_int64(query, 3),
                                .row_count = (size_t)row_count};
    if (stream >= STREAM_COUNT)
        return true;
    if (stream < 0 || row_count < 1 || row_count > CHUNK_MAX_ROWS || entry.first_ns < 0 ||
        entry.id < LATEST_CHUNK_ID)
        return false;
    const void *data = sqlite3_column_blob(query, 4);
    if (array_append(&entry.data, data, (size_t)sqlite3_column_bytes(query, 4)) &&
        array_push(&reader->streams[stream].chunks, entry))
        return true;
    array_free(&entry.data);
    return false;
}

static bool list_chunks(struct reader *reader, const char *sql)
{
    sqlite3_stmt *query;
    int result = sqlite3_prepare_v2(reader->database, sql, -1, &query, NULL);
    bool whole = true;
    while (query && (result = sqlite3_step(query)) == SQLITE_ROW)
        whole &= add_chunk(reader, query);
    sqlite3_finalize(query);
    return whole && result == SQLITE_DONE;
}

static int check_format(sqlite3 *database, const char *path, struct error *error)
{
    int64_t application = 0, version = 0, pages = 0;
    database_integer(database, "PRAGMA application_id", &application);
    database_integer(database, "PRAGMA user_version", &version);
    if (database_integer(database, "PRAGMA page_count", &pages) == SQLITE_OK && !pages)
        return fail(error, ERROR_FORMAT, "%s is empty: nothing was recorded in it", path);
    if (application != FORMAT_APPLICATION_ID || version < 1)
        return fail(error, ERROR_FORMAT, "%s is an SQLite database, but not a gputally recording", path);
    if (version > FORMAT_VERSION)
        return fail(error, ERROR_FORMAT, "%s is format %lld and this build reads up to %d: upgrade gputally",
                    path, (long long)version, FORMAT_VERSION);
    return 0;
}

static int load(struct reader *reader, const char *path, struct error *error)
{
    if (!catalog_init(&reader->catalog))
        return fail_memory(error);
    if (database_open_for_reading(path, &reader->database, error) ||
        check_format(reader->database, path, error))
        return error->code;
    sqlite3_exec(reader->database, "BEGIN", NULL, NULL, NULL);
    bool whole = catalog_read(reader->database, &reader->catalog, &reader->metrics);
    whole &= list_chunks(reader, "SELECT id, stream, row_count, first_ns, data FROM chunks WHERE id < 0");
    whole &= list_chunks(reader, "SELECT id, stream, row_count, first_ns, NULL FROM chunks WHERE id >= 0");
    sqlite3_exec(reader->database, "COMMIT", NULL, NULL, NULL);
    sqlite3_prepare_v2(reader->database, "SELECT data FROM chunks WHERE id = ?", -1, &reader->fetch, NULL);
    const struct run *run = &reader->catalog.run;
    if (!reader->fetch || !run->source || run->end_ns < run->start_ns)
        return fail(error, ERROR_FORMAT, "%s is damaged: its first pages cannot be read", path);
    if (!whole)
        mark_damage(reader);
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        reader->streams[stream].reader = reader;
        reader->streams[stream].stream = stream;
        array_sort(&reader->streams[stream].chunks, compare_chunks);
    }
    return 0;
}

int reader_open(const char *path, struct timeline **timeline, struct error *error)
{
    struct reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return fail_memory(error);
    reader->timeline = (struct timeline){&reader->catalog, open_cursor, close_reader};
    int status = load(reader, path, error);
    if (status)
        close_reader(&reader->timeline);
    *timeline = status ? NULL : &reader->timeline;
    return status;
}
