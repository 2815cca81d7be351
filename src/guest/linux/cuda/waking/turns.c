#include "guest/linux/cuda/waking/turns.h"

#include "guest/channel.h"
#include "guest/linux/cuda/buffers.h"
#include "guest/linux/cuda/cupti.h"
#include "guest/linux/cuda/driver.h"
#include "guest/linux/cuda/waking/call_log.h"
#include "guest/linux/cuda/waking/gate.h"
#include "guest/linux/cuda/waking/new_graphs.h"
#include "guest/linux/cuda/waking/priming.h"
#include "guest/linux/native/modules.h"
#include "guest/linux/orders.h"
#include "guest/linux/python/sampler.h"
#include "guest/settings.h"
#include "os/clock.h"

#include <sys/param.h>

/* Flushes come quickly at first, so that a reader soon knows that the trace has begun, or has ended. */
#define FIRST_FLUSH_NS (10 * MILLISECOND)
#define GATE_PATIENCE_NS (3 * SECOND)
#define GRAPHS_POLL_NS (50 * MILLISECOND)
#define FIRST_HOLD_NS (20 * MILLISECOND)
#define LONGEST_HOLD_NS (640 * MILLISECOND)
#define LONGEST_PAUSE_NS (60 * SECOND)
#define LAST_RECORDS_NS (10 * SECOND)
/* Launches that leave no record for this long went to another client's buffers. */
#define SILENCE_NS (2 * SECOND)
enum { PROMPT_RETRIES = 8 };

/* An attempt to shut the gate holds threads up. So after a failure the next may hold them longer, but comes
 * later still. A zeroed one is before the first. */
struct attempts {
    int64_t hold_ns, pause_ns;
};

static const struct cupti *cupti;

static bool try_gate(struct attempts *attempts)
{
    attempts->hold_ns = MIN(MAX(2 * attempts->hold_ns, FIRST_HOLD_NS), LONGEST_HOLD_NS);
    attempts->pause_ns = MIN(MAX(2 * attempts->pause_ns, 2 * FIRST_HOLD_NS), LONGEST_PAUSE_NS);
    return gate_shut(attempts->hold_ns);
}

static int64_t next_flush_ns(int64_t began_ns)
{
    int64_t now_ns = monotonic_ns();
    return now_ns + MIN(MAX(now_ns - began_ns, FIRST_FLUSH_NS), FLUSH_PERIOD_NS);
}

/* By a call that has no other effect. */
static int start_cupti(const struct cupti *library)
{
    size_t count;
    int *domains;
    cupti = library;
    return gate_suits(library) ? library->list_domains(&count, &domains) : PTI_NOT_SUPPORTED;
}

/* The program's exit must wait while CUPTI loads, and later come to us before it comes to CUPTI. A fork must
 * wait too, or its child would inherit the loader's locks. */
static enum ring_status_code load(void)
{
    if (!priming_is_possible())
        return RING_CUPTI_NOT_ALONE;
    guest_watch_exit();
    while (!modules_begin_walk())
        sleep_until(monotonic_ns() + MILLISECOND);
    enum ring_status_code code = cupti_find(start_cupti);
    if (code == RING_CUPTI_READY && !prime_midway(cupti))
        code = RING_CUPTI_NOT_ALONE;
    modules_end_walk();
    guest_watch_exit();
    return code;
}

static enum ring_status_code subscribe(void)
{
    static bool is_loaded;
    if (cupti_is_taken())
        return RING_CUPTI_TAKEN;
    enum ring_status_code code = is_loaded ? RING_CUPTI_READY : load();
    if (code != RING_CUPTI_READY)
        return code;
    is_loaded = true;
    code = cupti_find(gate_subscribe);
    if (code == RING_CUPTI_READY)
        gate_watch(true);
    return code;
}

static bool await_no_new_graphs(const struct turn_order *order)
{
    int64_t deadline_ns = monotonic_ns() + GATE_PATIENCE_NS;
    while (new_graphs_are_likely()) {
        if (monotonic_ns() > deadline_ns)
            cupti_send_status(RING_CUPTI_CAPTURING);
        if (monotonic_ns() > deadline_ns || !orders_stand_until(order, monotonic_ns() + GRAPHS_POLL_NS))
            return false;
    }
    return true;
}

static bool shut_gate_to_begin(const struct turn_order *order)
{
    int64_t deadline_ns = monotonic_ns() + GATE_PATIENCE_NS;
    for (struct attempts attempts = {0}; !try_gate(&attempts);) {
        if (monotonic_ns() > deadline_ns)
            cupti_send_status(gate_sees_captures() ? RING_CUPTI_CAPTURING : RING_CUPTI_NO_PAUSE);
        if (monotonic_ns() > deadline_ns || !orders_stand_until(order, monotonic_ns() + attempts.pause_ns))
            return false;
    }
    return true;
}

/* A turn that is over before the program has made a call is left out. Begun late, it would hold more than its
 * share of whatever follows a long wait. */
static bool begin(const struct turn_order *order, int64_t end_ns)
{
    if (!shut_gate_to_begin(order))
        return false;
    bool wanted = monotonic_ns() < end_ns && orders_stand_until(order, 0);
    enum ring_status_code code = RING_CUPTI_READY;
    if (wanted) {
        orders_report(order, RING_TURN_BEGUN);
        cupti_send_status(code = cupti_begin_turn());
        call_log_start(code == RING_CUPTI_READY ? cupti : NULL);
    }
    gate_open();
    if (!wanted || code != RING_CUPTI_READY)
        return false;
    static bool watches_exit;
    if (!watches_exit)
        guest_watch_exit();
    watches_exit = true;
    cupti_watch_callers();
    cupti_time_calls();
    guest_start(&python_part);
    return true;
}

/* Returns whether CUPTI is still ours. */
static bool poll_cupti(void)
{
    static uint64_t fingerprint, launches;
    static int64_t since_ns; /* when launches were first seen to have left no record */
    call_log_send();
    if (!cupti_poll())
        return false;
    uint64_t latest = buffers_fingerprint();
    since_ns = latest != fingerprint || call_log_launches() == launches ? 0
               : since_ns                                               ? since_ns
                                                                        : monotonic_ns();
    fingerprint = latest;
    launches = call_log_launches();
    if (since_ns && monotonic_ns() - since_ns > SILENCE_NS)
        cupti_yield_for_good();
    return !cupti_is_taken();
}

static void trace_until(const struct turn_order *order, int64_t end_ns)
{
    int64_t began_ns = monotonic_ns();
    while (orders_stand_until(order, MIN(next_flush_ns(began_ns), end_ns)) && monotonic_ns() < end_ns &&
           poll_cupti())
        continue;
}

/* With the gate shut. Where another client has taken over, the records are left on for it. */
static bool switch_off(const struct turn_order *order, bool is_on)
{
    bool has_records = is_on && !cupti_is_taken();
    if (gate_holds_a_call())
        return false;
    if (has_records)
        cupti_switch_work(false);
    gate_watch(false);
    if (gate_holds_a_call()) {
        gate_watch(true);
        if (has_records)
            cupti_switch_work(true);
        return false;
    }
    if (has_records)
        orders_report(order, RING_TURN_ENDED);
    return true;
}

/* All stays on for as long as it is not safe to turn it off. False if the process exits first. */
static bool end(const struct turn_order *order, bool is_on)
{
    struct attempts attempts = {0};
    for (int near_misses = 0; guest_sleep(0);) {
        if (!is_on && gate_sees_captures())
            return true; /* still subscribed, for a later turn to end */
        bool is_shut = try_gate(&attempts), is_off = is_shut && switch_off(order, is_on);
        if (is_shut)
            gate_open();
        if (is_off)
            return true;
        if (is_shut && near_misses++ < PROMPT_RETRIES)
            attempts = (struct attempts){0};
        int64_t until_ns = monotonic_ns() + attempts.pause_ns;
        while (monotonic_ns() < until_ns && guest_sleep(MIN(until_ns - monotonic_ns(), FLUSH_PERIOD_NS)))
            if (is_on && !cupti_is_taken())
                poll_cupti();
    }
    return false;
}

/* Work that was launched in the turn may run long after it. A buffer that stayed with CUPTI would go to the
 * next profiler. */
static void collect_last_records(const struct turn_order *order)
{
    int64_t began_ns = monotonic_ns();
    call_log_start(NULL);
    call_log_send();
    cupti_stop_host_records();
    while (!cupti_is_taken() && !cupti_flush(0) && !orders_have_next(order)) {
        if (monotonic_ns() - began_ns > LAST_RECORDS_NS) {
            cupti_flush(PTI_FLUSH_FORCED);
            break;
        }
        if (!guest_sleep(next_flush_ns(began_ns) - monotonic_ns()))
            return;
    }
    cupti_stop_forwarding();
}

static void take_turn(const struct turn_order *order)
{
    enum ring_status_code code = subscribe();
    if (code != RING_CUPTI_READY) {
        cupti_send_status(code == RING_CUPTI_TAKEN ? RING_CUPTI_IN_USE : code);
        return;
    }
    int64_t end_ns = order->length_ns ? monotonic_ns() + GATE_LEAD_NS + order->length_ns : INT64_MAX;
    bool is_on = begin(order, end_ns);
    if (is_on)
        trace_until(order, end_ns);
    bool has_ended = end(order, is_on);
    guest_stop(&python_part);
    if (has_ended && is_on)
        collect_last_records(order);
}

/* CUPTI is not loaded into a driver that is still starting, or has failed to. */
static bool await_driver(const struct turn_order *order)
{
    driver_bind();
    while (!driver_describe_devices())
        if (!orders_stand_until(order, monotonic_ns() + FIRST_FLUSH_NS))
            return false;
    return true;
}

static void run(void)
{
    for (struct turn_order order = {0}; orders_await(&order);) {
        if (order.is_readers_first)
            driver_forget_described();
        if (await_driver(&order) && await_no_new_graphs(&order))
            take_turn(&order);
        if (!guest_sleep(0))
            return;
        channel_control()->state = RING_UNTRACED;
        orders_report(&order, RING_TURN_FINISHED);
        if (orders_stay_away(&order, GATE_LEAVING_NS))
            gate_unsubscribe();
    }
}

/* Turns that are planned will cost the job CUPTI anyway, and now no call of its own can be under way. */
static bool start(void)
{
    if (settings_equal(RING_TURNS_VARIABLE, "1") && cupti_find(start_cupti) == RING_CUPTI_READY)
        prime_at_start(cupti);
    return modules_watch_forks();
}

static void finish(void)
{
    call_log_start(NULL);
    call_log_send();
    cupti_finish();
}

const struct guest_part turns_part = {"gputally-turns", start, run, finish};
