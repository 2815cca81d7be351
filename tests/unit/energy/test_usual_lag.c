/* The choice between a lag that has strayed and the usual one. */
#include "card_fit.h"

#include "analysis/fit/usual_lag.h"
#include "analysis/sensor/response_search.h"

/* From a solution through the true beat, but with so many times its lag. */
static struct other_lag weigh(struct card_fit *made, double times, struct sensor smooth)
{
    struct beat beat = {made->card->sensor, .phases = {made->card->excerpts[0]->beat}};
    struct other_lag other = {NAN};
    beat.sensor.lag_s *= times;
    assert_true(refine_beat(&made->fitting, &beat, &made->all, false, 0));
    assert_true(fitting_solve(&made->fitting, &made->all, 2));
    assert_true(usual_lag_weigh(&made->fitting, &beat, &(struct fit){true, smooth}, &made->all, &other));
    assert_near(beat.sensor.lag_s, made->fitting.sensor.lag_s, 0);
    return other;
}

static void assert_has_the_truth(const struct fitting *fitting)
{
    assert_near(sensor_gain(&fitting->sensor), 1.0 / 16, 0.002);
    for (size_t column = 0; column < CARD_COLUMNS; column++)
        assert_near(fitting->solver.values[column], card_truth_w[column], 15);
}

TEST(a_lag_that_strayed_is_brought_back_and_casts_no_doubt_if_it_fits_far_worse)
{
    struct card_fit *made = card_fit_create(plain_card);
    assert_near(weigh(made, 0.5, sensor_without_beat(CARD_CADENCE_S)).doubt, 0, 0);
    assert_has_the_truth(&made->fitting);
    card_fit_free(made);
}

TEST(where_noise_hides_the_lag_the_other_powers_stay_in_doubt)
{
    struct card_spec noisy = plain_card;
    noisy.noise_w = 400;
    struct card_fit *made = card_fit_create(noisy);
    struct other_lag other = weigh(made, 0.5, sensor_without_beat(CARD_CADENCE_S));
    assert_near(sensor_gain(&made->fitting.sensor), 1.0 / 16, 0.002);
    assert_true(other.doubt > 0.3 && other.doubt <= 1);
    assert_true(fabs(other.powers_w[2] - made->fitting.solver.values[2]) > 10);
    card_fit_free(made);
}

TEST(a_quick_sensor_that_the_readings_prove_is_kept)
{
    struct card_spec quick = plain_card;
    quick.hz = 2413.3;
    struct card_fit *made = card_fit_create(quick);
    assert_near(weigh(made, 1, sensor_without_beat(CARD_CADENCE_S)).doubt, 0, 0);
    assert_has_the_truth(&made->fitting);
    card_fit_free(made);
}

TEST(a_lag_is_left_alone_once_a_step_has_spoken_against_the_usual_one)
{
    struct card_fit *made = card_fit_create(plain_card);
    weigh(made, 0.5, (struct sensor){.lag_s = 0.007});
    assert_near(made->fitting.sensor.lag_s, made->card->sensor.lag_s / 2, 0);
    card_fit_free(made);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lag_that_strayed_is_brought_back_and_casts_no_doubt_if_it_fits_far_worse),
        cmocka_unit_test(where_noise_hides_the_lag_the_other_powers_stay_in_doubt),
        cmocka_unit_test(a_quick_sensor_that_the_readings_prove_is_kept),
        cmocka_unit_test(a_lag_is_left_alone_once_a_step_has_spoken_against_the_usual_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
