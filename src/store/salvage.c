#include "store/salvage.h"

#include "store/database.h"

#include <string.h>

/* The terms and the numbers are those of SQLite's file format. */
enum {
    TABLE_LEAF = 0x0d,
    LEAF_HEADER_BYTES = 8,
    POINTER_BYTES = 4,
    MAX_VARINT_BYTES = 9,
    FIRST_BLOB_TYPE = 12
};
enum { INTEGER_COLUMNS = 4 };

struct pages {
    sqlite3_file *file;
    int64_t size;
    unsigned char *bytes; /* of the page last read */
};

struct span_of_bytes {
    const unsigned char *at, *end;
};

struct cell {
    struct chunk_row row;
    struct span_of_bytes local; /* the part of the data that lies in the leaf */
    int64_t overflow_page;
};

static bool open_pages(struct pages *pages, sqlite3 *database)
{
    *pages = (struct pages){0};
    if (sqlite3_file_control(database, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&pages->file) ==
            SQLITE_OK &&
        database_integer(database, "PRAGMA page_size", &pages->size) == SQLITE_OK && pages->size >= 512)
        pages->bytes = malloc((size_t)pages->size);
    return pages->bytes != NULL;
}

/* The first page is the schema's, and holds no chunk. */
static bool read_page(struct pages *pages, int64_t number)
{
    return number > 1 && pages->file->pMethods->xRead(pages->file, pages->bytes, (int)pages->size,
                                                      (number - 1) * pages->size) == SQLITE_OK;
}

static int64_t big_endian(const unsigned char *at, int length)
{
    uint64_t number = 0;
    while (length--)
        number = number << 8 | *at++;
    return (int64_t)number;
}

/* -1 for one that is cut off, or that takes all nine bytes, as only a negative or an absurd number does. */
static int64_t take_varint(struct span_of_bytes *in)
{
    int64_t number = 0;
    for (int length = 1; length < MAX_VARINT_BYTES && in->at < in->end; length++) {
        number = number << 7 | (*in->at & 0x7f);
        if (*in->at++ < 0x80)
            return number;
    }
    return -1;
}

/* No column of a chunk is negative, so the sign is not extended. */
static bool take_integer(struct span_of_bytes *in, int64_t type, int64_t *value)
{
    static const int lengths[] = {-1, 1, 2, 3, 4, 6, 8, -1, 0, 0};
    int length = (size_t)type < COUNT_OF(lengths) ? lengths[type] : -1;
    if (length < 0 || in->end - in->at < length)
        return false;
    *value = length ? big_endian(in->at, length) : type - 8;
    in->at += length;
    return true;
}

static int64_t local_bytes(int64_t page_size, int64_t payload_bytes)
{
    int64_t most = page_size - 35, least = (page_size - 12) * 32 / 255 - 23;
    if (payload_bytes <= most)
        return payload_bytes;
    int64_t fitted = least + (payload_bytes - least) % (page_size - POINTER_BYTES);
    return fitted <= most ? fitted : least;
}

/* A chunk is the only kind of row with an id, four integers and a blob. */
static bool parse_cell(const struct pages *pages, int64_t offset, struct cell *cell)
{
    struct span_of_bytes in = {pages->bytes + MIN(offset, pages->size), pages->bytes + pages->size};
    int64_t payload_bytes = take_varint(&in), types[INTEGER_COLUMNS];
    *cell = (struct cell){.row.id = take_varint(&in)};
    int64_t local = local_bytes(pages->size, payload_bytes);
    if (local < 1 || cell->row.id < 1 || local + (local < payload_bytes ? POINTER_BYTES : 0) > in.end - in.at)
        return false;
    const unsigned char *payload = in.at;
    in.end = payload + local;
    cell->overflow_page = local < payload_bytes ? big_endian(in.end, POINTER_BYTES) : 0;
    int64_t header_bytes = take_varint(&in), id_type = take_varint(&in);
    for (int i = 0; i < INTEGER_COLUMNS; i++)
        types[i] = take_varint(&in);
    int64_t data_type = take_varint(&in);
    if (id_type || data_type < FIRST_BLOB_TYPE || data_type % 2 || in.at - payload != header_bytes)
        return false;
    int64_t *values[] = {&cell->row.stream, &cell->row.row_count, &cell->row.first_ns, &cell->row.last_ns};
    for (int i = 0; i < INTEGER_COLUMNS; i++)
        if (!take_integer(&in, types[i], values[i]))
            return false;
    cell->row.data_bytes = (data_type - FIRST_BLOB_TYPE) / 2;
    cell->local = in;
    return in.at - payload + cell->row.data_bytes == payload_bytes && cell->row.data_bytes <= CHUNK_MAX_BYTES;
}

void salvage_search(sqlite3 *database, int64_t file_bytes, chunk_row_visitor *visit, void *context)
{
    struct pages pages;
    bool searching = open_pages(&pages, database);
    for (int64_t number = 2; searching && number * pages.size <= file_bytes && read_page(&pages, number);
         number++) {
        int64_t count = pages.bytes[0] == TABLE_LEAF ? big_endian(pages.bytes + 3, 2) : 0;
        for (int64_t i = 0; searching && i < MIN(count, (pages.size - LEAF_HEADER_BYTES) / 2); i++) {
            int64_t offset = big_endian(pages.bytes + LEAF_HEADER_BYTES + 2 * i, 2);
            struct cell cell;
            if (!parse_cell(&pages, offset, &cell))
                continue;
            cell.row.cell = (number - 1) * pages.size + offset;
            searching = visit(context, &cell.row);
        }
    }
    free(pages.bytes);
}

static bool read_data(struct pages *pages, const struct cell *cell, byte_array *data)
{
    data->count = 0;
    if (!array_append(data, cell->local.at, (size_t)(cell->local.end - cell->local.at)))
        return false;
    for (int64_t next = cell->overflow_page, left; (left = cell->row.data_bytes - (int64_t)data->count) > 0;
         next = big_endian(pages->bytes, POINTER_BYTES))
        if (!read_page(pages, next) ||
            !array_append(data, pages->bytes + POINTER_BYTES, (size_t)MIN(left, pages->size - POINTER_BYTES)))
            return false;
    return true;
}

bool salvage_read(sqlite3 *database, int64_t cell, byte_array *data)
{
    struct pages pages;
    struct cell parsed;
    bool whole = open_pages(&pages, database) && read_page(&pages, cell / pages.size + 1) &&
                 parse_cell(&pages, cell % pages.size, &parsed) && read_data(&pages, &parsed, data);
    free(pages.bytes);
    return whole;
}
