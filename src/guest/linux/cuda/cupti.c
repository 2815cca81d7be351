#include "guest/linux/cuda/cupti.h"

#include "base/array.h"
#include "guest/channel.h"
#include "guest/linux/cuda/buffers.h"
#include "guest/linux/cuda/calibration.h"
#include "guest/linux/cuda/calls.h"
#include "guest/linux/cuda/cupti_clock.h"
#include "guest/linux/cuda/driver.h"
#include "guest/linux/cuda/locate.h"
#include "guest/linux/cuda/paging.h"
#include "guest/linux/cuda/translate.h"
#include "guest/linux/native/callers.h"
#include "guest/linux/pytorch/operators.h"
#include "guest/ranges.h"
#include "guest/settings.h"
#include "os/clock.h"
#include "os/tegra.h"
#include "ring/cupti_names.h"

#include <stdio.h>

#define STARTUP_POLL_NS (2 * MILLISECOND)
enum { STARTUP_POLLS = 5000, UNANSWERED_PROBES = 2, COST_TIMINGS = 8, CALLS_PER_TIMING = 32 };

/* Copies and memsets stay on even if few want them: with kernels alone, CUPTI 13.0 leaks under graphs. */
static const int kinds[] = {PTI_KIND_MEMCPY, PTI_KIND_MEMSET, PTI_KIND_PEER_COPY, PTI_KIND_OVERHEAD,
                            PTI_KIND_CONTEXT};

static struct cupti cupti;
static struct ring_status status = {.code = RING_CUPTI_ABSENT};
static cupti_use *first_use;

static _Atomic uint32_t flusher_id;
static _Atomic bool stopped = true, taken, silent;
static bool probes_work;
static int unanswered_probes, cost_timings;

void cupti_send_status(enum ring_status_code code)
{
    struct ring_status record = status;
    record.code = code;
    channel_lock();
    channel_send(RING_STATUS, &record, sizeof record);
    channel_control()->state = code == RING_CUPTI_READY ? RING_TRACING : RING_UNTRACED;
    channel_unlock();
}

void cupti_stop_host_records(void)
{
    ranges_stop();
    callers_stop();
    calibration_stop();
}

static void yield(void)
{
    cupti_stop_host_records();
    guest_set_clock(NULL);
    if (!atomic_exchange(&stopped, true))
        cupti_send_status(RING_CUPTI_TAKEN);
}

void cupti_yield_for_good(void)
{
    taken = true;
    yield();
}

bool cupti_is_taken(void)
{
    return taken;
}

/* A request is always met: before 12.9 a refusal can crash CUPTI. What is too much is dropped at the ring. */
static void on_buffer_requested(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = channel_is_ours() ? buffers_acquire() : malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *max_records = 0;
}

static void forward_records(uint8_t *buffer, size_t valid_size)
{
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    void *record = NULL;
    while (cupti.next_record(buffer, valid_size, &record) == PTI_SUCCESS) {
        /* A context proves that the driver has started, and the recorder needs the devices before it. */
        if (*(uint32_t *)record == PTI_KIND_CONTEXT)
            driver_describe_devices();
        channel_lock();
        translate_record(record, flusher_id);
        channel_unlock();
    }
    channel_control()->cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
}

static void on_buffer_completed(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                                size_t valid_size)
{
    (void)size;
    if (!channel_is_ours() || !buffer)
        return;
    if (!buffers_owns(buffer)) {
        cupti_yield_for_good();
        return;
    }
    size_t dropped = 0;
    if (!stopped) {
        forward_records(buffer, valid_size);
        if (cupti.dropped_records(context, stream, &dropped) == PTI_SUCCESS)
            channel_control()->dropped_by_cupti += dropped;
    }
    buffers_release(buffer);
}

bool cupti_flush(uint32_t flags)
{
    int64_t now_ns = wall_clock_ns();
    uint64_t traffic = buffers_traffic();
    cupti.flush_all(flags);
    silent = buffers_traffic() == traffic;
    channel_lock();
    paging_send();
    channel_send_notices();
    channel_unlock();
    if (buffers_in_use())
        return false;
    channel_set_flushed(SOURCE_CUDA, now_ns);
    return true;
}

/* Nothing announces that a later client has replaced our callbacks. But a call of our own must leave a
 * record in one of our buffers, even while a long kernel keeps CUPTI from returning them. */
static bool probe_is_answered(void)
{
    uint64_t before = buffers_fingerprint();
    driver_probe();
    return buffers_fingerprint() != before;
}

/* A harmless call takes a few nanoseconds untraced, so its time now is what a record costs on this machine.
 * The first calls warm the caches, and the least of several timings leaves out interruptions. */
static void time_a_call(int earlier_timings)
{
    for (int call = 0; call < CALLS_PER_TIMING / 4; call++)
        driver_probe();
    int64_t began_ns = monotonic_ns();
    for (int call = 0; call < CALLS_PER_TIMING; call++)
        driver_probe();
    uint32_t cost_ns = (uint32_t)MIN((monotonic_ns() - began_ns) / CALLS_PER_TIMING, MILLISECOND);
    if (!earlier_timings || cost_ns < channel_control()->call_cost_ns)
        channel_control()->call_cost_ns = cost_ns;
}

void cupti_time_calls(void)
{
    if (cost_timings < COST_TIMINGS)
        time_a_call(cost_timings++);
}

bool cupti_poll(void)
{
    cupti_flush(0);
    unanswered_probes = silent && probes_work && !probe_is_answered() ? unanswered_probes + 1 : 0;
    if (unanswered_probes >= UNANSWERED_PROBES)
        cupti_yield_for_good();
    calibration_poll();
    calls_poll();
    cupti_clock_poll();
    if (!stopped && cost_timings)
        cupti_time_calls();
    return !stopped;
}

void cupti_switch_work(bool on)
{
    int (*turn)(int kind) = on ? cupti.enable : cupti.disable;
    turn(PTI_KIND_KERNEL);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        turn(kinds[i]);
}

void cupti_stop_forwarding(void)
{
    stopped = true;
    guest_set_clock(NULL);
}

void cupti_finish(void)
{
    if (stopped)
        return;
    /* Another client's callbacks may have been destroyed by now, and must not get our last flush. */
    cupti.register_callbacks(on_buffer_requested, on_buffer_completed);
    size_t in_use = buffers_in_use();
    operators_finish();
    cupti_flush(PTI_FLUSH_FORCED);
    calibration_stop();
    if (in_use && silent)
        yield();
    if (!atomic_exchange(&stopped, true))
        channel_control()->state = RING_FINISHED;
}

static enum ring_status_code judge(int result)
{
    if (result != PTI_SUCCESS)
        status.detail = (uint32_t)result;
    return status.code = result == PTI_SUCCESS              ? RING_CUPTI_READY
                         : result == PTI_ALREADY_SUBSCRIBED ? RING_CUPTI_TAKEN
                                                            : RING_CUPTI_REFUSED;
}

static int enable_kernels(const struct cupti *library)
{
    if (library->set_thread_id_type)
        library->set_thread_id_type(PTI_SYSTEM_THREAD_IDS);
    int result = library->register_callbacks(on_buffer_requested, on_buffer_completed);
    return result == PTI_SUCCESS ? library->enable(PTI_KIND_KERNEL) : result;
}

static bool try_cupti(const struct cupti *candidate, const char *path)
{
    uint32_t version = 0;
    if (candidate->get_version(&version) != PTI_SUCCESS || version < OLDEST_CUPTI_API_VERSION)
        return false;
    cupti = *candidate;
    snprintf(status.path, sizeof status.path, "%s", path);
    status.detail = version;
    if (tegra_forbids_tracing(version >= CUPTI_API_VERSION_13)) {
        status.code = RING_CUPTI_FORBIDDEN;
        return true;
    }
    translate_prepare(version);
    return judge(first_use(&cupti)) != RING_CUPTI_REFUSED;
}

enum ring_status_code cupti_find(cupti_use *use)
{
    static bool prepared;
    if (prepared)
        return judge(use(&cupti));
    first_use = use;
    locate_cupti(driver_bind(), try_cupti);
    prepared = status.code == RING_CUPTI_READY;
    if (prepared)
        calls_prepare(&cupti, settings_equal(RING_API_VARIABLE, "1"));
    return status.code;
}

static void enable_other_records(bool from_start)
{
    cupti_clock_start(&cupti);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        cupti.enable(kinds[i]);
    if (from_start)
        calls_enable();
    else
        calls_forget_launches();
    if (!settings_equal(RING_RANGES_VARIABLE, "0") && !(channel_control()->orders & RING_ORDER_NO_RANGES))
        ranges_start(calls_enable_launches);
}

enum ring_status_code cupti_begin_turn(void)
{
    if (judge(enable_kernels(&cupti)) != RING_CUPTI_READY)
        return status.code;
    stopped = false;
    enable_other_records(false);
    return RING_CUPTI_READY;
}

void cupti_watch_callers(void)
{
    callers_start((const void *)cupti.flush_all);
}

static bool start(void)
{
    cupti_send_status(cupti_find(enable_kernels));
    if (status.code != RING_CUPTI_READY)
        return false;
    stopped = false;
    if (status.detail >= PTI_VERSION_13_1)
        cupti.enable(PTI_KIND_SWITCH);
    /* Only here, where no graph can be older than CUPTI. */
    if (settings_equal(RING_GRAPHS_VARIABLE, "1"))
        cupti.enable(PTI_KIND_WHOLE_GRAPH);
    enable_other_records(true);
    calibration_start(&cupti);
    cupti_watch_callers();
    return true;
}

static void run_flusher(void)
{
    flusher_id = guest_thread_id();
    for (int poll = 0; poll < STARTUP_POLLS && guest_sleep(STARTUP_POLL_NS); poll++)
        if (driver_describe_devices())
            break;
    if (!guest_sleep(0))
        return;
    paging_start(&cupti);
    probes_work = probe_is_answered();
    if (probes_work)
        cupti_time_calls();
    while (!stopped && guest_sleep(FLUSH_PERIOD_NS) && cupti_poll()) {
        if (channel_wanted()) {
            paging_poll(&cupti);
        } else {
            /* Turning records off could crash a thread that is launching, so they are thrown away instead. */
            stopped = true;
            cupti_stop_host_records();
            calibration_poll();
        }
    }
}

const struct guest_part cupti_part = {"gputally-flush", start, run_flusher, cupti_finish};
