#include "analysis/fit/fitting.h"

#include <stdint.h>
#include <string.h>

struct selection fitting_select(const struct fitting *fitting, size_t most, size_t most_work)
{
    enum { FEWEST = 3 };
    const struct readings *readings = fitting->problem->readings;
    size_t work = 1, all = readings->excerpts.count;
    array_each (excerpt, &readings->excerpts)
        work += excerpt->blocks[1]->work.count;
    struct selection selection = {.count = MIN(MIN(all, most), MAX(most_work / (work / all + 1), FEWEST))};
    for (size_t place = 0; place < selection.count; place++)
        selection.items[place] =
            &readings->excerpts.items[place ? place * (all - 1) / (selection.count - 1) : 0];
    return selection;
}

struct selection fitting_select_all(const struct fitting *fitting)
{
    return fitting_select(fitting, SIZE_MAX, SIZE_MAX);
}

bool fitting_solve(struct fitting *fitting, const struct selection *selection, int passes)
{
    return design_build(&fitting->design, &fitting->sensor, selection->items, selection->count) &&
           solver_solve(&fitting->solver, passes, &fitting->solved) &&
           design_set_powers(&fitting->design, fitting->solver.values);
}

bool fitting_restart(struct fitting *fitting, const double *powers_w)
{
    memcpy(fitting->solver.values, powers_w, sizeof fitting->solver.values);
    fitting->solved = true;
    return design_set_powers(&fitting->design, powers_w);
}

bool fitting_keep(struct fitting *fitting, struct fit *fit)
{
    struct covariances covariances = {NULL};
    if (fitting->solved && !solver_find_covariances(&fitting->solver, &covariances))
        return false;
    if (!covariances.estimate)
        return true;
    double smooth_residual_w = fit->valid ? fit->residual_w : fitting->solver.residual_w;
    free(fit->covariances.estimate);
    *fit = (struct fit){true,
                        fitting->sensor,
                        fitting->design.columns->count,
                        .covariances = covariances,
                        .seen_s = (double)fitting->design.count * fitting->design.cadence_s,
                        .residual_w = fitting->solver.residual_w,
                        .smooth_residual_w = smooth_residual_w};
    double leak = design_leak(&fitting->design, fitting->solver.values);
    for (size_t column = 0; column < fit->count; column++)
        fit->powers_w[column] = fitting->solver.values[column] * (column == IDLE_COLUMN ? 1 : 1 + leak);
    return true;
}
