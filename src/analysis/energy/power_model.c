#include "analysis/energy/power_model.h"

#include "analysis/telemetry/screening.h"

#include <math.h>

/* Idle power drifts. */
static const double idle_slack = 0.9;
/* A fit has this many columns, and one more for every few readings. */
enum { FEWEST_COLUMNS = 32, READINGS_A_COLUMN = 10 };

static bool run_fit(struct power_model *model, double idle_w)
{
    if (!model->log.blocks.count)
        return true;
    if (!readings_finish(&model->readings, &model->log) ||
        !columns_choose(&model->columns, &model->parts,
                        FEWEST_COLUMNS +
                            (model->is_live ? 0 : model->readings.rows.count / READINGS_A_COLUMN)))
        return false;
    struct fit_problem problem = {&model->parts,   &model->columns,      &model->readings, idle_w,
                                  model->spread_w, model->was_throttled, !model->is_live,  model->warms};
    return fit_solve(&problem, &model->fit);
}

/* A card that was never quiet drew, between its kernels, what the fit says, or at most its lowest reading. */
static void settle_idle(struct power_model *model)
{
    struct measured_totals *totals = &model->totals;
    double fitted_w = model->fit.valid ? model->fit.powers_w[IDLE_COLUMN] : NAN;
    model->least_w = idle_slack * fmax(fmin(totals->idle_w, isnan(totals->idle_w) ? 0 : fitted_w), 0);
    if (isnan(totals->idle_energy_j)) {
        totals->idle_energy_j = fmin(fmin(fitted_w, totals->lowest_w),
                                     totals->energy_j / (totals->idle_s + power_model_busy_s(model))) *
                                totals->idle_s;
        model->idle_doubt_j = fmax(totals->idle_energy_j, 0);
    }
    if (power_model_busy_s(model) <= 0 || totals->idle_energy_j > totals->energy_j)
        totals->idle_energy_j = totals->energy_j;
    model->busy_j = totals->energy_j - totals->idle_energy_j;
}

static double own_share(const struct power_model *model, const struct part *part)
{
    return part->process == NONE ? 1 : model->alone;
}

static double adjustable_w(const struct power_model *model, const struct part *part)
{
    static const double idle_adjustable = 0.05;
    return fmax(part->likely_w -
                    (1 - idle_adjustable) * model->fit.powers_w[IDLE_COLUMN] * own_share(model, part),
                0);
}

static double missing_j(const struct power_model *model, double *adjustable_j)
{
    double left_j = model->busy_j - model->untraced_w * model->totals.untraced_s;
    *adjustable_j = 0;
    array_each (part, &model->parts) {
        left_j -= part->window_s * part->likely_w;
        *adjustable_j += part->window_s * adjustable_w(model, part);
    }
    return left_j;
}

/* What the counter has more or less than the fit goes to whatever the fit knows least: first to untraced work
 * and to kernels that it did not see, and then to all power above idle alike. Returns false if the two are
 * too far apart for that. */
static bool balance(struct power_model *model)
{
    static const double common_doubt = 0.1;
    const struct fit *fit = &model->fit;
    double seconds[MAX_UNKNOWNS] = {0}, leaning[MAX_UNKNOWNS] = {0}, adjustable_j, doubt = 0,
           idle_w = fit->powers_w[IDLE_COLUMN];
    array_each (part, &model->parts) {
        part->likely_w = idle_w * own_share(model, part) + fit->powers_w[part->column];
        seconds[part->column] += part->window_s;
        seconds[IDLE_COLUMN] += part->window_s * own_share(model, part);
    }
    for (size_t column = 0; column < fit->count; column++) {
        for (size_t other = 0; other < fit->count; other++)
            leaning[column] += fit->covariances.estimate[column * fit->count + other] * seconds[other];
        doubt += seconds[column] * leaning[column];
    }
    double untraced_leaning = pow(2 * model->spread_w, 2) * model->totals.untraced_s,
           left_j = missing_j(model, &adjustable_j);
    double step =
        left_j / (doubt + untraced_leaning * model->totals.untraced_s + pow(common_doubt * adjustable_j, 2));
    model->untraced_w = fmax(model->untraced_w + step * untraced_leaning, fmin(model->untraced_w, idle_w));
    array_each (part, &model->parts)
        part->likely_w = fmax(
            part->likely_w + step * (leaning[part->column] + leaning[IDLE_COLUMN] * own_share(model, part)),
            fmin(part->likely_w, idle_w * own_share(model, part)));
    left_j = missing_j(model, &adjustable_j);
    array_each (part, &model->parts)
        part->likely_w += left_j / adjustable_j * adjustable_w(model, part);
    return left_j > -0.75 * adjustable_j && left_j < 3 * adjustable_j;
}

static void estimate_parts(struct power_model *model)
{
    double mean_w =
        power_model_busy_s(model) > 0 ? model->busy_j / power_model_busy_s(model) : 0 * model->busy_j;
    model->untraced_w = mean_w;
    if (model->fit.valid && balance(model))
        return;
    fit_free(&model->fit);
    model->untraced_w = mean_w;
    array_each (part, &model->parts)
        part->likely_w = mean_w * own_share(model, part);
}

/* The ledger's switching time holds what its segments do not, such as the resuming of kernels. */
static void reconcile_times(struct power_model *model)
{
    double parts_s = 0;
    array_each (part, &model->parts) {
        if (part->process == NONE)
            part->window_s = model->totals.switch_s;
        else
            parts_s += part->window_s;
    }
    model->alone = parts_s > 0 && model->totals.traced_s > 0 ? model->totals.traced_s / parts_s : 1;
}

bool power_model_set(struct power_model *model)
{
    const struct measured_totals *totals = model->is_of_window ? &model->whole : &model->totals;
    /* Without its limit, a card is taken to be able to draw this many times its idle power. */
    static const double limit_over_idle = 6;
    bool bounded = !isnan(totals->limit_w) || model->reached_power_cap;
    double ceiling_w = fmax(bounded ? totals->limit_w : limit_over_idle * totals->idle_w, totals->highest_w);
    model->most_w = BURST_OVER_LIMIT * ceiling_w * (bounded ? 1 : BURST_OVER_LIMIT);
    model->spread_w = ceiling_w / 2;
    reconcile_times(model);
    if (!run_fit(model, totals->idle_w))
        return false;
    settle_idle(model);
    estimate_parts(model);
    return true;
}

void power_model_free(struct power_model *model)
{
    parts_free(&model->parts);
    work_log_free(&model->log);
    readings_free(&model->readings);
    fit_free(&model->fit);
}
