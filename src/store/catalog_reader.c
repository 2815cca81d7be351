#include "store/catalog_reader.h"

#include "model/schema.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_FIELDS = 32 };

static sqlite3_stmt *select_all(sqlite3 *database, const char *table)
{
    char sql[64];
    sqlite3_stmt *query = NULL;
    snprintf(sql, sizeof sql, "SELECT * FROM %s", table);
    sqlite3_prepare_v2(database, sql, -1, &query, NULL);
    return query;
}

/* Ids are dense, since rows refer to each other by them. */
static bool next_row(sqlite3_stmt *query, size_t id, int *result)
{
    *result = query ? sqlite3_step(query) : SQLITE_ERROR;
    return *result == SQLITE_ROW && sqlite3_column_int64(query, 0) == (int64_t)id;
}

static bool read_names(sqlite3 *database, const char *table, struct names *names, metric_map *map)
{
    sqlite3_stmt *query = select_all(database, table);
    int result;
    for (size_t id = 0; next_row(query, id, &result); id++) {
        const char *text = (const char *)sqlite3_column_text(query, 1);
        int32_t interned = text ? names_intern(names, text) : NONE;
        if (map ? interned < 0 || interned > UINT16_MAX || !array_push(map, interned)
                : interned != (int32_t)id)
            break;
    }
    sqlite3_finalize(query);
    return result == SQLITE_DONE;
}

/* Columns are found by name, so a later release may add some. An absent one is unknown. */
static int find_column(sqlite3_stmt *query, const char *name)
{
    for (int column = 0; column < sqlite3_column_count(query); column++)
        if (strcmp(sqlite3_column_name(query, column), name) == 0)
            return column;
    return -1;
}

static void read_field(sqlite3_stmt *query, int column, enum field_type type, struct catalog *catalog,
                       void *value)
{
    bool absent = column < 0 || sqlite3_column_type(query, column) == SQLITE_NULL;
    if (type == FIELD_REAL)
        *(double *)value = absent ? NAN : sqlite3_column_double(query, column);
    else if (absent)
        return;
    else if (type == FIELD_TEXT)
        *(const char **)value = catalog_text(catalog, (const char *)sqlite3_column_text(query, column));
    else if (type == FIELD_INT64 || type == FIELD_TIME)
        *(int64_t *)value = sqlite3_column_int64(query, column);
    else
        *(int32_t *)value = sqlite3_column_int(query, column);
}

static bool read_relation(sqlite3 *database, const struct relation *relation, struct catalog *catalog,
                          const metric_map *metrics)
{
    sqlite3_stmt *query = select_all(database, relation->name);
    int columns[MAX_FIELDS] = {0}, result;
    for (size_t i = 0; i < relation->field_count; i++)
        columns[i] = find_column(query, relation->fields[i].name);
    for (size_t id = 0; next_row(query, id, &result); id++) {
        union any_row row;
        memset(&row, 0, sizeof row);
        for (size_t i = 0; i < relation->field_count; i++)
            read_field(query, columns[i], relation->fields[i].type, catalog,
                       (char *)&row + relation->fields[i].offset);
        if (relation->array_offset == offsetof(struct catalog, totals) && row.total.kind == TOTAL_METRIC)
            row.total.name = (size_t)row.total.name < metrics->count ? metrics->items[row.total.name] : NONE;
        if (!relation_accepts(relation, catalog, &row) || !relation_add(relation, catalog, &row))
            break;
    }
    sqlite3_finalize(query);
    return result == SQLITE_DONE;
}

bool catalog_read(sqlite3 *database, struct catalog *catalog, metric_map *metrics)
{
    bool whole = read_names(database, "names", &catalog->names, NULL);
    whole &= read_names(database, "metrics", &catalog->metrics, metrics);
    for (int i = 0; i < RELATION_COUNT; i++)
        whole &= read_relation(database, &relations[i], catalog, metrics);
    return whole;
}
