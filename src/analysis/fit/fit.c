#include "analysis/fit/fit.h"

#include "analysis/fit/beat_fit.h"
#include "analysis/sensor/response_search.h"

enum { FEWEST_READINGS = 3 * FOLDS, RESPONSE_SEARCHES = 3, SAMPLE_EXCERPTS = 8, SAMPLE_WORK = 200000 };

/* The powers and the response are found in turn. */
static bool fit_smooth(struct fitting *fitting)
{
    struct design *design = &fitting->design;
    struct solver *solver = &fitting->solver;
    struct selection sample = fitting_select(fitting, SAMPLE_EXCERPTS, SAMPLE_WORK),
                     all = fitting_select_all(fitting);
    if (!design_set_powers(design, solver->values) ||
        !design_build(design, &fitting->sensor, sample.items, sample.count))
        return false;
    solver_begin(solver);
    if (!solver_solve(solver, 2, &fitting->solved) || !design_set_powers(design, solver->values))
        return false;
    bool settled = false;
    for (int round = 1; !settled && fitting->solved; round++) {
        struct sensor before = fitting->sensor;
        if (!response_search(sample.items, sample.count, design->part_powers_w.items, solver->weights.items,
                             design->cadence_s, &fitting->sensor))
            return false;
        settled = round == RESPONSE_SEARCHES ||
                  (before.lag_s == fitting->sensor.lag_s && before.delay_s == fitting->sensor.delay_s &&
                   before.window_s == fitting->sensor.window_s);
        if (!fitting_solve(fitting, settled ? &all : &sample, 2))
            return false;
    }
    return true;
}

bool fit_solve(const struct fit_problem *problem, struct fit *fit)
{
    *fit = (struct fit){.valid = false};
    if (problem->readings->rows.count < FEWEST_READINGS)
        return true;
    struct fitting *fitting = calloc(1, sizeof *fitting);
    if (!fitting)
        return false;
    fitting->problem = problem;
    fitting->sensor = sensor_without_beat(problem->readings->cadence_s);
    fitting->design = (struct design){problem->parts,    problem->columns,   problem->readings->cadence_s,
                                      problem->spread_w, problem->throttled, problem->warms};
    /* A live view's fit is small, and must stay in the background. */
    fitting->design.threads = problem->seeks_beat ? thread_pool_start() : NULL;
    fitting->solver.design = &fitting->design;
    fitting->solver.idle_w = problem->idle_w;
    fitting->solver.spread_w = problem->spread_w;
    bool done = fit_smooth(fitting) && fitting_keep(fitting, fit) &&
                (!fit->valid || !problem->seeks_beat || beat_fit_run(fitting, fit));
    thread_pool_stop(fitting->design.threads);
    design_free(&fitting->design);
    solver_free(&fitting->solver);
    free(fitting);
    return done;
}

void fit_free(struct fit *fit)
{
    free(fit->covariances.estimate);
    *fit = (struct fit){.valid = false};
}
