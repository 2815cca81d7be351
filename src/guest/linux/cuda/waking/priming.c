#include "guest/linux/cuda/waking/priming.h"

#include "guest/linux/cuda/waking/new_graphs.h"
#include "guest/linux/cuda/waking/solo.h"
#include "guest/settings.h"
#include "os/clock.h"
#include "ring/protocol.h"

#include <stdlib.h>

/* CUPTI's start holds up the program's calls, which then all go on at once. */
#define AFTER_START_NS (20 * MILLISECOND)
enum { SMALLEST_TABLE = 4096, LARGEST_TABLE = 8192, TABLE_STEP = 128, BLOCKS = 3 };

static const struct cupti *cupti;
static bool is_primed, holds_threads;

static void ignore_call(void *unused, int domain, uint32_t id, const struct pti_callback *call)
{
    (void)unused, (void)domain, (void)id, (void)call;
}

/* The moment lasts as long as CUPTI takes to allocate and clear the table, which must not wait for a fresh
 * page. Which free block it gets depends on its size, and that on the release. */
static void warm_heap(void)
{
    for (size_t size = SMALLEST_TABLE; size <= LARGEST_TABLE; size += TABLE_STEP) {
        volatile char *blocks[BLOCKS];
        for (size_t i = 0; i < BLOCKS; i++) {
            blocks[i] = malloc(size);
            for (size_t at = 0; blocks[i] && at < size; at += TABLE_STEP)
                blocks[i][at] = 0;
        }
        for (size_t i = 0; i < BLOCKS; i++)
            free((void *)blocks[i]);
    }
}

/* Where another client is subscribed, that one has made the table. */
static void prime(void)
{
    void *subscriber;
    warm_heap();
    if (cupti->subscribe(&subscriber, ignore_call, NULL) == PTI_SUCCESS)
        cupti->unsubscribe(subscriber);
    is_primed = true;
}

void prime_at_start(const struct cupti *library)
{
    cupti = library;
    prime();
}

bool priming_is_possible(void)
{
    if (is_primed)
        return true;
    holds_threads = !settings_equal(RING_PINNING_VARIABLE, "0") && solo_is_possible();
    return holds_threads || new_graphs_are_none();
}

bool prime_midway(const struct cupti *library)
{
    if (is_primed)
        return true;
    cupti = library;
    sleep_until(monotonic_ns() + AFTER_START_NS);
    if (!(holds_threads && solo_call(prime)) && new_graphs_are_none())
        prime();
    return is_primed;
}
