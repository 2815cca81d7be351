/* The rows of the energy fit, and its terms for what is doubted of the sensor. */
#include "card_fit.h"

#include "analysis/fit/fit.h"

static const struct card_spec two_blocks = {943.7, 0.3, 0.0051, 0, 2, 300};

static const struct design *build(struct card_fit *made, struct sensor sensor)
{
    assert_true(design_build(&made->fitting.design, &sensor, made->all.items, made->all.count));
    return &made->fitting.design;
}

static double cell(const struct design *design, size_t row, size_t column)
{
    return design->rows.items[row * design->width + column];
}

static double foretold_w(const struct design *design, size_t row)
{
    double sum_w = 0;
    for (size_t column = 0; column < CARD_COLUMNS; column++)
        sum_w += cell(design, row, column) * card_truth_w[column];
    return sum_w;
}

static double mean_miss_w(const struct design *design, struct design_piece piece)
{
    double sum_w = 0;
    for (size_t row = piece.first; row < piece.end; row++)
        sum_w += fabs(design->readings_w.items[row] - foretold_w(design, row));
    return sum_w / (double)(piece.end - piece.first);
}

TEST(the_rows_times_the_true_powers_are_the_readings_where_the_beat_is_locked)
{
    struct card_fit *made = card_fit_create(two_blocks);
    struct excerpt *second = made->all.items[1];
    second->readings[3].lateness = 2;
    for (int locked = 1; locked >= 0; locked--) {
        second->beat.locked = locked;
        const struct design *design = build(made, made->card->sensor);
        const struct design_piece *pieces = design->pieces;
        assert_true(design->has_beat && design->piece_count == 2 &&
                    design->count == made->card->readings.rows.count);
        assert_true(pieces[0].first == 0 && pieces[0].end == pieces[1].first &&
                    pieces[1].end - pieces[1].first == second->count);
        assert_true(pieces[0].through_beat && pieces[1].through_beat == locked);
        assert_int_equal(design->lateness.items[pieces[1].first + 3], 2);
        assert_near(mean_miss_w(design, pieces[0]), 0, 2);
        assert_near(mean_miss_w(design, pieces[1]), locked ? 0 : 20, locked ? 2 : 10);
        assert_true(locked || fabs(cell(design, pieces[1].first + 9,
                                        CARD_COLUMNS + design->edge_terms + SHIFT_TERM)) < 1e-9);
    }
    assert_near(made->fitting.design.usual_s.items[1], 700e-6, 1e-9);
    card_fit_free(made);
}

TEST(a_row_is_a_reading_without_what_it_holds_of_the_one_before)
{
    struct card_fit *made = card_fit_create(two_blocks);
    struct power_reading *readings = made->all.items[1]->readings;
    struct sensor sensor = made->card->smooth;
    size_t first = made->all.items[0]->count;
    double residuals_w[2 * MAX_TRIAL_READINGS];
    for (size_t i = 10; i < made->all.items[1]->count; i++)
        readings[i].time_s += 0.021;
    for (int slow = 0; slow < 2; slow++) {
        double memory = slow ? 0.5 : 0.25;
        sensor.lag_s = slow ? 0.1 : CARD_CADENCE_S / log(4);
        const struct design *design = build(made, sensor);
        const double *rows_w = design->readings_w.items + first;
        assert_near(rows_w[0], readings[0].power_w, 1e-9);
        assert_near(rows_w[10], readings[10].power_w, 1e-9);
        assert_near(rows_w[1], (readings[1].power_w - memory * readings[0].power_w) / (1 - memory), 1e-3);
        assert_near(cell(design, first + 1, IDLE_COLUMN), 1, 0);
        assert_near(design->stretch, -log(1 - memory) * (double)(design->count - 3), 1e-2);
        for (size_t row = 0; row < design->count; row++)
            residuals_w[row] = design->readings_w.items[row];
        design_leave_residuals(design, &sensor, made->all.items, 2, residuals_w);
        array_each (reading, &made->card->readings.rows)
            assert_near(reading->residual_w, reading->power_w, 1e-6);
    }
    card_fit_free(made);
}

/* Whitening goes with the lag, so that term is compared on readings too far apart to hold each other. */
TEST(a_term_is_what_a_step_of_its_constant_adds_to_the_readings)
{
    for (int has_beat = 0; has_beat < 2; has_beat++) {
        struct card_fit *made = card_fit_create(plain_card);
        struct sensor sensor = has_beat ? made->card->sensor : made->card->smooth;
        made->fitting.design.cadence_s = CARD_CADENCE_S / 3;
        const struct design *design = build(made, sensor);
        assert_int_equal(design->term_count, has_beat ? 2 * CARD_KINDS + 5 : 10);
        for (size_t term = design->edge_terms; term < design->term_count; term++) {
            double changed_w[MAX_TRIAL_READINGS] = {0}, sizes_w = 0, misses_w = 0;
            struct sensor changed = sensor;
            *(double *)((char *)&changed + design->terms[term].constant) += design->terms[term].step;
            build(made, changed);
            for (size_t row = 0; row < design->count; row++)
                changed_w[row] = foretold_w(design, row);
            build(made, sensor);
            for (size_t row = 0; row < design->count; row++) {
                sizes_w += fabs(cell(design, row, CARD_COLUMNS + term));
                misses_w +=
                    fabs(foretold_w(design, row) + cell(design, row, CARD_COLUMNS + term) - changed_w[row]);
            }
            /* The shift's step is about as fine as the times of work are kept. */
            assert_near(misses_w / sizes_w, 0,
                        has_beat && term == design->edge_terms + SHIFT_TERM ? 0.25 : 0.01);
        }
        card_fit_free(made);
    }
}

TEST(the_edges_of_all_kernels_add_up_to_the_shift_and_the_width_of_the_looks)
{
    struct card_fit *made = card_fit_create(plain_card);
    const struct design *design = build(made, made->card->sensor);
    assert_int_equal(design->edge_terms, 2 * CARD_KINDS);
    assert_near(design->terms[0].spread, 1.5 * CARD_SPREAD_W, 1e-9);
    for (size_t row = 0; row < design->count; row++) {
        for (size_t change = 0; change < 2; change++) {
            double sum_w = 0;
            for (size_t kind = 0; kind < CARD_KINDS; kind++)
                sum_w += card_powers_w[kind] * cell(design, row, CARD_COLUMNS + 2 * kind + change);
            assert_near(
                sum_w,
                cell(design, row, CARD_COLUMNS + design->edge_terms + (change ? LAG_TERM + 1 : SHIFT_TERM)),
                1e-3);
        }
    }
    card_fit_free(made);
}

TEST(what_a_warm_card_leaks_goes_to_the_work_that_warmed_it)
{
    struct card_fit *made = card_fit_create(plain_card);
    struct fit fit = {0};
    array_each (reading, &made->card->readings.rows)
        reading->power_w += 0.03 * reading->warmth_w;
    made->fitting.design.warms = true;
    assert_true(fitting_solve(&made->fitting, &made->all, 3) && fitting_keep(&made->fitting, &fit));
    assert_near(fit.powers_w[2], 1.03 * card_truth_w[2], 6);
    assert_near(fit.powers_w[IDLE_COLUMN] + fit.powers_w[3], CARD_IDLE_W + 1.03 * card_truth_w[3], 3);
    fit_free(&fit);
    card_fit_free(made);
}

TEST(at_a_limit_the_last_term_is_the_load_times_the_clocks_excess)
{
    struct card_fit *made = card_fit_create(plain_card);
    made->fitting.design.throttled = true;
    array_each (part, &made->parts)
        part->total_s *= 1.05;
    assert_true(fitting_restart(&made->fitting, card_truth_w));
    const struct design *design = build(made, made->card->sensor);
    const struct term *clock = &design->terms[design->term_count - 1];
    assert_true(clock->kind == TERM_OF_CLOCK && clock->expected == 2 && clock->spread == 2);
    for (size_t row = 0; row < design->count; row++)
        assert_near(cell(design, row, design->width - 1), 0.05 * (foretold_w(design, row) - CARD_IDLE_W),
                    1e-3);
    card_fit_free(made);
}

TEST(the_gain_is_expected_at_a_power_of_two_unless_it_is_free)
{
    struct card_fit *made = card_fit_create(plain_card);
    struct sensor sensor = made->card->sensor;
    double round_s = sensor.lag_s;
    const struct term *lag = &build(made, sensor)->terms[2 * CARD_KINDS + LAG_TERM];
    sensor.lag_s *= 1.2;
    assert_near(build(made, sensor)->prior_cost, 0, 0);
    assert_true(lag->expected == 0 && fabs(lag->spread - FREE_LAG * LAG_STEPS) < 1e-9);
    made->fitting.design.rounds_gain = true;
    assert_near(build(made, sensor)->prior_cost, 10 * log(1 + pow(0.2 / 0.015, 2) / 20), 1e-6);
    assert_near(sensor.lag_s + lag->expected * lag->step, round_s, 1e-12);
    assert_near(lag->spread * lag->step / round_s, hypot(0.015, 0.2 / sqrt(20)), 1e-9);
    sensor.lag_s = 0.1 / sensor.hz;
    build(made, sensor);
    sensor.lag_s += lag->expected * lag->step;
    assert_near(sensor_gain(&sensor), 0.5, 1e-9);
    card_fit_free(made);
}

static struct sensor apply(const struct design *design, struct sensor sensor, double value, int times)
{
    double values[MAX_UNKNOWNS];
    for (size_t i = 0; i < MAX_UNKNOWNS; i++)
        values[i] = value;
    for (int time = 0; time < times; time++)
        design_apply_terms(design, values, &sensor);
    return sensor;
}

TEST(terms_move_a_beats_constants_by_a_limited_step_and_within_their_bounds)
{
    struct card_fit *made = card_fit_create(plain_card);
    struct sensor sensor = made->card->sensor, smooth = made->card->smooth;
    const struct design *design = build(made, sensor);
    double period_s = 1 / sensor.hz;
    struct sensor moved = apply(design, sensor, 2, 1);
    assert_near(moved.shift_s, 4e-6, 1e-12);
    assert_near(moved.delay_s - sensor.delay_s, 40e-6, 1e-12);
    assert_near(moved.lag_s / sensor.lag_s, 1.02, 1e-9);
    assert_near(moved.tail_share, 0.02, 1e-9);
    for (int sign = -1; sign <= 1; sign += 2) {
        moved = apply(design, sensor, sign * 1e9, 1);
        assert_near(moved.shift_s, sign * period_s / 4, 1e-12);
        assert_near(moved.delay_s - sensor.delay_s, sign * period_s / 4, 1e-12);
        assert_near(moved.lag_s / sensor.lag_s, 1 + sign / 3.0, 1e-9);
        assert_near(moved.aperture_s / sensor.aperture_s, 1 + sign / 3.0, 1e-9);
        assert_near(moved.tail_share, sign * 0.1, 1e-9);
        moved = apply(design, sensor, sign * 1e9, 100);
        assert_near(moved.lag_s, sign > 0 ? 5 * CARD_CADENCE_S : period_s, 1e-12);
        assert_near(moved.aperture_s, sign > 0 ? period_s / 2 : 10e-6, 1e-12);
        assert_near(moved.tail_share, sign > 0 ? 0.8 : -0.3, 1e-12);
        assert_near(moved.hz, sensor.hz, 0);
    }
    assert_near(apply(build(made, smooth), smooth, 1, 1).delay_s, smooth.delay_s, 0);
    card_fit_free(made);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rows_times_the_true_powers_are_the_readings_where_the_beat_is_locked),
        cmocka_unit_test(a_row_is_a_reading_without_what_it_holds_of_the_one_before),
        cmocka_unit_test(a_term_is_what_a_step_of_its_constant_adds_to_the_readings),
        cmocka_unit_test(the_edges_of_all_kernels_add_up_to_the_shift_and_the_width_of_the_looks),
        cmocka_unit_test(what_a_warm_card_leaks_goes_to_the_work_that_warmed_it),
        cmocka_unit_test(at_a_limit_the_last_term_is_the_load_times_the_clocks_excess),
        cmocka_unit_test(the_gain_is_expected_at_a_power_of_two_unless_it_is_free),
        cmocka_unit_test(terms_move_a_beats_constants_by_a_limited_step_and_within_their_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
