#include "analysis/sensor/sensor.h"

#include <math.h>
#include <string.h>

enum {
    LOOK_BITS = 9,
    LOOK_POINTS = 1 << LOOK_BITS,
    MAX_POINTS = 6 * LOOK_POINTS,
    WINDOW_TAPS = 16,
    LAGS = 8
};
/* How far a look reaches, in its deviations and in the lengths of its tail. */
static const double deviations = 3.3, tails = 3;
/* A reading's time is known to about this, so a look at just that time is counted in part. */
static const double time_doubt_s = 100e-6;
/* Looks go on this far past an excerpt, for a delay that is below zero. */
static const double trail_s = 0.03;

/* The share of a look that work fills which began so many points before it, counted from `early` points after
 * it; and what the changes add to that. */
struct aperture {
    int64_t early, last;
    quad filled[MAX_POINTS];
};

double sensor_gain(const struct sensor *sensor)
{
    return -expm1(-1 / (sensor->hz * sensor->lag_s));
}

double sensor_round_lag_s(const struct sensor *sensor)
{
    return -1 / sensor->hz / log1p(-exp2(fmin(round(log2(sensor_gain(sensor))), -1)));
}

double sensor_memory_s(const struct sensor *sensor)
{
    return fmin(fmax(sensor->delay_s, 0) + sensor->window_s + LAGS * sensor->lag_s + trail_s, WORK_BLOCK_S);
}

/* Without a beat, work is split between the two looks around it. Plain bins would beat against a fast loop,
 * and make up a variation that it does not have. */
static void shape_aperture(struct aperture *aperture, const struct sensor *sensor, double shift_s, int lane)
{
    double deviation = sensor->aperture_s * sensor->hz, tail = sensor->tail_s * sensor->hz,
           kept = tail > 0 ? exp(-1 / (LOOK_POINTS * tail)) : 0, smeared = 0, filled = 0;
    for (int64_t point = 0; point <= aperture->last; point++) {
        double age = (double)(point - aperture->early) / LOOK_POINTS + shift_s * sensor->hz,
               sharp = !sensor->has_beat                  ? 0.5 + age * (1 - fabs(age) / 2)
                       : age < 2 * deviations * deviation ? erfc(-age / deviation * M_SQRT1_2) / 2
                                                          : 1;
        smeared = kept * smeared + (1 - kept) * sharp;
        filled = sharp + sensor->has_beat * sensor->tail_share * (smeared - sharp);
        aperture->filled[point][lane] = point ? (float)filled : 0;
    }
    for (int64_t point = 0; point <= aperture->last; point++)
        aperture->filled[point][lane] =
            aperture->filled[point][lane] / (float)filled - (lane ? aperture->filled[point][0] : 0);
}

static void shape_apertures(struct aperture *aperture, const struct sensor *sensor,
                            const struct sensor *const *changed)
{
    double reach = sensor->has_beat ? deviations * sensor->aperture_s * sensor->hz : 1;
    aperture->early = (int64_t)(LOOK_POINTS * fmin(reach, 2));
    aperture->last = MIN(2 * aperture->early +
                             (int64_t)(LOOK_POINTS * tails * sensor->tail_s * sensor->hz * sensor->has_beat),
                         MAX_POINTS - 1);
    memset(aperture->filled, 0, (size_t)(aperture->last + 1) * sizeof(quad));
    shape_aperture(aperture, sensor, 0, 0);
    for (int change = 0; change < LOOK_CHANGES; change++)
        if (changed[change])
            shape_aperture(aperture, changed[change], changed[change]->shift_s - sensor->shift_s, 1 + change);
}

struct taking {
    const struct sensor *sensor;
    const struct excerpt *excerpt;
    const struct look_request *request;
    double from_s, to_s, first;
    size_t count;
    struct aperture aperture;
};

/* This is where a report of a fast loop spends its time. Positions are in points. */
static void take_block(const struct taking *taking, const struct work_block *block, double base_s)
{
    const struct look_request request = *taking->request;
    const quad *filled = taking->aperture.filled;
    const int64_t piece_ns = WORK_BLOCK_NS / PHASE_PIECES;
    double knots[PHASE_KNOTS], slopes[PHASE_KNOTS] = {0};
    for (int knot = 0; knot < PHASE_KNOTS; knot++) {
        double position =
            sensor_position(taking->sensor, taking->excerpt, base_s + to_seconds(knot * piece_ns));
        knots[knot] = LOOK_POINTS * (position - taking->first) - (double)taking->aperture.early + 0.5;
        if (knot)
            slopes[knot - 1] = (knots[knot] - knots[knot - 1]) / (double)piece_ns;
    }
    int64_t from_ns = (int64_t)((taking->from_s - base_s) * 1e9),
            to_ns = (int64_t)((taking->to_s - base_s) * 1e9), last = taking->aperture.last,
            last_look = (int64_t)taking->count - 1;
    float *shares = request.shares ? request.shares->values.items : NULL;
    quad *powers = request.powers ? (quad *)request.powers->values.items : NULL;
    for (const struct logged_work *work = block->work.items, *after = work + block->work.count; work < after;
         work++) {
        int64_t start_ns = work->start_ns, end_ns = start_ns + work->length_ns;
        if (start_ns > to_ns || end_ns < from_ns)
            continue;
        uint32_t piece = (uint32_t)start_ns / (uint32_t)piece_ns,
                 end_piece = (uint32_t)end_ns / (uint32_t)piece_ns;
        int64_t start = (int64_t)(knots[piece] + slopes[piece] * (double)(start_ns - piece * piece_ns)),
                end =
                    (int64_t)(knots[end_piece] + slopes[end_piece] * (double)(end_ns - end_piece * piece_ns)),
                end_look = MIN(MAX(end + last, 0) >> LOOK_BITS, last_look);
        float density = (float)work->density * (1.0F / FULL_DENSITY),
              power_w = powers ? request.powers_w[work->part] * density : 0;
        size_t column = shares ? (size_t)request.columns[work->part] : 0;
        for (int64_t look = MAX(start + LOOK_POINTS, 0) >> LOOK_BITS; look <= end_look; look++) {
            int64_t point = look << LOOK_BITS;
            quad seen = filled[MIN(point - start, last)] - filled[MIN(MAX(point - end, 0), last)];
            if (shares)
                shares[(size_t)look * request.width + column] += density * seen[0];
            if (column - 1 < request.edged) {
                float *pair = shares + ((size_t)look + 1) * request.width - 2 * (request.edged + 1 - column);
                pair[0] += density * seen[1];
                pair[1] += density * seen[2];
            }
            if (powers)
                powers[look] += power_w * seen;
        }
    }
}

static bool resize(struct looks *looks, size_t count, size_t width, double first)
{
    looks->count = count;
    looks->width = width;
    looks->first = first;
    return array_reserve(&looks->values, count * width);
}

static bool clear(struct looks *looks, const struct taking *taking, size_t width)
{
    return !looks || (resize(looks, taking->count, width, taking->first) &&
                      memset(looks->values.items, 0, taking->count * width * sizeof(float)));
}

bool looks_take(const struct sensor *sensor, const struct excerpt *excerpt,
                const struct look_request *request)
{
    struct taking *taking = malloc(sizeof *taking);
    if (!taking)
        return false;
    taking->sensor = sensor;
    taking->excerpt = excerpt;
    taking->request = request;
    taking->from_s = excerpt->readings[0].time_s - request->lead_s;
    taking->to_s = excerpt->readings[excerpt->count - 1].time_s + trail_s;
    taking->first = floor(sensor_position(sensor, excerpt, taking->from_s));
    taking->count = (size_t)fmax(sensor_position(sensor, excerpt, taking->to_s) - taking->first, 0) + 2;
    bool ready =
        clear(request->shares, taking, request->width) && clear(request->powers, taking, POWER_WIDTH);
    shape_apertures(&taking->aperture, sensor, request->changed);
    for (int place = 0; ready && place < 3; place++) {
        double base_s = (place - 1) * WORK_BLOCK_S;
        if (excerpt->blocks[place] && base_s < taking->to_s && base_s + WORK_BLOCK_S > taking->from_s)
            take_block(taking, excerpt->blocks[place], base_s);
    }
    free(taking);
    return ready;
}

bool looks_average(struct looks *averages, const struct looks *looks, const struct sensor *sensor)
{
    /* A value that decayed for ever would end among the denormal numbers, which are slow. */
    static const float negligible = 1e-12F;
    size_t width = looks->width, count = looks->count * width;
    if (!resize(averages, looks->count, width, looks->first))
        return false;
    float gain = (float)sensor_gain(sensor), *values = averages->values.items;
    const float *seen = looks->values.items;
    for (size_t i = 0; i < width; i++)
        values[i] = seen[i];
    size_t i = width;
    for (; width >= 4 && i + 4 <= count; i += 4)
        *(quad *)(values + i) =
            (1 - gain) * *(quad *)(values + i - width) + (gain * *(const quad *)(seen + i) + negligible);
    for (; i < count; i++)
        values[i] = (1 - gain) * values[i - width] + (gain * seen[i] + negligible);
    return true;
}

void looks_read(const struct looks *averages, const struct sensor *sensor, const struct excerpt *excerpt,
                float *rows, size_t stride)
{
    size_t width = averages->width;
    int taps = sensor->window_s > 0 ? WINDOW_TAPS : 1;
    float share = 1 / (float)taps;
    double sharpness = sensor->has_beat ? fmax(1 / (time_doubt_s * sensor->hz), 1) : 1,
           delay_s = sensor->delay_s + (sensor->has_beat ? excerpt->beat.delay_s : 0);
    for (size_t i = 0; i < excerpt->count; i++, rows += stride) {
        for (int tap = 0; tap < taps; tap++) {
            double time_s =
                       excerpt->readings[i].time_s - delay_s + sensor->window_s * ((tap + 0.5) * share - 0.5),
                   position = sensor_position(sensor, excerpt, time_s) - averages->first;
            int64_t nearest = MIN(MAX((int64_t)(position + 0.5), 1), (int64_t)averages->count - 1);
            float counted = (float)MIN(MAX(0.5 + (position - (double)nearest) * sharpness, 0), 1);
            const float *with = averages->values.items + (size_t)nearest * width, *without = with - width;
            float now = counted * share, before = share - now;
            size_t column = 0;
            for (; column + 4 <= width; column += 4)
                *(quad *)(rows + column) = (tap ? *(quad *)(rows + column) : (quad){0}) +
                                           before * *(const quad *)(without + column) +
                                           now * *(const quad *)(with + column);
            for (; column < width; column++)
                rows[column] = (tap ? rows[column] : 0) + before * without[column] + now * with[column];
        }
    }
}

void looks_free(struct looks *looks)
{
    array_free(&looks->values);
}
