#include "store/chunk_list.h"

#include "base/keys.h"
#include "store/database.h"

struct listing {
    sqlite3 *database;
    chunk_list *lists;
    int64_t allowance_bytes; /* rows that share their pages could otherwise be far larger than the file */
    int64_t last_id;         /* that SQLite itself reached */
    struct keys salvaged;
    bool whole;
};

static int read_blob(sqlite3 *database, int64_t id, byte_array *data)
{
    sqlite3_blob *blob;
    int result = sqlite3_blob_open(database, "main", "chunks", "data", id, 0, &blob);
    if (result != SQLITE_OK)
        return result;
    int size = sqlite3_blob_bytes(blob);
    result = size < 1 || size > CHUNK_MAX_BYTES  ? SQLITE_CORRUPT
             : array_reserve(data, (size_t)size) ? sqlite3_blob_read(blob, data->items, size, 0)
                                                 : SQLITE_NOMEM;
    data->count = result == SQLITE_OK ? (size_t)size : 0;
    sqlite3_blob_close(blob);
    return result;
}

int chunk_fetch(sqlite3 *database, const struct chunk_entry *entry, byte_array *data)
{
    if (entry->row.cell)
        return salvage_read(database, entry->row.cell, data) ? SQLITE_OK : SQLITE_CORRUPT;
    if (entry->row.id > 0)
        return read_blob(database, entry->row.id, data);
    return array_copy(data, &entry->data) ? SQLITE_OK : SQLITE_NOMEM;
}

/* Returns false when no more can be listed. A later release may add streams. */
static bool add_chunk(struct listing *listing, const struct chunk_row *row)
{
    if (row->stream >= STREAM_COUNT)
        return true;
    if (row->stream < 0 || row->row_count < 1 || row->row_count > CHUNK_MAX_ROWS || row->first_ns < 0 ||
        row->first_ns > MAX_TIME_NS || row->id < LATEST_CHUNK_ID || row->data_bytes > CHUNK_MAX_BYTES) {
        listing->whole = false;
        return true;
    }
    struct chunk_entry entry = {*row};
    if (row->id <= 0)
        read_blob(listing->database, row->id, &entry.data);
    listing->allowance_bytes -= MAX(row->data_bytes, (int64_t)entry.data.count) + 1;
    if (listing->allowance_bytes >= 0 && array_push(&listing->lists[row->stream], entry))
        return true;
    array_free(&entry.data);
    return false;
}

static bool list_table(struct listing *listing)
{
    sqlite3_stmt *query = database_select(listing->database,
                                          "id, stream, row_count, first_ns, last_ns, length(data)", "chunks");
    int result = SQLITE_ERROR;
    while (query && (result = sqlite3_step(query)) == SQLITE_ROW) {
        struct chunk_row row = {sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1),
                                sqlite3_column_int64(query, 2), sqlite3_column_int64(query, 3),
                                sqlite3_column_int64(query, 4), sqlite3_column_int64(query, 5)};
        /* Damaged pages can lead to the same rows again and again. */
        if (row.id <= listing->last_id || !add_chunk(listing, &row))
            break;
        listing->last_id = row.id;
    }
    sqlite3_finalize(query);
    return result == SQLITE_DONE;
}

static bool add_salvaged(void *context, const struct chunk_row *row)
{
    struct listing *listing = context;
    size_t known = listing->salvaged.count;
    if (row->id <= listing->last_id)
        return true;
    return keys_intern(&listing->salvaged, (struct key){{(int32_t)row->id, (int32_t)(row->id >> 32)}}) !=
               NONE &&
           (listing->salvaged.count == known || add_chunk(listing, row));
}

/* Open chunks, with their negative ids, hold the newest rows, and so come last among equals. */
static int compare_chunks(const void *left, const void *right)
{
    const struct chunk_row *a = left, *b = right;
    if (a->first_ns != b->first_ns)
        return COMPARE(a->first_ns, b->first_ns);
    return a->id < 0 || b->id < 0 ? COMPARE(b->id, a->id) : COMPARE(a->id, b->id);
}

/* The open chunk may outlive the sealed ones before it, so what is missing begins after the last of those. */
static void stand_in_for_missing(chunk_list *list)
{
    int64_t sealed_ns = 0;
    array_each (entry, list)
        if (entry->row.id > 0)
            sealed_ns = MAX(sealed_ns, MIN(entry->row.last_ns, MAX_TIME_NS - 1));
    (void)array_push(list, (struct chunk_entry){{.row_count = 1, .first_ns = sealed_ns + 1}});
}

bool chunks_list(sqlite3 *database, int64_t file_bytes, chunk_list lists[STREAM_COUNT])
{
    struct listing listing = {database, lists, 2 * file_bytes + CHUNK_MAX_BYTES, INT64_MIN, .whole = true};
    if (!list_table(&listing)) {
        listing.whole = false;
        salvage_search(database, file_bytes, add_salvaged, &listing);
        keys_free(&listing.salvaged);
        stand_in_for_missing(&lists[STREAM_SAMPLES]);
        stand_in_for_missing(&lists[STREAM_OVERVIEW]);
    }
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        array_sort(&lists[stream], compare_chunks);
    return listing.whole;
}

void chunks_free(chunk_list lists[STREAM_COUNT])
{
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        array_each (entry, &lists[stream])
            array_free(&entry->data);
        array_free(&lists[stream]);
    }
}
