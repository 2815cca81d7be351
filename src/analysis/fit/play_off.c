#include "analysis/fit/play_off.h"

#include "analysis/beat/spectrum.h"
#include "analysis/beat/survey.h"

#include <math.h>
#include <string.h>

enum { SCREENED = 16, SURVEYS = 4, VALLEYS = 5, RUNNERS_UP = 3, REMATCHES = 3, FARTHEST_ALIAS = 4 };
enum { UNSURVEYED = 3, FIRST_ROUNDS = 1, LATER_ROUNDS = 3 };
/* Who may enter after a survey of the leader, and in a rematch, which also has new phases and aliases. */
enum { OWN_VALLEYS = 1 + RUNNERS_UP, IN_REMATCH = 1 + (1 + FARTHEST_ALIAS) + OWN_VALLEYS };
_Static_assert(SURVEYS + RUNNERS_UP + REMATCHES * IN_REMATCH + 1 + OWN_VALLEYS <= MAX_ENTRANTS,
               "an entrant that is dropped could not cast doubt on the winner");
/* An entrant is ruled out if it is worse by this cost, and by more for each reading: in a steady loop the
 * model's own errors recur, and so count many times. That is far more for another frequency, since among
 * wrong ones the best stands out by luck. An alias, whose looks differ by whole turns from reading to
 * reading, is near to the true beat as well. */
static const double doubt_margin = 8, same_beat_margin = 0.05, alias_margin = 0.12, other_beat_margin = 0.22;
/* After its first rounds, one that is worse by this for each reading gets no more. */
static const double hopeless_margin = 0.45;
/* Powers that differ by less than this share of their spread, on average, are much the same answer. */
static const double same_powers = 0.1;

struct contest {
    struct play_off *play_off;
    struct fitting *fitting;
    struct beat_search *search;
    const struct fit *smooth;
    const struct selection *selection;
    double thrift; /* how many times more work the selection has than PLAY_OFF_WORK, or 1 */
};

/* A valley of some beat. */
struct entry {
    struct valley valley;
    const struct beat *beat;
    bool leads; /* it is the deepest of that beat's */
};

static bool is_same_frequency(const struct beat *a, const struct beat *b)
{
    return fabs(a->sensor.hz - b->sensor.hz) < 3 * SAME_HZ;
}

static int compare_entrants(const void *left, const void *right)
{
    return COMPARE(((const struct entrant *)left)->cost, ((const struct entrant *)right)->cost);
}

static bool is_hopeless(const struct contest *contest, const struct entrant *entrant, double least_cost)
{
    return entrant->cost >= least_cost + hopeless_margin * (double)contest->play_off->readings;
}

/* These return false when memory runs out. */
static bool play(const struct contest *contest, struct entrant *entrant, bool fresh, int rounds)
{
    struct fitting *fitting = contest->fitting;
    if ((fresh && !fitting_restart(fitting, contest->smooth->powers_w)) ||
        !refine_beat(fitting, &entrant->beat, contest->selection, fresh, rounds))
        return false;
    entrant->cost = fitting->solved ? solver_cost(&fitting->solver) : INFINITY;
    memcpy(entrant->powers_w, fitting->solver.values, sizeof entrant->powers_w);
    return true;
}

/* The entrants stay in order. Of two that came to the same answer, the better stays. */
static bool enter(const struct contest *contest, const struct beat *beat)
{
    static const double same_delay_s = 100e-6;
    struct play_off *play_off = contest->play_off;
    struct entrant entrant = {*beat}, *place = play_off->entrants, *end = place + play_off->count;
    if (!play(contest, &entrant, true, FIRST_ROUNDS) ||
        (!is_hopeless(contest, &entrant, play_off->count ? place->cost : INFINITY) &&
         !play(contest, &entrant, false, LATER_ROUNDS)))
        return false;
    while (place < end && !(is_same_frequency(&place->beat, &entrant.beat) &&
                            fabs(place->beat.sensor.delay_s - entrant.beat.sensor.delay_s) < same_delay_s &&
                            powers_are_alike(place->powers_w, entrant.powers_w, contest->fitting->problem)))
        place++;
    if (place == end)
        play_off->entrants[play_off->count++].cost = INFINITY;
    if (entrant.cost <= place->cost)
        *place = entrant;
    qsort(play_off->entrants, play_off->count, sizeof *play_off->entrants, compare_entrants);
    return true;
}

static bool survey_beat(const struct contest *contest, const struct beat *beat, struct entry *entries,
                        size_t *count)
{
    const struct selection *selection = contest->selection;
    const struct solver *solver = &contest->fitting->solver;
    const struct readings *readings = contest->fitting->problem->readings;
    struct survey survey = {beat->sensor,
                            selection->items,
                            selection->count,
                            contest->search->origin_columns.items,
                            readings->cadence_s,
                            solver->expected_idle_w,
                            solver->expected_w,
                            solver->spread_w,
                            contest->smooth->residual_w / 3,
                            contest->fitting->design.threads};
    struct valley valleys[VALLEYS];
    size_t found = VALLEYS;
    for (size_t place = 0; place < selection->count; place++)
        selection->items[place]->beat = beat->phases[selection->items[place] - readings->excerpts.items];
    if (!survey_run(&survey, valleys, &found))
        return false;
    for (size_t i = 0; i < found; i++)
        entries[(*count)++] = (struct entry){valleys[i], beat, i == 0};
    return true;
}

static int compare_entries(const void *left, const void *right)
{
    return COMPARE(((const struct entry *)left)->valley.misfit, ((const struct entry *)right)->valley.misfit);
}

/* The deepest valley of each beat enters, and a few of the deepest of the rest. */
static bool enter_valleys(const struct contest *contest, const struct entrant *surveyed, size_t surveys)
{
    struct entry entries[SURVEYS * VALLEYS];
    size_t count = 0, room = RUNNERS_UP;
    for (size_t i = 0; i < surveys; i++)
        if (!survey_beat(contest, &surveyed[i].beat, entries, &count))
            return false;
    qsort(entries, count, sizeof *entries, compare_entries);
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        if (!entry->leads && !room)
            continue;
        room -= !entry->leads;
        struct beat beat = *entry->beat;
        beat.sensor.shift_s = entry->valley.shift_s;
        beat.sensor.delay_s = entry->valley.delay_s;
        if (!enter(contest, &beat))
            return false;
    }
    return true;
}

/* Frequencies that have played one round, the best first. Two places are kept for siblings. */
struct heats {
    struct entrant items[SCREENED + 2];
    size_t count;
};

static bool has_played(const struct heats *heats, const struct beat *beat)
{
    array_each (entrant, heats)
        if (is_same_frequency(&entrant->beat, beat))
            return true;
    return false;
}

static bool screen(const struct contest *contest, struct heats *heats, const struct beat *beat)
{
    struct entrant *entrant = &heats->items[heats->count++];
    entrant->beat = *beat;
    if (!play(contest, entrant, true, FIRST_ROUNDS))
        return false;
    /* Of what was fitted with a delay that may be wrong, only the phases are kept. */
    entrant->beat.sensor = beat->sensor;
    qsort(heats->items, heats->count, sizeof *heats->items, compare_entrants);
    return true;
}

/* A beat that is faster or slower by the loop's frequency meets the loop in nearly the same way, and the
 * search, with its rough response, may have ranked the true one far behind its sibling. */
static bool screen_siblings(const struct contest *contest, struct heats *heats)
{
    struct beat_search *search = contest->search;
    const struct beat leader = heats->items[0].beat;
    for (int side = -1; side <= 1; side += 2) {
        struct beat sibling = leader;
        sibling.sensor.hz += side * search->loop.hz;
        if (!beat_is_in_band(sibling.sensor.hz, search->readings->cadence_s) || has_played(heats, &sibling))
            continue;
        for (size_t id = 0; id < search->readings->excerpts.count; id++)
            if (search->followed[id] && !beat_search_find_phase(search, &sibling, id))
                return false;
        if (!screen(contest, heats, &sibling))
            return false;
    }
    return true;
}

/* The search's leading frequencies play one round, and the best of them are surveyed. */
static bool hold_heats(const struct contest *contest)
{
    const struct beat_search *search = contest->search;
    struct heats heats = {.count = 0};
    size_t surveys = 0;
    for (size_t id = 0; id < search->count && (double)heats.count < SCREENED / contest->thrift; id++)
        if (!has_played(&heats, &search->beats[id]) && !screen(contest, &heats, &search->beats[id]))
            return false;
    if (!screen_siblings(contest, &heats))
        return false;
    while (surveys < heats.count && (double)surveys < SURVEYS / contest->thrift &&
           !is_hopeless(contest, &heats.items[surveys], heats.items[0].cost))
        surveys++;
    return enter_valleys(contest, heats.items, surveys);
}

struct beat beat_alias(const struct beat *beat, int turns, const struct readings *readings)
{
    struct beat alias = *beat;
    double faster_hz = turns / readings->cadence_s;
    alias.sensor.hz += faster_hz;
    for (size_t id = 0; id < readings->excerpts.count; id++) {
        const struct excerpt *excerpt = &readings->excerpts.items[id];
        double seen_s = excerpt->readings[excerpt->count / 2].time_s - beat->sensor.delay_s,
               ahead = remainder(faster_hz * (seen_s - WORK_BLOCK_S / 2 - beat->sensor.shift_s), 1);
        for (int knot = 0; knot < PHASE_KNOTS; knot++)
            alias.phases[id].knots[knot] -= ahead;
    }
    return alias;
}

/* The search, with its rough response, takes an alias for the beat as readily as not. So the leader's aliases
 * enter, on each side for as long as they win. */
static bool enter_aliases(const struct contest *contest)
{
    const struct entrant *leader = contest->play_off->entrants;
    for (int side = -1; side <= 1; side += 2) {
        int steps = 0;
        for (; steps < FARTHEST_ALIAS; steps++) {
            struct beat alias = beat_alias(&leader->beat, side, contest->fitting->problem->readings);
            if (!enter(contest, &alias))
                return false;
            if (!is_same_frequency(&leader->beat, &alias))
                break;
        }
        if (steps)
            break;
    }
    return true;
}

/* The beat that has every other look of one. Which of the two sets is right is tried in each excerpt. */
static bool find_half(const struct contest *contest, const struct beat *beat, struct beat *half)
{
    const struct readings *readings = contest->fitting->problem->readings;
    *half = *beat;
    half->sensor.hz /= 2;
    for (size_t id = 0; id < readings->excerpts.count; id++) {
        const struct selection one = {{&readings->excerpts.items[id]}, 1};
        struct contest alone = *contest;
        double least_cost = INFINITY;
        alone.selection = &one;
        for (int odd = 0; odd < 2 && beat->phases[id].locked; odd++) {
            struct entrant entrant = {*half};
            for (int knot = 0; knot < PHASE_KNOTS; knot++)
                entrant.beat.phases[id].knots[knot] = (beat->phases[id].knots[knot] + odd) / 2;
            struct beat_phase phase = entrant.beat.phases[id];
            if (!play(&alone, &entrant, true, 0))
                return false;
            half->phases[id] = entrant.cost <= least_cost ? phase : half->phases[id];
            least_cost = fmin(least_cost, entrant.cost);
        }
    }
    return true;
}

/* Where the ripple comes from a beat's second overtone, twice its frequency explains that as well, and is the
 * easier to find. So half the leader's enters, and is surveyed if it wins. */
static bool enter_half(const struct contest *contest)
{
    const struct entrant *leader = contest->play_off->entrants;
    struct beat half;
    if (!beat_is_in_band(leader->beat.sensor.hz / 2, contest->play_off->cadence_s))
        return true;
    if (!find_half(contest, &leader->beat, &half) || !enter(contest, &half))
        return false;
    struct entrant winner = *leader;
    return !is_same_frequency(&winner.beat, &half) || enter_valleys(contest, &winner, 1);
}

/* Phases that were found with a wrong delay can be wrong in some excerpts, which no survey mends. */
static bool enter_with_new_phases(const struct contest *contest)
{
    const struct selection *selection = contest->selection;
    struct beat beat = contest->play_off->entrants[0].beat;
    for (size_t place = 0; place < selection->count; place++)
        if (!beat_search_find_phase(
                contest->search, &beat,
                (size_t)(selection->items[place] - contest->search->readings->excerpts.items)))
            return false;
    return enter(contest, &beat);
}

/* The leader's own lag and look show valleys that the first survey could not. */
static bool hold_rematches(const struct contest *contest)
{
    const struct play_off *play_off = contest->play_off;
    for (int round = 0; round < REMATCHES / contest->thrift && play_off->count; round++) {
        if ((play_off_has_rival(play_off) && !enter_with_new_phases(contest)) || !enter_aliases(contest))
            return false;
        struct entrant leader = play_off->entrants[0];
        if (!enter_valleys(contest, &leader, 1))
            return false;
        if (play_off->entrants[0].cost > leader.cost - doubt_margin)
            break;
    }
    return !play_off->count || enter_half(contest);
}

/* A survey of hundreds of thousands of kernels takes too long. */
static bool hold_without_surveys(const struct contest *contest)
{
    for (size_t id = 0; id < MIN(contest->search->count, UNSURVEYED); id++)
        if (!enter(contest, &contest->search->beats[id]))
            return false;
    return enter_aliases(contest);
}

bool play_off_comes_near(double excess, size_t readings)
{
    return excess < doubt_margin + other_beat_margin * (double)readings;
}

bool play_off_is_needed(struct fitting *fitting, const struct beat_search *search, const struct fit *smooth,
                        bool *needed)
{
    struct excerpt *origin = &search->readings->excerpts.items[search->origin];
    const struct selection selection = {{origin}, 1};
    const struct contest contest = {.fitting = fitting, .smooth = smooth, .selection = &selection};
    struct entrant own = {{search->beats[0].sensor}};
    own.beat.phases[search->origin] = search->beats[0].phases[search->origin];
    struct entrant relatives[3] = {{beat_alias(&own.beat, -1, search->readings)},
                                   {beat_alias(&own.beat, 1, search->readings)}};
    bool has_half = beat_is_in_band(own.beat.sensor.hz / 2, search->readings->cadence_s);
    if ((has_half && !find_half(&contest, &own.beat, &relatives[2].beat)) ||
        !play(&contest, &own, true, FIRST_ROUNDS))
        return false;
    *needed = false;
    for (size_t i = 0; i < COUNT_OF(relatives) - !has_half && !*needed; i++) {
        if (!play(&contest, &relatives[i], true, FIRST_ROUNDS))
            return false;
        *needed = play_off_comes_near(relatives[i].cost - own.cost, origin->count);
    }
    return true;
}

bool play_off_hold(struct play_off *play_off, struct fitting *fitting, struct beat_search *search,
                   const struct fit *smooth, const struct selection *selection)
{
    size_t work = 0;
    play_off->cadence_s = fitting->design.cadence_s;
    for (size_t place = 0; place < selection->count; place++) {
        work += selection->items[place]->blocks[1]->work.count;
        play_off->readings += selection->items[place]->count;
    }
    const struct contest contest = {play_off, fitting,   search,
                                    smooth,   selection, fmax((double)work / PLAY_OFF_WORK, 1)};
    return contest.thrift > SURVEYS ? hold_without_surveys(&contest)
                                    : hold_heats(&contest) && hold_rematches(&contest);
}

/* From 1 for an entrant that is as good as the winner, to 0 for one that is ruled out. */
static double doubt_within(double excess, double margin, size_t readings)
{
    return fmin(fmax(1 - excess / (doubt_margin + margin * (double)readings), 0), 1);
}

double play_off_doubt_of_same_beat(double excess, size_t readings)
{
    return doubt_within(excess, same_beat_margin, readings);
}

static double doubt_of(const struct play_off *play_off, const struct entrant *rival)
{
    const struct entrant *winner = play_off->entrants;
    bool is_alias = fabs(remainder(rival->beat.sensor.hz - winner->beat.sensor.hz, 1 / play_off->cadence_s)) <
                    3 * SAME_HZ;
    double margin = is_same_frequency(&winner->beat, &rival->beat) ? same_beat_margin
                    : is_alias                                     ? alias_margin
                                                                   : other_beat_margin;
    return doubt_within(rival->cost - winner->cost, margin, play_off->readings);
}

bool play_off_has_rival(const struct play_off *play_off)
{
    const struct entrant *winner = play_off->entrants;
    for (const struct entrant *rival = winner + 1; rival < winner + play_off->count; rival++)
        if (!is_same_frequency(&winner->beat, &rival->beat))
            return play_off_comes_near(rival->cost - winner->cost, play_off->readings);
    return false;
}

bool powers_are_alike(const double *a_w, const double *b_w, const struct fit_problem *problem)
{
    double sum_j = 0, seconds = 0;
    array_each (part, problem->parts) {
        sum_j += part->total_s * fabs(a_w[part->column] - b_w[part->column]);
        seconds += part->total_s;
    }
    return sum_j <= same_powers * problem->spread_w * seconds;
}

bool play_off_is_decided(const struct play_off *play_off, const struct fit_problem *problem)
{
    const struct entrant *winner = play_off->entrants;
    for (const struct entrant *rival = winner + 1; rival < winner + play_off->count; rival++)
        if (!is_same_frequency(&winner->beat, &rival->beat) && doubt_of(play_off, rival) > 0 &&
            !powers_are_alike(winner->powers_w, rival->powers_w, problem))
            return false;
    return play_off->count && isfinite(winner->cost);
}

void fit_reach_to(struct fit *fit, const double *chosen_w, const double *other_w, double doubt)
{
    double differences_w[MAX_UNKNOWNS];
    for (size_t column = 0; column < fit->count; column++)
        differences_w[column] = sqrt(doubt) * (other_w[column] - chosen_w[column]);
    covariances_widen(&fit->covariances, fit->count, differences_w);
}

void play_off_add_doubts(const struct play_off *play_off, struct fit *fit)
{
    const struct entrant *winner = play_off->entrants;
    for (const struct entrant *rival = winner + 1; rival < winner + play_off->count; rival++) {
        double doubt = doubt_of(play_off, rival);
        if (doubt <= 0)
            continue;
        fit->beat_is_unsure |= !is_same_frequency(&winner->beat, &rival->beat) && doubt > 0.5;
        fit_reach_to(fit, winner->powers_w, rival->powers_w, doubt);
    }
}
