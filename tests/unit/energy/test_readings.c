/* The readings' true times, and which of them can tell of the work. */
#include "made_log.h"

#include "analysis/sensor/readings.h"

/* Readings every 20 ms from 10 ms on, of which every third is stamped late. */
static struct readings read_until(const struct work_log *log, int64_t end_ns, int64_t late_ns, int spoiled)
{
    struct readings readings = {0};
    for (int i = 0; 10 * MS + i * 20 * MS < end_ns; i++)
        assert_true(readings_add(&readings, log, ZERO_NS + 10 * MS + i * 20 * MS + (i % 3 == 1) * late_ns, i,
                                 i == spoiled));
    assert_true(readings_finish(&readings, log));
    return readings;
}

TEST(late_stamps_go_back_on_to_the_grid_and_are_classed)
{
    static const int64_t late_and_class[][2] = {{300 * US, 0}, {400 * US, 1}, {1000 * US, 2}, {9 * MS, 5}};
    for (size_t i = 0; i < COUNT_OF(late_and_class); i++) {
        struct work_log log = begin_plain();
        add(&log, 1, FIRST_NS, 4 * SECOND);
        struct readings readings = read_until(&log, 4 * SECOND, late_and_class[i][0], NONE);
        assert_near(readings.cadence_s, 0.02, 1e-9);
        assert_int_equal(readings.rows.count, 200);
        array_each (row, &readings.rows) {
            assert_near(row->time_s, 0.01 + 0.02 * row->power_w, 1e-7);
            assert_int_equal(row->lateness, (int)row->power_w % 3 == 1 ? late_and_class[i][1] : 0);
        }
        readings_free(&readings);
        work_log_free(&log);
    }
}

TEST(only_readings_near_known_work_are_kept)
{
    struct work_log log = begin_plain();
    add(&log, 1, 1024 * MS, 1100 * MS);
    add(&log, 1, WORK_BLOCK_NS - 96 * MS, WORK_BLOCK_NS - 90 * MS);
    add(&log, 1, WORK_BLOCK_NS + 2048 * MS, WORK_BLOCK_NS + 2050 * MS);
    add(&log, 1, 3 * WORK_BLOCK_NS, 3 * WORK_BLOCK_NS + MS);
    struct readings readings = read_until(&log, 4 * WORK_BLOCK_NS, 0, 55);
    const struct excerpt *excerpts = readings.excerpts.items;
    const struct work_block *blocks = log.blocks.items;
    /* From each work until 256 ms after it, in marks of 32 ms: 0 to 288, 1024 to 1376, 4000 to 4288. */
    assert_int_equal(readings.excerpts.count, 3);
    assert_int_equal(excerpts[0].count, 14 + 18 - 1 + 5);
    assert_int_equal(excerpts[1].count, 9 + 15);
    assert_near(excerpts[0].busy_s, 0.082, 1e-8);
    assert_near(excerpts[1].readings[0].time_s, 0.014, 1e-7);
    assert_true(!excerpts[0].blocks[0] && excerpts[0].blocks[2] == &blocks[1] &&
                excerpts[1].blocks[0] == blocks);
    assert_true(!excerpts[1].blocks[2] && !excerpts[2].blocks[0] && !excerpts[2].blocks[2]);
    readings_free(&readings);
    /* A reading remembers work, so the first twelve after an incomplete block are of no use. */
    log.blocks.items[0].complete_ns = 1000 * MS;
    readings = read_until(&log, 2 * WORK_BLOCK_NS, 0, NONE);
    assert_int_equal(readings.rows.count, 14 + 15);
    readings_free(&readings);
    readings = read_until(&log, 100 * MS, 0, NONE);
    assert_int_equal(readings.rows.count + readings.excerpts.count, 0);
    readings_free(&readings);
    work_log_free(&log);
}

enum { MOST = 400 };
static double true_s[MOST], late_s[MOST];

static void lay_grid(double cadence_s)
{
    for (size_t i = 0; i < MOST; i++) {
        true_s[i] = 0.03 + cadence_s * (double)i;
        late_s[i] = 0;
    }
}

/* Returns the cadence. Every reading must come to within so much of its true time. */
static double even_out(size_t count, double within_s)
{
    struct work_log log = begin_plain();
    struct readings readings = {0};
    add(&log, 1, FIRST_NS, 8 * WORK_BLOCK_NS);
    for (size_t i = 0; i < count; i++)
        assert_true(readings_add(&readings, &log, ZERO_NS + llround((true_s[i] + late_s[i]) * 1e9), (double)i,
                                 false));
    assert_true(readings_finish(&readings, &log));
    assert_int_equal(readings.rows.count, count);
    array_each (row, &readings.rows) {
        int64_t block = row->stamp_ns / WORK_BLOCK_NS - log.origin;
        assert_near(row->time_s + (double)block * WORK_BLOCK_S, true_s[(size_t)row->power_w], within_s);
    }
    double cadence_s = readings.cadence_s;
    readings_free(&readings);
    work_log_free(&log);
    return cadence_s;
}

TEST(a_stamp_is_pulled_back_by_the_next_three_but_by_less_than_a_reading)
{
    lay_grid(0.02);
    /* These are nearer to the next point of the grid than to their own. */
    late_s[0] = late_s[10] = late_s[11] = late_s[12] = late_s[28] = 0.015;
    assert_near(even_out(30, 1e-8), 0.02, 1e-9);
    /* One that comes after the next was due is a reading of that time. */
    lay_grid(0.02);
    true_s[20] = true_s[21];
    late_s[20] = 0.002;
    late_s[21] = 0.003;
    even_out(40, 1e-8);
}

TEST(a_long_run_of_late_stamps_goes_back_on_to_the_grid_of_the_punctual_ones)
{
    for (size_t first = 0; first <= 160; first += 80) {
        lay_grid(0.02);
        for (size_t i = first; i < first + 20 + first / 4; i++)
            late_s[i] = i % 2 ? 0.003 : 0.004;
        late_s[first + 5] = 0.0045;
        assert_near(even_out(300, 1e-8), 0.02, 1e-9);
    }
    /* Most are a little late, and a quarter are punctual. */
    lay_grid(0.02);
    for (size_t i = 0; i < MOST; i++)
        late_s[i] = i % 25 < 19 ? 0.0009 : 0;
    even_out(MOST, 1e-8);
}

TEST(readings_that_lie_on_no_grid_stay_put)
{
    lay_grid(0.02);
    /* Half of them are over a twentieth of a reading later than the earliest. */
    for (size_t i = 0; i < MOST; i++)
        true_s[i] += i % 25 < 19 ? 0.0011 : 0;
    for (size_t i = 0; i < MOST; i++)
        if (i % 25 >= 16 && i % 25 < 19) {
            late_s[i] = 0.0011;
            true_s[i] -= 0.0011;
        }
    even_out(MOST - 3, 1e-8);
}

TEST(after_a_gap_the_grid_may_begin_anew)
{
    for (size_t after = 99; after <= 104; after += 5) {
        lay_grid(0.02);
        for (size_t i = after; i < MOST; i++)
            true_s[i] += 2.607;
        for (size_t i = 0; i < 6; i++)
            late_s[after - 6 + i] = late_s[after + i] = 0.002;
        assert_near(even_out(MOST, 1e-8), 0.02, 1e-9);
    }
}

TEST(the_grid_follows_a_clock_that_drifts)
{
    lay_grid(0.02);
    /* It is 0.2 ms off in the middle. */
    for (size_t i = 0; i < MOST; i++)
        true_s[i] += 0.0002 * sin(M_PI * (double)i / MOST);
    even_out(MOST, 90e-6);
}

TEST(the_cadence_is_that_of_long_runs_unless_those_lack_readings)
{
    lay_grid(0.0201);
    /* Each is 20 us later than the last, until one is punctual again. */
    for (size_t i = 0; i < MOST; i++)
        late_s[i] = 20e-6 * (double)(i % 25);
    assert_near(even_out(101, 0.0005), 0.0201, 1e-9);
    assert_near(even_out(100, 0.002), 0.02012, 1e-9);
    lay_grid(0.02);
    for (size_t i = 0; i < MOST; i++)
        true_s[i] += 0.02 * floor((double)i / 45);
    assert_near(even_out(MOST, 1e-8), 0.02, 1e-9);
    lay_grid(0.001);
    assert_near(even_out(6, 0.004), 0.004, 0);
}

TEST(the_readings_of_blocks_that_were_not_kept_take_no_room_and_the_rest_is_bounded)
{
    struct work_log log = begin_plain();
    struct readings readings = {0};
    add(&log, 1, 2 * WORK_BLOCK_NS, 2 * WORK_BLOCK_NS + 1);
    for (int64_t block = -1; block < 5; block++)
        assert_true(readings_add(&readings, &log, ZERO_NS + block * WORK_BLOCK_NS, (double)block, false));
    assert_true(readings.rows.count == 2 && readings.rows.items[1].power_w == 2);
    for (int64_t i = 0; i < 30000; i++)
        assert_true(readings_add(&readings, &log, ZERO_NS + 2 * WORK_BLOCK_NS + i, 0, false));
    /* All the blocks at 10 ms must fit. */
    assert_in_range(readings.rows.count, WORK_LOG_MAX_BLOCKS * 410, 20000);
    readings_free(&readings);
    work_log_free(&log);
}

TEST(a_block_after_one_that_was_not_kept_loses_its_first_twelve_readings)
{
    struct work_log log = begin((struct span){0, 0}, 4);
    assert_true(work_log_add(&log, 1, 0, between(FIRST_NS, 4 * WORK_BLOCK_NS), 2 * WORK_BLOCK_NS));
    struct readings readings = read_until(&log, 4 * WORK_BLOCK_NS, 0, NONE);
    const struct excerpt *last = array_last(&readings.excerpts);
    assert_true(readings.excerpts.count == 2 && !last->blocks[0] && !readings.excerpts.items[0].blocks[2]);
    assert_near(last->readings[0].time_s, 0.018 + 12 * 0.02, 1e-8);
    assert_near(last->busy_s, WORK_BLOCK_S / 2, 0.01);
    readings_free(&readings);
    work_log_free(&log);
}

TEST(a_stamp_that_is_very_late_has_the_last_class)
{
    struct work_log log = begin_plain();
    add(&log, 1, FIRST_NS, 4 * SECOND);
    struct readings readings = read_until(&log, 4 * SECOND, 19 * MS, NONE);
    assert_int_equal(readings.rows.items[1].lateness, LATENESS_CLASSES - 1);
    readings_free(&readings);
    work_log_free(&log);
}

TEST(warmth_trails_a_step_of_the_power_and_counts_from_the_coolest_reading)
{
    enum { BEFORE = 5, COUNT = 40 };
    struct work_log log;
    struct readings readings = {0};
    work_log_init(&log, (struct span){0, 0}, 100);
    assert_true(work_log_add(&log, 0, 0, (struct span){ZERO_NS, ZERO_NS + SECOND}, SECOND));
    for (int64_t i = 0; i < COUNT; i++)
        assert_true(readings_add(&readings, &log, ZERO_NS + i * 20 * MS, i < BEFORE ? 100 : 400, false));
    assert_true(readings_finish(&readings, &log));
    assert_int_equal(readings.rows.count, COUNT);
    for (int i = 0; i < COUNT; i++)
        assert_near(readings.rows.items[i].warmth_w, -300 * expm1(-fmax(i - BEFORE, 0) * 0.02 / 0.15), 0.01);
    readings_free(&readings);
    work_log_free(&log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(late_stamps_go_back_on_to_the_grid_and_are_classed),
        cmocka_unit_test(only_readings_near_known_work_are_kept),
        cmocka_unit_test(a_stamp_is_pulled_back_by_the_next_three_but_by_less_than_a_reading),
        cmocka_unit_test(a_long_run_of_late_stamps_goes_back_on_to_the_grid_of_the_punctual_ones),
        cmocka_unit_test(readings_that_lie_on_no_grid_stay_put),
        cmocka_unit_test(after_a_gap_the_grid_may_begin_anew),
        cmocka_unit_test(the_grid_follows_a_clock_that_drifts),
        cmocka_unit_test(the_cadence_is_that_of_long_runs_unless_those_lack_readings),
        cmocka_unit_test(the_readings_of_blocks_that_were_not_kept_take_no_room_and_the_rest_is_bounded),
        cmocka_unit_test(a_block_after_one_that_was_not_kept_loses_its_first_twelve_readings),
        cmocka_unit_test(a_stamp_that_is_very_late_has_the_last_class),
        cmocka_unit_test(warmth_trails_a_step_of_the_power_and_counts_from_the_coolest_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
