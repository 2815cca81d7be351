#include "analysis/fit/beat_fit.h"

#include "analysis/beat/survey.h"
#include "analysis/fit/play_off.h"
#include "analysis/fit/usual_lag.h"

#include <math.h>

enum { PLAY_OFF_EXCERPTS = MAX_SURVEYED };
enum { SAMPLE_EXCERPTS = 8, SAMPLE_WORK = 200000, SAMPLE_ROUNDS = 3 };
/* A beat that leaves more than this share of the smooth fit's residual has caught only a corner of it. */
static const double most_residual = 0.8, most_typical = 0.85;
/* A beat is sure if it leaves at most the first share of the typical residual, or the second where every
 * other frequency is ruled out. */
static const double sure_typical = 0.4, unrivalled_typical = 0.65;
/* One that is not may be an alias, which gives much the same powers. If it leaves more than this, it may be
 * false. */
static const double trusted_typical = 0.45;
/* So may one whose looks fill more than half the time, for those mimic a sensor that looks all the time. This
 * is the deviation of such a look, in looks. */
static const double widest_aperture = 0.15;
/* Of the scatter between readings at one place in the step, a false beat leaves all, and a real one less than
 * this. */
static const double most_scatter = 0.8;

/* It is large. */
struct beat_fit {
    struct beat_search search;
    struct play_off play_off;
    struct other_lag other_lag;
};

/* These return false when memory runs out. */
static bool follow(const struct fitting *fitting, struct beat_search *search,
                   const struct selection *selection)
{
    /* Outwards from the origin, so that each excerpt has a near one to go by. */
    for (size_t distance = 0; distance < WORK_LOG_MAX_BLOCKS; distance++) {
        for (size_t place = 0; place < selection->count; place++) {
            size_t id = (size_t)(selection->items[place] - fitting->problem->readings->excerpts.items);
            if (MAX(id, search->origin) - MIN(id, search->origin) == distance &&
                !beat_search_follow(search, id))
                return false;
        }
    }
    return true;
}

/* The sum of the median residuals of the locked excerpts, each for all its readings. */
static double typical_residuals_w(const struct selection *all)
{
    double sum_w = 0;
    for (size_t place = 0; place < all->count; place++)
        if (all->items[place]->beat.locked)
            sum_w += (double)all->items[place]->count * excerpt_residual_w(all->items[place]);
    return sum_w;
}

/* The share of the typical residual that the beat leaves. The readings still have the search's, without what
 * repeats in every step: a false beat can mimic just that, and its few jumps, but then does no better on the
 * typical reading. */
static double share_left(struct fitting *fitting, const struct selection *all)
{
    double before_w = typical_residuals_w(all);
    design_leave_residuals(&fitting->design, &fitting->sensor, all->items, all->count,
                           fitting->solver.residuals_w.items);
    return typical_residuals_w(all) / before_w;
}

/* A loop that is locked to the true beat makes a staircase of the readings, the same in every step, with more
 * stairs than the search's overtones take out. If the readings fall on only a few of those, some false beat
 * fits them all, the withheld ones too. But it cannot do better than the reading of another step does. */
static bool only_mimics_ripple(struct step_scatter before, struct step_scatter after)
{
    return after.residuals_w > most_scatter * fmin(before.readings_w, before.residuals_w);
}

enum beat_trust beat_trust_of(const struct sensor *sensor, double left, bool has_rival, double cadence_s)
{
    if (!(left < most_typical))
        return BEAT_USELESS;
    /* Looks that keep in step with the readings are no different from some smooth response. */
    if (fabs(remainder(sensor->hz, 1 / cadence_s)) < SAME_HZ / 2 ||
        sensor->aperture_s * sensor->hz > widest_aperture ||
        left > (has_rival ? trusted_typical : unrivalled_typical))
        return BEAT_SUSPECT;
    return has_rival && left > sure_typical ? BEAT_UNSURE : BEAT_SURE;
}

static bool fit_through_beat(struct fitting *fitting, struct beat_fit *work, struct fit *fit)
{
    struct beat_search *search = &work->search;
    struct selection few = fitting_select(fitting, PLAY_OFF_EXCERPTS, PLAY_OFF_WORK),
                     sample = fitting_select(fitting, SAMPLE_EXCERPTS, SAMPLE_WORK),
                     all = fitting_select_all(fitting);
    bool contested = search->count > 1;
    if (!contested && !play_off_is_needed(fitting, search, fit, &contested))
        return false;
    if (contested) {
        if (!follow(fitting, search, &few) || !play_off_hold(&work->play_off, fitting, search, fit, &few))
            return false;
        if (!play_off_is_decided(&work->play_off, fitting->problem))
            return true;
        if (!beat_search_adopt(search, &work->play_off.entrants[0].beat))
            return false;
    }
    if (!fitting_restart(fitting, contested ? work->play_off.entrants[0].powers_w : fit->powers_w) ||
        !follow(fitting, search, &all) ||
        !refine_beat(fitting, search->beats, &sample, !contested, SAMPLE_ROUNDS - contested) ||
        !refine_beat(fitting, search->beats, &all, false, 1) ||
        (fitting->solved && !fitting_solve(fitting, &all, 2)) ||
        !usual_lag_weigh(fitting, search->beats, fit, &sample, &work->other_lag))
        return false;
    struct step_scatter before, after;
    if (!repetition_find_scatter(search->loop, search->readings, &before))
        return false;
    double left = fitting->solved ? share_left(fitting, &all) : NAN;
    if (!repetition_find_scatter(search->loop, search->readings, &after))
        return false;
    enum beat_trust trust =
        beat_trust_of(&fitting->sensor, left, play_off_has_rival(&work->play_off), fitting->design.cadence_s);
    if (trust == BEAT_USELESS || only_mimics_ripple(before, after) ||
        (search->lock != LOCK_PROVED && (trust != BEAT_SURE || left > sure_typical)) ||
        fitting->solver.residual_w >= most_residual * fit->residual_w ||
        (trust == BEAT_SUSPECT && contested &&
         !powers_are_alike(fitting->solver.values, fit->powers_w, fitting->problem)))
        return true;
    if (!fitting_keep(fitting, fit))
        return false;
    if (fit->sensor.has_beat) {
        fit->beat_is_unsure = trust != BEAT_SURE;
        play_off_add_doubts(&work->play_off, fit);
        fit_reach_to(fit, fitting->solver.values, work->other_lag.powers_w, work->other_lag.doubt);
    }
    return true;
}

/* The search wants residuals in which nothing is left that a smooth sensor could explain. */
static bool leave_residuals(struct fitting *fitting)
{
    struct selection all = fitting_select_all(fitting);
    fitting->solver.eager = true;
    bool done = solver_solve(&fitting->solver, 1, &fitting->solved);
    fitting->solver.eager = false;
    if (done && fitting->solved)
        design_leave_residuals(&fitting->design, &fitting->sensor, all.items, all.count,
                               fitting->solver.residuals_w.items);
    return done;
}

bool beat_fit_run(struct fitting *fitting, struct fit *fit)
{
    const struct fit_problem *problem = fitting->problem;
    int32_t *families = calloc(problem->parts->count, sizeof *families);
    struct beat_fit *work = calloc(1, sizeof *work);
    bool done = families && work && leave_residuals(fitting);
    if (done && fitting->solved) {
        struct beat_search *search = &work->search;
        for (size_t id = 0; id < problem->parts->count; id++)
            families[id] = problem->parts->items[id].family;
        search->readings = problem->readings;
        search->smooth = fitting->sensor;
        search->kinds = families;
        search->part_count = problem->parts->count;
        search->spread_w = problem->spread_w;
        search->trial.threads = fitting->design.threads;
        done = beat_search_run(search) && (!search->count || fit_through_beat(fitting, work, fit));
        beat_search_free(search);
    }
    free(families);
    free(work);
    return done;
}
