/* When a fit through a beat replaces the smooth one. Its steps are stand-ins, which find what the test says.
 */
#include "unit.h"

#include "analysis/fit/beat_fit.h"
#include "analysis/fit/play_off.h"
#include "analysis/fit/usual_lag.h"

#include <stdio.h>
#include <string.h>

enum { EXCERPTS = 9, ORIGIN = 3 };

struct outcome {
    size_t beats;
    enum lock lock;
    double left, residual_w; /* of the typical residual, and of a mean one of 10 W */
    struct step_scatter before, after;
    bool has_rival, undecided, overturns, alias_is_near;
    int unsolved_at; /* counts the solutions */
};

static struct {
    struct outcome outcome;
    struct excerpt excerpts[EXCERPTS];
    char steps[200];
    int solutions, residuals_left;
} made;
static struct fitting the_fitting;
static struct fit the_fit;

static bool note(const char *step, int number)
{
    size_t length = strlen(made.steps);
    return snprintf(made.steps + length, sizeof made.steps - length, number < 0 ? "%s" : "%s%d", step,
                    number) > 0;
}

static bool solve(const char *step, int number)
{
    the_fitting.solved = the_fitting.solved && ++made.solutions != made.outcome.unsolved_at;
    return note(step, number);
}

bool solver_solve(struct solver *solver, int passes, bool *solved)
{
    *solved = solver->eager;
    return solve("eager", passes);
}

struct selection fitting_select(const struct fitting *fitting UNUSED, size_t most, size_t most_work)
{
    struct selection selection = {.count = MIN(most, most_work / 20000)};
    for (size_t place = 0; place < selection.count; place++)
        selection.items[place] = &made.excerpts[EXCERPTS - selection.count + place];
    return selection;
}

struct selection fitting_select_all(const struct fitting *fitting)
{
    return fitting_select(fitting, EXCERPTS, SIZE_MAX);
}

bool fitting_solve(struct fitting *fitting, const struct selection *selection, int passes)
{
    fitting->solver.residual_w = made.outcome.residual_w;
    return selection->count == EXCERPTS && solve(" solve", passes);
}

bool fitting_restart(struct fitting *fitting, const double *powers_w)
{
    fitting->solved = true;
    return note(powers_w == the_fit.powers_w ? " from-smooth" : " from-winner", (int)powers_w[0]);
}

bool fitting_keep(struct fitting *fitting, struct fit *fit)
{
    fit->sensor = fitting->sensor;
    return note(" keep", NONE);
}

bool usual_lag_weigh(struct fitting *fitting UNUSED, struct beat *beat UNUSED, const struct fit *smooth,
                     const struct selection *sample UNUSED, struct other_lag *other)
{
    *other = (struct other_lag){0.25, {77}};
    return smooth == &the_fit;
}

void fit_reach_to(struct fit *fit, const double *chosen_w, const double *other_w, double doubt)
{
    assert_true(fit == &the_fit && chosen_w == the_fitting.solver.values && other_w[0] == 77 &&
                doubt == 0.25);
}

void design_leave_residuals(const struct design *design UNUSED, const struct sensor *sensor UNUSED,
                            struct excerpt *const *excerpts UNUSED, size_t count,
                            const double *residuals_w UNUSED)
{
    made.residuals_left += count == EXCERPTS;
}

/* Only the first two are locked, and the first has three times the readings. */
double excerpt_residual_w(const struct excerpt *excerpt)
{
    size_t id = (size_t)(excerpt - made.excerpts);
    return made.residuals_left < 2 ? 10 : 10 * made.outcome.left + (id == 0 ? 1 : id == 1 ? -3 : 50);
}

bool repetition_find_scatter(struct repetition repetition UNUSED, const struct readings *readings UNUSED,
                             struct step_scatter *found)
{
    *found = made.residuals_left < 2 ? made.outcome.before : made.outcome.after;
    return true;
}

bool beat_search_run(struct beat_search *search)
{
    assert_true(made.residuals_left == 1 && !the_fitting.solver.eager);
    assert_true(search->part_count == 2 && search->kinds[0] == 1 && search->kinds[1] == 1 &&
                search->spread_w == 300 && search->smooth.lag_s == 0.013);
    search->count = made.outcome.beats;
    search->lock = made.outcome.lock;
    search->origin = ORIGIN;
    return note(" search", NONE);
}

bool beat_search_follow(struct beat_search *search UNUSED, size_t excerpt)
{
    return note(",", (int)excerpt);
}

bool beat_search_adopt(struct beat_search *search UNUSED, const struct beat *beat)
{
    return note(" adopt", (int)beat->sensor.hz);
}

void beat_search_free(struct beat_search *search UNUSED)
{
}

bool play_off_hold(struct play_off *play_off, struct fitting *fitting UNUSED,
                   struct beat_search *search UNUSED, const struct fit *smooth UNUSED,
                   const struct selection *selection)
{
    play_off->entrants[0] = (struct entrant){{{.hz = 7}}, .powers_w = {9}};
    return note(" play-off", (int)selection->count);
}

bool play_off_is_needed(struct fitting *fitting UNUSED, const struct beat_search *search,
                        const struct fit *smooth UNUSED, bool *needed)
{
    *needed = made.outcome.alias_is_near;
    return search->count == 1;
}

bool play_off_is_decided(const struct play_off *play_off UNUSED, const struct fit_problem *problem UNUSED)
{
    return !made.outcome.undecided;
}

bool play_off_has_rival(const struct play_off *play_off UNUSED)
{
    return made.outcome.has_rival;
}

void play_off_add_doubts(const struct play_off *play_off UNUSED, struct fit *fit UNUSED)
{
    note(" doubts", NONE);
}

bool powers_are_alike(const double *a_w UNUSED, const double *b_w UNUSED,
                      const struct fit_problem *problem UNUSED)
{
    return !made.outcome.overturns;
}

bool refine_beat(struct fitting *fitting, struct beat *beat UNUSED, const struct selection *selection,
                 bool fresh, int rounds)
{
    fitting->sensor = (struct sensor){true, 1011};
    return note(fresh ? " fresh" : " refine", (int)selection->count) && solve("x", rounds);
}

enum verdict { REFUSED, UNSURE, SURE };

static enum verdict judge(struct outcome outcome)
{
    static struct part items[] = {{.family = 1}, {.family = 1}};
    static const struct parts parts = {items, 2};
    static struct readings readings = {.excerpts = {made.excerpts, EXCERPTS}};
    static const struct fit_problem problem = {&parts, .readings = &readings, .spread_w = 300};
    memset(&made, 0, sizeof made);
    made.outcome = outcome;
    for (size_t id = 0; id < EXCERPTS; id++)
        made.excerpts[id] = (struct excerpt){.count = id ? 50 : 150, .beat.locked = id < 2};
    the_fitting.problem = &problem;
    the_fitting.sensor = (struct sensor){.lag_s = 0.013};
    the_fitting.design.cadence_s = 0.02;
    the_fit = (struct fit){true, .powers_w = {9}, .residual_w = 10};
    assert_true(beat_fit_run(&the_fitting, &the_fit));
    return !the_fit.sensor.has_beat ? REFUSED : the_fit.beat_is_unsure ? UNSURE : SURE;
}

#define JUDGE(...) judge((struct outcome){__VA_ARGS__})

TEST(a_sole_beat_is_followed_outwards_and_refined_on_a_sample_and_then_on_all)
{
    assert_int_equal(JUDGE(1, LOCK_PROVED, 0.2, 2), SURE);
    assert_string_equal(made.steps,
                        "eager1 search from-smooth9,3,2,4,1,5,0,6,7,8 fresh8x3 refine9x1 solve2 keep doubts");
}

TEST(several_beats_first_hold_a_play_off_whose_winner_goes_on)
{
    assert_int_equal(JUDGE(2, LOCK_PROVED, 0.2, 2), SURE);
    assert_string_equal(made.steps, "eager1 search,6,7,8 play-off3 adopt7 from-winner9,3,2,4,1,5,0,6,7,8 "
                                    "refine8x2 refine9x1 solve2 keep doubts");
    assert_int_equal(JUDGE(3, LOCK_PROVED, 0.2, 2, .undecided = true), REFUSED);
    assert_string_equal(made.steps, "eager1 search,6,7,8 play-off3");
}

TEST(so_does_a_sole_beat_that_an_alias_comes_near)
{
    assert_int_equal(JUDGE(1, LOCK_PROVED, 0.2, 2, .alias_is_near = true), SURE);
    assert_non_null(strstr(made.steps, "play-off3 adopt7 from-winner"));
    assert_int_equal(JUDGE(1, LOCK_PROVED, 0.2, 2, .alias_is_near = true, .undecided = true), REFUSED);
}

TEST(with_no_beat_or_no_solution_the_smooth_fit_stays)
{
    assert_int_equal(JUDGE(0, LOCK_NONE, 0.2, 2), REFUSED);
    assert_string_equal(made.steps, "eager1 search");
    for (int at = 1; at <= 4; at++) {
        assert_int_equal(JUDGE(1, LOCK_PROVED, 0.2, 2, .unsolved_at = at), REFUSED);
        assert_int_equal(made.residuals_left, at > 1);
        assert_int_equal(strstr(made.steps, "solve") != NULL, at == 4);
    }
}

/* The rules are those of "The sensor's beat" in docs/energy.md. */
TEST(a_beat_must_leave_clearly_less_of_the_residual_and_of_the_scatter_between_steps)
{
    assert_int_equal(JUDGE(1, LOCK_PROVED, 0.84, 7.9), UNSURE);
    assert_int_equal(JUDGE(1, LOCK_PROVED, 0.86, 7.9), REFUSED);
    assert_int_equal(JUDGE(1, LOCK_PROVED, 0.2, 8.1), REFUSED);
    assert_int_equal(JUDGE(1, LOCK_PROVED, 0.2, 2, {10, 20}, {1, 7.9}), SURE);
    assert_int_equal(JUDGE(1, LOCK_PROVED, 0.2, 2, {10, 20}, {1, 8.1}), REFUSED);
    assert_int_equal(JUDGE(1, LOCK_PROVED, 0.2, 2, {20, 10}, {1, 8.1}), REFUSED);
    assert_int_equal(JUDGE(1, LOCK_PROVED, 0.2, 2, {NAN, NAN}, {NAN, NAN}), SURE);
}

TEST(a_lock_that_is_only_likely_needs_the_whole_model_to_leave_at_most_two_fifths)
{
    assert_int_equal(JUDGE(1, LOCK_LIKELY, 0.39, 2), SURE);
    assert_int_equal(JUDGE(1, LOCK_LIKELY, 0.41, 2), REFUSED);
    assert_int_equal(JUDGE(1, LOCK_PROVED, 0.41, 2), SURE);
}

TEST(a_faint_winner_with_rivals_may_sharpen_the_smooth_fit_but_not_overturn_it)
{
    assert_int_equal(JUDGE(2, LOCK_PROVED, 0.44, 2, .has_rival = true, .overturns = true), UNSURE);
    assert_int_equal(JUDGE(2, LOCK_PROVED, 0.46, 2, .has_rival = true, .overturns = true), REFUSED);
    assert_int_equal(JUDGE(2, LOCK_PROVED, 0.46, 2, .has_rival = true), UNSURE);
    assert_int_equal(JUDGE(2, LOCK_PROVED, 0.46, 2, .overturns = true), SURE);
    assert_int_equal(JUDGE(1, LOCK_PROVED, 0.7, 2, .overturns = true), UNSURE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sole_beat_is_followed_outwards_and_refined_on_a_sample_and_then_on_all),
        cmocka_unit_test(several_beats_first_hold_a_play_off_whose_winner_goes_on),
        cmocka_unit_test(so_does_a_sole_beat_that_an_alias_comes_near),
        cmocka_unit_test(with_no_beat_or_no_solution_the_smooth_fit_stays),
        cmocka_unit_test(a_beat_must_leave_clearly_less_of_the_residual_and_of_the_scatter_between_steps),
        cmocka_unit_test(a_lock_that_is_only_likely_needs_the_whole_model_to_leave_at_most_two_fifths),
        cmocka_unit_test(a_faint_winner_with_rivals_may_sharpen_the_smooth_fit_but_not_overturn_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
