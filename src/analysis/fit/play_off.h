/* Decides between beats that the search finds about as good, by fitting the whole model through each. */
#pragma once

#include "analysis/fit/refinement.h"

/* There is room for all that can enter. */
enum { MAX_ENTRANTS = 42 };
/* On more pieces of work than this, a play-off has fewer entrants. */
enum { PLAY_OFF_WORK = 60000 };

struct entrant {
    struct beat beat;
    double cost; /* a negative log-likelihood */
    double powers_w[MAX_UNKNOWNS];
};

/* A zeroed one has not been held. It is large. */
struct play_off {
    struct entrant entrants[MAX_ENTRANTS]; /* the winner first */
    size_t count, readings;
    double cadence_s;
};

/* The beats must have been followed through the selection. `smooth` is the fit without one. False when memory
 * runs out. */
bool play_off_hold(struct play_off *play_off, struct fitting *fitting, struct beat_search *search,
                   const struct fit *smooth, const struct selection *selection);
/* Whether the search's only beat must play too: an alias or its half comes near it in one round of the whole
 * model, in the excerpt where it was found. False when memory runs out. */
bool play_off_is_needed(struct fitting *fitting, const struct beat_search *search, const struct fit *smooth,
                        bool *needed);
/* The beat that has so many more looks from one reading to the next, and the same ones just before each. */
struct beat beat_alias(const struct beat *beat, int turns, const struct readings *readings);
/* Of a fit whose cost on so many readings is higher than the best by `excess`: whether it may be the true
 * one; and, if its frequency is the same, how far the intervals are to reach towards it, from 0 to 1. */
bool play_off_comes_near(double excess, size_t readings);
double play_off_doubt_of_same_beat(double excess, size_t readings);
/* Whether another frequency, even an alias, comes near enough to the winner that both may be false. */
bool play_off_has_rival(const struct play_off *play_off);
/* Whether two sets of the columns' powers are much the same answer. */
bool powers_are_alike(const double *a_w, const double *b_w, const struct fit_problem *problem);
/* False if there is no winner, or another frequency does nearly as well with quite other powers: the true
 * beat may then be a third. */
bool play_off_is_decided(const struct play_off *play_off, const struct fit_problem *problem);
/* Makes the intervals reach to the powers of every entrant that is not ruled out, however long the run. */
void play_off_add_doubts(const struct play_off *play_off, struct fit *fit);
/* The same for the difference between two solutions, and a doubt from 0 to 1. */
void fit_reach_to(struct fit *fit, const double *chosen_w, const double *other_w, double doubt);
