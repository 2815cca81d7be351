#include "analysis/fit/design.h"

#include "analysis/sensor/clock_speed.h"

#include <math.h>
#include <string.h>

#define CONSTANT(name) offsetof(struct sensor, name)
static const double most_memory = 0.5, look_step_s = 2e-6;
/* A kernel's power does not begin and end as sharply as its record, nor stay level in between. For the
 * leading columns the edges may be early or late, and blurred, by about this. The fine ripple that these make
 * can be far stronger than that which tells the kernels apart. */
static const double edge_doubt_s = 3e-6;
/* Firmware averages by shifting, so a gain is likely a power of two. The prior says so with this doubt, and
 * has Student's long tails, of so many degrees, for readings that say otherwise. A steady loop shows the gain
 * only where it begins and ends. */
static const double round_doubt = 0.015, round_odds = 20;
/* A warm chip leaks more: about this share of what it has lately drawn. That belongs to the work that warmed
 * it, and not to the light kernel that follows. */
static const double usual_leak = 0.03, leak_doubt = 0.01;
enum { MAX_EDGED = 16 };

static double *constant_of(struct sensor *sensor, const struct term *term)
{
    return (double *)((char *)sensor + term->constant);
}

static void list_beat_terms(struct design *design, const struct sensor *sensor)
{
    double period_s = 1 / sensor->hz, round_lag_s = sensor_round_lag_s(sensor),
           off_round = sensor->lag_s / round_lag_s - 1;
    design->prior_cost =
        !design->rounds_gain ? 0 : round_odds / 2 * log1p(pow(off_round / round_doubt, 2) / round_odds);
    /* Here `expected` and `spread` are of the constant itself. */
    const struct term terms[] = {
        [SHIFT_TERM] = {TERM_OF_LOOKS, CONSTANT(shift_s), look_step_s, sensor->shift_s, period_s / 4,
                        -INFINITY, INFINITY},
        [DELAY_TERM] = {TERM_OF_READING, CONSTANT(delay_s), 20e-6, sensor->delay_s, period_s / 4, -INFINITY,
                        INFINITY},
        [LAG_TERM] = {TERM_OF_READING, CONSTANT(lag_s), sensor->lag_s / LAG_STEPS,
                      design->rounds_gain ? round_lag_s : sensor->lag_s,
                      design->rounds_gain
                          ? round_lag_s * sqrt(round_doubt * round_doubt + off_round * off_round / round_odds)
                          : FREE_LAG * sensor->lag_s,
                      period_s, 5 * design->cadence_s},
        {TERM_OF_LOOKS, CONSTANT(aperture_s), look_step_s, period_s / 15, period_s / 25, 10e-6, period_s / 2},
        {TERM_OF_LOOKS, CONSTANT(tail_share), 0.01, 0, 0.1, -0.3, 0.8},
    };
    struct sensor present = *sensor;
    design->edge_terms = 2 * MIN(MIN(design->columns->count - 1, MAX_EDGED),
                                 (MAX_UNKNOWNS - COUNT_OF(terms) - 2 - design->columns->count) / 2);
    while (design->term_count < design->edge_terms)
        design->terms[design->term_count++] =
            (struct term){TERM_OF_EDGES, .spread = design->spread_w * edge_doubt_s / look_step_s};
    for (size_t i = 0; i < COUNT_OF(terms); i++) {
        struct term *term = &design->terms[design->term_count++];
        *term = terms[i];
        term->expected = (term->expected - *constant_of(&present, term)) / term->step;
        term->spread /= term->step;
        term->farthest = term->least > 0 ? *constant_of(&present, term) / term->step / 3 : term->spread;
    }
}

/* A loop that repeats exactly shows a sensor without a beat a single waveform, and any error in the response
 * would pass for a difference between kernels. The load, a little earlier or later, can take any such shape,
 * and so leaves the kernels undecided; a varying load decides both. */
static void list_smooth_terms(struct design *design)
{
    static const double readings_later[] = {-0.2, 0.2, -0.4, 0.4, -0.7, 0.7, -1.1, 1.1, 1.7, 2.6},
                        spread = 0.1;
    for (size_t i = 0; i < COUNT_OF(readings_later); i++)
        design->terms[design->term_count++] = (struct term){TERM_OF_READING, CONSTANT(delay_s),
                                                            readings_later[i] * design->cadence_s, 0, spread};
}

static void list_terms(struct design *design, const struct sensor *sensor)
{
    /* Power goes with the clock times the square of the voltage, and the voltage with the clock. */
    static const double clock_exponent = 2;
    design->term_count = design->edge_terms = 0;
    if (sensor->has_beat)
        list_beat_terms(design, sensor);
    else
        list_smooth_terms(design);
    if (design->warms)
        design->terms[design->term_count++] =
            (struct term){TERM_OF_WARMTH, .expected = usual_leak, .spread = leak_doubt};
    if (design->throttled)
        design->terms[design->term_count++] =
            (struct term){TERM_OF_CLOCK, .expected = clock_exponent, .spread = clock_exponent};
}

bool design_set_powers(struct design *design, const double *powers_w)
{
    size_t count = design->parts->count;
    if (!array_extend(&design->part_columns, count) || !array_extend(&design->part_powers_w, count) ||
        !array_extend(&design->usual_s, count))
        return false;
    for (size_t id = 0; id < count; id++) {
        const struct part *part = &design->parts->items[id];
        design->part_columns.items[id] = part->column;
        design->part_powers_w.items[id] = (float)powers_w[part->column];
        design->usual_s.items[id] = part->calls ? (float)(part->total_s / (double)part->calls) : 0;
    }
    return true;
}

static struct sensor change_sensor(const struct sensor *sensor, const struct term *term)
{
    struct sensor changed = *sensor;
    if (term->kind != TERM_OF_CLOCK)
        *constant_of(&changed, term) += term->step;
    return changed;
}

static bool read_powers(struct design_scratch *scratch, const struct sensor *sensor,
                        const struct excerpt *excerpt, quad *readings)
{
    if (!looks_average(&scratch->averages, &scratch->powers, sensor))
        return false;
    looks_read(&scratch->averages, sensor, excerpt, (float *)readings, POWER_WIDTH);
    return true;
}

/* The clock's term is the last, since it spoils the looks. */
static bool add_terms(const struct design *design, struct design_scratch *scratch,
                      const struct sensor *sensor, const struct excerpt *excerpt, float *rows)
{
    if (!array_reserve(&scratch->plain, excerpt->count) ||
        !array_reserve(&scratch->changed, excerpt->count) ||
        !read_powers(scratch, sensor, excerpt, scratch->plain.items))
        return false;
    const quad *plain = scratch->plain.items, *changed = scratch->changed.items;
    for (size_t i = design->edge_terms, change = 0; i < design->term_count; i++) {
        const struct term *term = &design->terms[i];
        struct sensor other = change_sensor(sensor, term);
        float *cells = rows + design->columns->count + i;
        if (term->kind == TERM_OF_WARMTH) {
            for (size_t row = 0; row < excerpt->count; row++)
                cells[row * design->width] = excerpt->readings[row].warmth_w;
            continue;
        }
        change += term->kind == TERM_OF_LOOKS;
        if ((term->kind == TERM_OF_CLOCK &&
             !looks_scale_by_speed(&scratch->powers, sensor, excerpt, design->usual_s.items)) ||
            (term->kind != TERM_OF_LOOKS && !read_powers(scratch, &other, excerpt, scratch->changed.items)))
            return false;
        for (size_t row = 0; row < excerpt->count; row++)
            cells[row * design->width] =
                term->kind == TERM_OF_LOOKS
                    ? plain[row][change]
                    : changed[row][0] - (term->kind == TERM_OF_CLOCK ? 0 : plain[row][0]);
    }
    return true;
}

static bool add_rows(const struct design *design, struct design_scratch *scratch, const struct sensor *sensor,
                     const struct excerpt *excerpt, float *rows)
{
    struct sensor changed[LOOK_CHANGES];
    struct look_request request = {sensor_memory_s(sensor),    &scratch->shares,
                                   design->part_columns.items, design->columns->count + design->edge_terms,
                                   design->edge_terms / 2,     &scratch->powers,
                                   design->part_powers_w.items};
    for (size_t i = 0, change = 0; i < design->term_count; i++) {
        if (design->terms[i].kind == TERM_OF_LOOKS && sensor->has_beat) {
            changed[change] = change_sensor(sensor, &design->terms[i]);
            request.changed[change] = &changed[change];
            change++;
        }
    }
    if (!looks_take(sensor, excerpt, &request) || !looks_average(&scratch->shares, &scratch->shares, sensor))
        return false;
    looks_read(&scratch->shares, sensor, excerpt, rows, design->width);
    return add_terms(design, scratch, sensor, excerpt, rows);
}

/* How much of the reading before it a reading is taken to hold. */
static float memory_of(const struct design *design, const struct sensor *sensor,
                       const struct power_reading *readings, size_t i)
{
    double step_s = i ? readings[i].time_s - readings[i - 1].time_s : INFINITY;
    return step_s < 2 * design->cadence_s ? (float)fmin(exp(-step_s / sensor->lag_s), most_memory) : 0;
}

/* Returns the rows' stretch. */
static double whiten(const struct design *design, const struct sensor *sensor, const struct excerpt *excerpt,
                     float *rows, double *readings_w)
{
    const struct power_reading *readings = excerpt->readings;
    double stretch = 0;
    for (size_t i = excerpt->count; i-- > 0;) {
        float memory = memory_of(design, sensor, readings, i), scale = 1 / (1 - memory),
              *row = rows + i * design->width;
        const float *before = i ? row - design->width : row;
        readings_w[i] = (readings[i].power_w - memory * readings[i - (i > 0)].power_w) / (1 - memory);
        for (size_t column = IDLE_COLUMN + 1; column < design->width; column++)
            row[column] = (row[column] - memory * before[column]) * scale;
        row[IDLE_COLUMN] = 1;
        stretch += logf(scale);
    }
    return stretch;
}

struct building {
    struct design *design;
    const struct sensor *sensor;
    struct excerpt *const *excerpts;
};

static bool build_piece(void *context, size_t place, size_t thread)
{
    const struct building *building = context;
    struct design *design = building->design;
    struct design_piece *piece = &design->pieces[place];
    const struct excerpt *excerpt = building->excerpts[place];
    float *rows = design->rows.items + piece->first * design->width;
    /* Where the beat does not show, its phase is unknown; the mean over all phases is a sensor without one.
     */
    struct sensor seen = *building->sensor;
    seen.has_beat = piece->through_beat;
    if (!add_rows(design, &design->scratch[thread], &seen, excerpt, rows))
        return false;
    for (size_t row = piece->first; row < piece->end; row++)
        design->lateness.items[row] = excerpt->readings[row - piece->first].lateness;
    piece->stretch = whiten(design, building->sensor, excerpt, rows, design->readings_w.items + piece->first);
    return true;
}

bool design_build(struct design *design, const struct sensor *sensor, struct excerpt *const *excerpts,
                  size_t count)
{
    list_terms(design, sensor);
    design->width = design->columns->count + design->term_count;
    design->count = 0;
    design->stretch = 0;
    design->piece_count = count;
    design->has_beat = sensor->has_beat;
    for (size_t i = 0; i < count; design->count += excerpts[i++]->count)
        design->pieces[i] = (struct design_piece){design->count, design->count + excerpts[i]->count,
                                                  sensor->has_beat && excerpts[i]->beat.locked};
    if (!array_reserve(&design->rows, design->count * design->width) ||
        !array_reserve(&design->readings_w, design->count) ||
        !array_reserve(&design->lateness, design->count) ||
        !thread_pool_run(design->threads, count, build_piece, &(struct building){design, sensor, excerpts}))
        return false;
    for (size_t i = 0; i < count; i++)
        design->stretch += design->pieces[i].stretch;
    return true;
}

void design_leave_residuals(const struct design *design, const struct sensor *sensor,
                            struct excerpt *const *excerpts, size_t count, const double *residuals_w)
{
    for (size_t place = 0; place < count; place++) {
        struct power_reading *readings = excerpts[place]->readings;
        for (size_t i = 0; i < excerpts[place]->count; i++) {
            double memory = memory_of(design, sensor, readings, i);
            readings[i].residual_w =
                (1 - memory) * *residuals_w++ + (i ? memory * readings[i - 1].residual_w : 0);
        }
    }
}

double design_leak(const struct design *design, const double *values)
{
    size_t warmth = design->width - 1 - design->throttled;
    double work_w = 0, leaked_w = 0;
    for (size_t i = 0; design->warms && i < design->count; i++) {
        const float *row = design->rows.items + i * design->width;
        for (size_t column = IDLE_COLUMN + 1; column < design->columns->count; column++)
            work_w += row[column] * values[column];
        leaked_w += row[warmth] * values[warmth];
    }
    return work_w > 0 ? fmin(leaked_w / work_w, values[warmth]) : 0;
}

void design_apply_terms(const struct design *design, const double *values, struct sensor *sensor)
{
    for (size_t i = 0; i < design->term_count; i++) {
        const struct term *term = &design->terms[i];
        double *constant = constant_of(sensor, term),
               change = fmin(fmax(values[i], -term->farthest), term->farthest) * term->step;
        if (term->least < term->most)
            *constant = fmin(fmax(*constant + change, term->least), term->most);
    }
}

void design_free(struct design *design)
{
    array_free(&design->rows);
    array_free(&design->lateness);
    array_free(&design->readings_w);
    array_free(&design->part_columns);
    array_free(&design->part_powers_w);
    array_free(&design->usual_s);
    for (struct design_scratch *scratch = design->scratch; scratch < design->scratch + POOL_THREADS;
         scratch++) {
        array_free(&scratch->plain);
        array_free(&scratch->changed);
        looks_free(&scratch->shares);
        looks_free(&scratch->powers);
        looks_free(&scratch->averages);
    }
}
