/* Writes a recording of a training loop with as many kernels as asked for, and on request the same rows into
 * a plain SQLite table. Usage: make_events COUNT NAMES RECORDING [DATABASE] */
#include "base/clock.h"
#include "model/metric.h"
#include "store/writer.h"

#include <sqlite3.h>
#include <stdio.h>

enum { LENGTHS = 120, KERNELS_PER_STEP = 900, EVENTS_PER_COMMIT = 100000 };
#define START_NS (1800000000 * SECOND)

struct maker {
    struct catalog catalog;
    struct writer *writer;
    sqlite3 *database;
    sqlite3_stmt *insert;
    uint64_t seed;
    int64_t names, now_ns, sampled_ns;
};

static void require(bool condition, const char *problem)
{
    if (!condition) {
        fprintf(stderr, "make_events: %s\n", problem);
        exit(EXIT_FAILURE);
    }
}

static int64_t random_below(uint64_t *seed, int64_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((*seed >> 24) % (uint64_t)limit);
}

/* Every step launches the same kernels in the same order, with jitter in their times. */
static struct event next_event(struct maker *maker, int64_t number)
{
    uint64_t place = (uint64_t)(number % (KERNELS_PER_STEP * maker->names / LENGTHS)) * 2654435761U;
    int32_t name = (int32_t)random_below(&place, maker->names);
    int64_t length = name % LENGTHS, usual_ns = 1500 + 8 * length * length;
    struct event event = {.start_ns = maker->now_ns + 800 + random_below(&maker->seed, 1500),
                          .name = name + 1,
                          .context = 1,
                          .stream = 7,
                          .correlation = (uint32_t)(3 * number + name % 3),
                          .shared_bytes = 1024U * (uint32_t)(name % 5),
                          .grid = {32U * (uint32_t)(1 + name % 17), 1 + (uint32_t)random_below(&place, 3), 1},
                          .block = {(uint16_t)(128 << name % 3), 1, 1},
                          .registers = (uint16_t)(16 + length)};
    maker->now_ns = event.end_ns = event.start_ns + usual_ns + random_below(&maker->seed, usual_ns / 20);
    return event;
}

static void add_samples(struct maker *maker)
{
    for (; maker->sampled_ns <= maker->now_ns; maker->sampled_ns += 20 * MILLISECOND) {
        struct sample samples[] = {{maker->sampled_ns, 400 + (double)random_below(&maker->seed, 20000) / 1000,
                                    NONE, 0, METRIC_POWER},
                                   {maker->sampled_ns, 96, NONE, 0, METRIC_UTIL},
                                   {maker->sampled_ns, 1980, NONE, 0, METRIC_SM_CLOCK},
                                   {maker->sampled_ns, 60, NONE, 0, METRIC_TEMPERATURE}};
        size_t count = maker->sampled_ns % (100 * MILLISECOND) ? 1 : COUNT_OF(samples);
        require(writer_add(maker->writer, STREAM_SAMPLES, samples, count), "out of memory");
    }
}

static void insert_row(struct maker *maker, const struct event *event)
{
    const int64_t values[] = {event->start_ns,    event->end_ns,      event->name,    event->kind,
                              event->gpu,         event->process,     event->context, event->stream,
                              event->correlation, event->grid[0],     event->grid[1], event->block[0],
                              event->registers,   event->shared_bytes};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        sqlite3_bind_int64(maker->insert, (int)i + 1, values[i]);
    sqlite3_step(maker->insert);
    require(sqlite3_reset(maker->insert) == SQLITE_OK, sqlite3_errmsg(maker->database));
}

static void open_database(struct maker *maker, const char *path)
{
    sqlite3_open(path, &maker->database);
    sqlite3_exec(maker->database,
                 "BEGIN; CREATE TABLE events (start_ns, end_ns, name, kind, gpu, process, context, stream, "
                 "correlation, grid_x, grid_y, block_x, registers, shared_bytes)",
                 NULL, NULL, NULL);
    sqlite3_prepare_v2(maker->database,
                       "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", -1,
                       &maker->insert, NULL);
    require(maker->insert, sqlite3_errmsg(maker->database));
}

static void describe(struct catalog *catalog, int64_t names)
{
    require(catalog_init(catalog) && catalog_add_gpu(catalog, 0) == 0 &&
                catalog_add_process(catalog, 1000) == 0 && catalog_add_hold(catalog, 0, 0, START_NS) == 0,
            "out of memory");
    catalog->run.source = "run";
    catalog->run.start_ns = START_NS;
    catalog->run.finished = catalog->processes.items[0].traced = true;
    catalog->holds.items[0].compute = catalog->holds.items[0].open = true;
    catalog->processes.items[0].origin = PROCESS_OF_JOB;
    for (int i = 0; i < names; i++) {
        char name[32];
        snprintf(name, sizeof name, "kernel_%d", i);
        require(names_intern(&catalog->names, name) != NONE, "out of memory");
    }
}

int main(int argc, char **argv)
{
    struct maker maker = {.seed = 1, .now_ns = START_NS, .sampled_ns = START_NS};
    struct error error;
    require(argc == 4 || argc == 5, "give COUNT NAMES RECORDING [DATABASE]");
    maker.names = strtoll(argv[2], NULL, 10);
    require(maker.names > 0, "NAMES must be at least 1");
    require(!writer_open(argv[3], &maker.writer, &error), error.message);
    describe(&maker.catalog, maker.names);
    if (argc == 5)
        open_database(&maker, argv[4]);
    for (int64_t number = 1, count = strtoll(argv[1], NULL, 10); number <= count; number++) {
        struct event event = next_event(&maker, number);
        require(writer_add(maker.writer, STREAM_EVENTS, &event, 1), "out of memory");
        add_samples(&maker);
        if (maker.insert)
            insert_row(&maker, &event);
        maker.catalog.run.end_ns = maker.now_ns;
        if (number % EVENTS_PER_COMMIT == 0 || number == count)
            require(!writer_commit(maker.writer, &(struct commit){&maker.catalog, .hasty = true}, &error),
                    error.message);
    }
    sqlite3_finalize(maker.insert);
    require(argc < 5 || sqlite3_exec(maker.database, "COMMIT", NULL, NULL, NULL) == SQLITE_OK,
            "cannot write the rows");
    sqlite3_close(maker.database);
    writer_close(maker.writer);
    catalog_free(&maker.catalog);
    return EXIT_SUCCESS;
}
