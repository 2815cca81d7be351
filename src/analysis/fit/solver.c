#include "analysis/fit/solver.h"

#include <math.h>

enum { FEWEST_GROUP_READINGS = 3, MOST_GROUP_READINGS = 100, GROUPS = 3 * FOLDS };

/* The sensor catches or misses each short kernel, so its noise grows with the load, from about this share of
 * idle. */
static const double noise_floor = 0.015;
/* A reading further out than this many deviations counts for less. Without a beat, less would cut the caught
 * kernels off. */
static const double huber_deviations[2] = {3, 1.5};
/* The model's own error, as a share of the kernels' spread, without a beat and with one. No number of
 * readings averages it away, so a kernel that varies less than this on its own can never be told from the
 * others. */
static const double model_error[2] = {0.003, 0.0002};
/* Power drifts by this share, with temperature, between one group of readings and another. */
static const double drift = 0.015;
/* A group of readings is taken to be as noisy as all are, with the weight of this many of its own. */
static const double borrowed_readings = 12;
/* The columns of one family differ by this share of what families do. */
static const double within_family = 0.3;
/* With a beat the prior is that of a power spread evenly over all that a kernel can draw: this share of their
 * spread. */
static const double even_power = 0.78;
/* How many times wider the intervals' priors are, without a beat: of the kernels, and of the terms. */
static const double doubted_power = 4, doubted_term = 20;

static const float *row_at(const struct design *design, size_t i)
{
    return design->rows.items + i * design->width;
}

static double busy_share(const struct design *design, size_t i)
{
    const float *row = row_at(design, i);
    double share = 0;
    for (size_t column = IDLE_COLUMN + 1; column < design->columns->count; column++)
        share += row[column];
    return share;
}

void solver_begin(struct solver *solver)
{
    const struct design *design = solver->design;
    double lowest_w = INFINITY, sum_w = 0, busy = 0;
    for (size_t i = 0; i < design->count; i++) {
        lowest_w = fmin(lowest_w, design->readings_w.items[i]);
        sum_w += design->readings_w.items[i];
        busy += busy_share(design, i);
    }
    solver->expected_idle_w = fmax(isnan(solver->idle_w) ? lowest_w / 2 : solver->idle_w, 1);
    solver->expected_w =
        fmin(fmax((sum_w - (double)design->count * solver->expected_idle_w) / busy, 0), 2 * solver->spread_w);
    for (size_t column = 0; column < design->columns->count; column++)
        solver->values[column] = column == IDLE_COLUMN ? solver->expected_idle_w : solver->expected_w;
}

static size_t group_size(const struct design *design)
{
    return MIN(MAX(design->count / GROUPS, FEWEST_GROUP_READINGS), MOST_GROUP_READINGS);
}

/* Takes each group's offset out of its residuals, as far as the drift can explain it. */
static void remove_offsets(struct solver *solver)
{
    const struct design *design = solver->design;
    double *residuals_w = solver->residuals_w.items;
    for (size_t first = 0, size = group_size(design); first < design->count; first += size) {
        size_t end = MIN(first + size, design->count);
        double count = (double)(end - first), mean_w = 0, power_w = 0, noise = 0;
        for (size_t i = first; i < end; i++) {
            mean_w += residuals_w[i] / count;
            power_w += design->readings_w.items[i] / count;
        }
        for (size_t i = first; i < end; i++)
            noise += pow(residuals_w[i] - mean_w, 2) / (count * count);
        double most_w = 2 * drift * fmax(power_w, 1), offset_w = mean_w / (1 + 4 * noise / (most_w * most_w));
        for (size_t i = first; size >= FOLDS / 2 && i < end; i++)
            residuals_w[i] -= fmin(fmax(offset_w, -most_w), most_w);
    }
}

/* Leaves each reading's load in its weight. */
static void find_residuals(struct solver *solver)
{
    const struct design *design = solver->design;
    solver->residual_w = 0;
    for (size_t i = 0; i < design->count; i++) {
        const float *row = row_at(design, i);
        double load_w = 0;
        for (size_t column = IDLE_COLUMN + 1; column < design->width; column++)
            load_w += row[column] * solver->values[column];
        solver->weights.items[i] = fmax(load_w, 0);
        solver->residuals_w.items[i] = design->readings_w.items[i] - solver->values[IDLE_COLUMN] - load_w;
    }
    remove_offsets(solver);
    for (size_t i = 0; i < design->count; i++)
        solver->residual_w += fabs(solver->residuals_w.items[i]) / (double)design->count;
}

/* How much noisier than all of them the readings of each lateness are. */
static void level_lateness(const struct solver *solver, double *factors)
{
    const struct design *design = solver->design;
    double counts[LATENESS_CLASSES] = {0}, sums_w[LATENESS_CLASSES] = {0};
    for (size_t i = 0; i < design->count; i++) {
        counts[design->lateness.items[i]]++;
        sums_w[design->lateness.items[i]] += fabs(solver->residuals_w.items[i]);
    }
    for (size_t late = 0; late < LATENESS_CLASSES; late++)
        factors[late] =
            design->has_beat && solver->residual_w > 0
                ? (sums_w[late] / solver->residual_w + borrowed_readings) / (counts[late] + borrowed_readings)
                : 1;
}

/* The mean size of some residuals, each over the root of its load. */
static double noise_of(const struct solver *solver, size_t first, size_t end, double floor_w)
{
    double sum = 0;
    for (size_t i = first; i < end; i++)
        sum += fabs(solver->residuals_w.items[i]) / sqrt(solver->weights.items[i] + floor_w);
    return sum / (double)(end - first);
}

/* An error in a smooth response moves work from one reading to the next, so a quiet reading beside a busy one
 * is as doubtful. But only up to a point: those beside a loop's ends are what tells the response. */
static double busy_around(const struct design *design, const struct design_piece *piece, size_t i)
{
    static const double most_borrowed = 0.1;
    double own = busy_share(design, i), beside = fmax(busy_share(design, i - (i > piece->first)),
                                                      busy_share(design, i + (i + 1 < piece->end)));
    return piece->through_beat ? own : fmax(own, fmin(beside, most_borrowed));
}

/* Each excerpt has a noise of its own, as far as its readings show it. */
static void reweigh(struct solver *solver)
{
    const struct design *design = solver->design;
    double idle_floor_w = noise_floor * solver->expected_idle_w, *weights = solver->weights.items;
    double floor_w = design->has_beat ? fmax(idle_floor_w, solver->expected_w / 4) : idle_floor_w;
    find_residuals(solver);
    double factors[LATENESS_CLASSES];
    level_lateness(solver, factors);
    double common = noise_of(solver, 0, design->count, floor_w);
    for (const struct design_piece *piece = design->pieces; piece < design->pieces + design->piece_count;
         piece++) {
        double count = (double)(piece->end - piece->first),
               own = noise_of(solver, piece->first, piece->end, floor_w),
               noise =
                   design->has_beat
                       ? fmax(own, (count * own + borrowed_readings * common) / (count + borrowed_readings))
                       : common;
        for (size_t i = piece->first; i < piece->end; i++) {
            double variance = fmax(M_PI / 2 * pow(noise * factors[design->lateness.items[i]], 2),
                                   idle_floor_w / 100) *
                              (weights[i] + floor_w),
                   deviations = fabs(solver->residuals_w.items[i]) / sqrt(variance),
                   error_w = solver->eager ? 0
                                           : model_error[piece->through_beat] * solver->spread_w *
                                                 busy_around(design, piece, i);
            weights[i] = fmin(huber_deviations[piece->through_beat] / deviations, 1) /
                         (variance + (double)design->count * error_w * error_w);
        }
    }
}

/* The group has an offset of its own, of about the size of the drift, which is eliminated here. */
static void add_group(const struct solver *solver, size_t first, size_t end, struct least_squares *equations)
{
    const struct design *design = solver->design;
    const double *weights = solver->weights.items;
    double sums[MAX_UNKNOWNS] = {0}, weighted_w = 0;
    for (size_t i = first; i < end; i++) {
        const float *row = row_at(design, i);
        for (size_t column = 0; column < design->width; column++)
            sums[column] += weights[i] * row[column];
        weighted_w += weights[i] * design->readings_w.items[i];
    }
    least_squares_observe_rows(equations, row_at(design, first), design->readings_w.items + first,
                               weights + first, end - first);
    double offset_w = drift * fmax(weighted_w / sums[IDLE_COLUMN], 1);
    least_squares_observe(equations, sums, weighted_w, -1 / (sums[IDLE_COLUMN] + 1 / (offset_w * offset_w)));
}

/* The groups are dealt out to the folds, so that work which ran for a short while is in several. */
static bool gather_fold(void *context, size_t fold, size_t thread)
{
    struct solver *solver = context;
    const struct design *design = solver->design;
    size_t size = group_size(design);
    (void)thread;
    least_squares_clear(&solver->folds[fold], design->width);
    for (size_t first = fold * size; first < design->count; first += FOLDS * size)
        add_group(solver, first, MIN(first + size, design->count), &solver->folds[fold]);
    return true;
}

static void gather(struct solver *solver)
{
    thread_pool_run(solver->design->threads, FOLDS, gather_fold, solver);
    least_squares_clear(&solver->data, solver->design->width);
    for (size_t fold = 0; fold < FOLDS; fold++)
        least_squares_add(&solver->data, &solver->folds[fold], 1);
}

static void expect(struct least_squares *equations, size_t unknown, double value, double spread)
{
    equations->left[unknown][unknown] += 1 / (spread * spread);
    equations->right[unknown] += value / (spread * spread);
}

/* A family's columns have a power in common, and each a difference from it; the common one is eliminated. */
static void expect_powers(const struct solver *solver, struct least_squares *equations, double spread_w)
{
    const struct columns *columns = solver->design->columns;
    double common = spread_w * spread_w, own = common * within_family * within_family;
    for (size_t i = IDLE_COLUMN + 1; i < columns->count; i++) {
        int32_t family = columns->items[i].family;
        double members = 0;
        for (size_t j = IDLE_COLUMN + 1; j < columns->count; j++)
            members += j == i || (family != NONE && columns->items[j].family == family);
        for (size_t j = IDLE_COLUMN + 1; j <= i; j++)
            if (j == i || (family != NONE && columns->items[j].family == family))
                equations->left[i][j] += ((j == i) - common / (own + members * common)) / own;
        equations->right[i] += solver->expected_w / (own + members * common);
    }
}

/* Makes `all` of the prior, and of so many times the readings. */
static void join(struct solver *solver, double times, bool doubted)
{
    const struct design *design = solver->design;
    bool frees_lag = doubted && solver->doubts_lag;
    doubted &= !design->has_beat;
    least_squares_clear(&solver->all, design->width);
    least_squares_add(&solver->all, &solver->data, times);
    expect(&solver->all, IDLE_COLUMN, solver->expected_idle_w,
           solver->expected_idle_w * (isnan(solver->idle_w) ? 0.5 : 0.1));
    expect_powers(solver, &solver->all,
                  solver->spread_w * (doubted            ? doubted_power
                                      : design->has_beat ? even_power
                                                         : 1));
    for (size_t i = 0; i < design->term_count; i++)
        expect(&solver->all, design->columns->count + i, design->terms[i].expected,
               frees_lag && i == design->edge_terms + LAG_TERM
                   ? FREE_LAG * LAG_STEPS
                   : design->terms[i].spread * (doubted ? doubted_term : 1));
}

bool solver_solve(struct solver *solver, int passes, bool *solved)
{
    const struct design *design = solver->design;
    if (!array_reserve(&solver->weights, design->count) ||
        !array_reserve(&solver->residuals_w, design->count))
        return false;
    for (size_t i = 0; i < design->term_count; i++)
        solver->values[design->columns->count + i] =
            design->terms[i].kind == TERM_OF_CLOCK || design->terms[i].kind == TERM_OF_WARMTH
                ? design->terms[i].expected
                : 0;
    *solved = true;
    for (int pass = 0; pass < passes && *solved; pass++) {
        reweigh(solver);
        gather(solver);
        join(solver, 1, solver->eager);
        *solved = least_squares_solve_non_negative(&solver->all, solver->eager ? 0 : design->columns->count,
                                                   &solver->scratch, solver->values);
    }
    if (*solved)
        reweigh(solver);
    return true;
}

/* The residuals are taken to follow Laplace's distribution, which forgives a few large ones. A longer lag
 * stretches the rows more, which must not count against it. */
double solver_cost(const struct solver *solver)
{
    double cost = (double)solver->design->count * log(solver->residual_w + 1e-9) - solver->design->stretch +
                  solver->design->prior_cost;
    for (size_t column = IDLE_COLUMN + 1; column < solver->design->columns->count; column++)
        cost += pow((solver->values[column] - solver->expected_w) / solver->spread_w, 2) / 2;
    for (size_t i = 0; i < solver->design->edge_terms; i++)
        cost +=
            pow(solver->values[solver->design->columns->count + i] / solver->design->terms[i].spread, 2) / 2;
    return cost;
}

static bool invert(struct solver *solver, double times, bool doubted, double *covariance)
{
    join(solver, times, doubted);
    if (!least_squares_factor(&solver->all))
        return false;
    least_squares_covariance(&solver->all, solver->design->columns->count, covariance);
    return true;
}

/* That a gain is round says nothing of which it is. A steady loop whose start and end were not seen may not
 * say either, and the differences between its kernels then go with the lag. */
static bool judge_lag(struct solver *solver)
{
    static const double most_doubt = 0.15;
    const struct design *design = solver->design;
    double unit[MAX_UNKNOWNS] = {0}, solved[MAX_UNKNOWNS];
    size_t lag = design->columns->count + design->edge_terms + LAG_TERM;
    solver->doubts_lag = design->has_beat;
    if (!design->has_beat)
        return true;
    join(solver, 1, true);
    if (!least_squares_factor(&solver->all))
        return false;
    unit[lag] = 1;
    least_squares_solve(&solver->all, unit, solved);
    solver->doubts_lag = sqrt(solved[lag]) > most_doubt * LAG_STEPS;
    return true;
}

static bool leave_folds_out(struct solver *solver, double *scatter)
{
    size_t count = solver->design->columns->count;
    double values[FOLDS][MAX_UNKNOWNS], means[MAX_UNKNOWNS] = {0};
    join(solver, 1, true);
    for (size_t fold = 0; fold < FOLDS; fold++) {
        least_squares_copy(&solver->scratch, &solver->all);
        least_squares_add(&solver->scratch, &solver->folds[fold], -1);
        if (!least_squares_factor(&solver->scratch))
            return false;
        least_squares_solve(&solver->scratch, solver->scratch.right, values[fold]);
        for (size_t i = 0; i < count; i++)
            means[i] += values[fold][i] / FOLDS;
    }
    for (size_t fold = 0; fold < FOLDS; fold++)
        for (size_t i = 0; i < count; i++)
            for (size_t j = 0; j < count; j++)
                scatter[i * count + j] +=
                    (values[fold][i] - means[i]) * (values[fold][j] - means[j]) * (FOLDS - 1) / FOLDS;
    return true;
}

bool solver_find_covariances(struct solver *solver, struct covariances *covariances)
{
    size_t cells = solver->design->columns->count * solver->design->columns->count,
           longer = solver->design->has_beat ? LONGER_RUNS : 0;
    double *matrices = calloc((3 + longer) * cells, sizeof *matrices);
    if (!matrices)
        return false;
    *covariances = (struct covariances){matrices, matrices + cells, matrices + 2 * cells};
    bool found = judge_lag(solver) && invert(solver, 1, false, covariances->estimate) &&
                 invert(solver, 1, true, covariances->doubted) &&
                 leave_folds_out(solver, covariances->scatter);
    for (size_t i = 0; found && i < longer; i++)
        found = invert(solver, 2 << i, true, covariances->longer[i] = matrices + (3 + i) * cells);
    if (!found) {
        free(matrices);
        *covariances = (struct covariances){NULL};
    }
    return true;
}

void covariances_widen(struct covariances *covariances, size_t count, const double *differences_w)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++) {
            double added = differences_w[i] * differences_w[j] / (COVERAGE * COVERAGE);
            covariances->doubted[i * count + j] += added;
            covariances->scatter[i * count + j] += added;
            for (size_t run = 0; run < LONGER_RUNS && covariances->longer[run]; run++)
                covariances->longer[run][i * count + j] += added;
        }
    }
}

void solver_free(struct solver *solver)
{
    array_free(&solver->weights);
    array_free(&solver->residuals_w);
}
