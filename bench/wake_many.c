/* `wake_many PID COUNT SECONDS REST_EVERY` wakes a dormant guest and puts it to sleep again, as that many
 * readers would, until it has traced COUNT times or the time is up. After every so many it rests until the
 * guest has left CUPTI. bench/waking.py runs it. */
#include "base/clock.h"
#include "guest/linux/cuda/waking/gate.h"
#include "ring/ring.h"
#include "trace/dormant.h"
#include "trace/turns.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PATIENCE_NS (10 * SECOND)
enum { LONGEST_TURN_MS = 15 };

static long traced, refused, kernels, calls, repeated_ids;

/* A CUPTI that has missed the end of a call gives all of that thread's later work one id. */
static void count_activity(const struct ring_activity *activity)
{
    static uint32_t last_id;
    kernels += activity->kind == RING_KERNEL;
    calls += activity->kind == RING_API;
    if (activity->kind != RING_KERNEL || activity->graph)
        return;
    repeated_ids += activity->correlation == last_id;
    last_id = activity->correlation;
}

/* False if the guest does not finish. */
static bool take_turn(struct ring *ring)
{
    struct turns turns;
    union ring_record record;
    int64_t deadline_ns = monotonic_ns() + PATIENCE_NS, end_ns = 0;
    turns_init(&turns, ring->control, 0);
    /* Mostly as attach does, and sometimes as run --trace-share. */
    turns_order(&turns, (traced + refused) % 4 == 3 ? 1 + random() % (LONGEST_TURN_MS * MILLISECOND) : 0);
    for (; turns.stage != TURN_NONE && monotonic_ns() < deadline_ns; usleep(500)) {
        while (turns_poll(&turns) && ring_read(ring, &record) == RING_RECORD) {
            if (record.header.type == RING_ACTIVITY)
                count_activity(&record.activity);
            if (record.header.type == RING_TURN)
                turns_follow(&turns, &record.turn, record.turn.time_ns);
        }
        if (turns.stage == TURN_ON && !end_ns)
            end_ns = monotonic_ns() + random() % (LONGEST_TURN_MS * MILLISECOND);
        if (turns.endless && end_ns && monotonic_ns() > end_ns)
            turns_withdraw(&turns);
    }
    ++*(turns.launches.start_ns ? &traced : &refused);
    return turns.stage == TURN_NONE;
}

/* A reader that has just been killed keeps its lock for a moment. */
static bool open_when_free(pid_t pid, int *fd)
{
    int64_t deadline_ns = monotonic_ns() + SECOND;
    enum guest_search search;
    while ((search = dormant_open(pid, fd)) == GUEST_HELD && monotonic_ns() < deadline_ns)
        usleep(1000);
    if (search != GUEST_FOUND)
        fprintf(stderr, "the search for a guest in %d gave %d\n", (int)pid, (int)search);
    return search == GUEST_FOUND;
}

int main(int count, char **arguments)
{
    if (count != 5)
        return 2;
    int64_t began_ns = monotonic_ns(), end_ns = began_ns + strtol(arguments[3], NULL, 10) * SECOND;
    bool answers = true;
    while (answers && traced < strtol(arguments[2], NULL, 10) && monotonic_ns() < end_ns) {
        struct ring ring;
        int fd;
        answers = open_when_free((pid_t)strtol(arguments[1], NULL, 10), &fd) && ring_attach(&ring, fd);
        if (answers) {
            answers = take_turn(&ring);
            ring_unmap(&ring);
            close(fd);
            if ((traced + refused) % strtol(arguments[4], NULL, 10) == 0)
                usleep((GATE_LEAVING_NS + 50 * MILLISECOND) / MICROSECOND);
        }
    }
    printf("{\"wakes\": %ld, \"refused\": %ld, \"kernels\": %ld, \"calls\": %ld, \"repeated_ids\": %ld, "
           "\"seconds\": %.0f, \"answers\": %s}\n",
           traced, refused, kernels, calls, repeated_ids, to_seconds(monotonic_ns() - began_ns),
           answers ? "true" : "false");
    return 0;
}
