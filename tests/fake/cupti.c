/* A fake libcupti. Like the real one it has room for one client, withholds buffers that have unfinished
 * records, and gives those no times when it is forced. OLD_CUPTI cannot choose single calls, and
 * has no record of a launch that the runtime passes to the driver. With the fault `wsl=PPM` its clock is
 * another than the wall's, and runs fast by that much.
 *
 * It crashes where the real one has been seen to: at a graph's launch after cuptiFinalize; at the launch of a
 * graph that is older than CUPTI while whole graphs are recorded; when kernels' records are turned on or off
 * while another thread is in the middle of a launch; and when a wait's callback is turned off in the middle
 * of it. A graph that is running when the records are turned off gets wrong times. Loaded late, it has no
 * records of single calls. */
#include "cuda.h"
#include "world.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define UNUSED __attribute__((unused))

enum { SLOT_BYTES = 168, MAX_HELD = 4096, MAX_CALLS = 512 };

#pragma GCC visibility push(default)
int cuptiGetVersion(uint32_t *version);
int cuptiGetTimestamp(uint64_t *time_ns);
int cuptiActivityConfigureUnifiedMemoryCounter(struct pti_paging_config *config, uint32_t count);
int cuptiActivityRegisterCallbacks(pti_request_function *request, pti_complete_function *complete);
int cuptiActivityEnable(int kind);
int cuptiActivityDisable(int kind);
int cuptiActivityEnableDriverApi(uint32_t id, uint8_t enable);
int cuptiActivityEnableRuntimeApi(uint32_t id, uint8_t enable);
int cuptiActivityFlushAll(uint32_t flags);
int cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid_size, void **record);
int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *dropped);
int cuptiGetCallbackName(int domain, uint32_t id, const char **name);
int cuptiSubscribe(void **subscriber, pti_callback_function *callback, void *context);
int cuptiEnableCallback(uint32_t enable, void *subscriber, int domain, uint32_t id);
int cuptiUnsubscribe(void *subscriber);
int cuptiEnableDomain(uint32_t enable, void *subscriber, int domain);
int cuptiSupportedDomains(size_t *count, int **domains);
int cuptiFinalize(void);
#pragma GCC visibility pop

struct held {
    uint8_t *memory;
    size_t size, used;
    int64_t ready_ns;
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pti_request_function *request_buffer;
static pti_complete_function *complete_buffer;
static _Atomic bool kinds[64], counters[16], calls[2][MAX_CALLS];
static _Atomic bool no_calls;
static struct held held[MAX_HELD];
static size_t held_count;
static pti_callback_function *_Atomic subscribed;
static _Atomic int64_t called_back_ns;
static _Atomic bool callbacks[PTI_DOMAIN_RUNTIME + 1][MAX_CALLS], finalised, missed_a_graph, came_late;

static uint64_t stamp_of(uint64_t wall_ns)
{
    static _Atomic int64_t fast_ppm = -1;
    if (fast_ppm < 0)
        fast_ppm = (int64_t)fault_value("wsl", 0);
    if (!fast_ppm)
        return wall_ns;
    uint64_t uptime_ns = wall_ns - (uint64_t)world()->origin_ns;
    return uptime_ns + uptime_ns * (uint64_t)fast_ppm / 1000000;
}

static void stamp(void *record)
{
    uint32_t kind = *(uint32_t *)record;
    size_t offset = kind == PTI_KIND_DRIVER || kind == PTI_KIND_RUNTIME ? offsetof(struct pti_api, start)
                    : kind == PTI_KIND_WHOLE_GRAPH                      ? offsetof(struct pti_graph, start)
                    : kind == PTI_KIND_OVERHEAD                         ? offsetof(struct pti_overhead, start)
                                                                        : offsetof(struct pti_kernel, start);
    uint64_t *times = (uint64_t *)((char *)record + offset);
    for (int i = 0; i < 2 && kind != PTI_KIND_CONTEXT; i++)
        times[i] = stamp_of(times[i]);
}

int cuptiGetTimestamp(uint64_t *time_ns)
{
    *time_ns = stamp_of((uint64_t)world_now());
    return PTI_SUCCESS;
}

int cuptiActivityConfigureUnifiedMemoryCounter(struct pti_paging_config *config, uint32_t count)
{
    enum { NOT_INITIALIZED = 15, NOT_SUPPORTED = 28 };
    if (fault("no-paging"))
        return NOT_SUPPORTED;
    if (cuDeviceGetCount(&(int){0}) != 0)
        return NOT_INITIALIZED;
    for (uint32_t i = 0; i < count; i++)
        counters[config[i].counter] = config[i].enable;
    return PTI_SUCCESS;
}

static void blank_unfinished(const struct held *buffer)
{
    for (size_t at = 0; at < buffer->used; at += SLOT_BYTES) {
        struct pti_kernel *kernel = (struct pti_kernel *)(buffer->memory + at);
        if (kernel->kind == PTI_KIND_KERNEL && kernel->end > stamp_of((uint64_t)world_now()))
            kernel->start = kernel->end = 0;
    }
}

static void return_buffers(bool forced)
{
    while (held_count && (forced || held[0].ready_ns <= world_now())) {
        struct held buffer = held[0];
        memmove(held, held + 1, --held_count * sizeof *held);
        if (forced)
            blank_unfinished(&buffer);
        complete_buffer(NULL, 0, buffer.memory, buffer.size, buffer.used);
    }
}

static void on_event(const void *record, size_t size, int64_t ready_ns)
{
    const uint32_t *words = record;
    bool is_call = words[0] == PTI_KIND_DRIVER || words[0] == PTI_KIND_RUNTIME;
    if (words[0] == PTI_KIND_DRIVER && words[1] == CALL_GRAPH_LAUNCH &&
        (finalised || (kinds[PTI_KIND_WHOLE_GRAPH] && missed_a_graph)))
        raise(SIGSEGV);
    if (words[0] == PTI_KIND_KERNEL && ((const struct pti_kernel *)record)->graph &&
        kinds[PTI_KIND_WHOLE_GRAPH])
        return;
    if (!kinds[words[0]] && !(is_call && !came_late && calls[words[0] - PTI_KIND_DRIVER][words[1]]))
        return;
    if (words[0] == PTI_KIND_PAGING && !counters[words[1]])
        return;
#ifdef OLD_CUPTI
    if (words[0] == PTI_KIND_DRIVER && (words[1] == CALL_DRIVER_LAUNCH || words[1] == CALL_GRAPH_LAUNCH))
        return;
#endif
    /* As CUPTI 13.0 does when single calls are chosen. */
    if (words[0] == PTI_KIND_DRIVER && words[1] == CALL_DRIVER_LAUNCH && calls[1][CALL_LAUNCH])
        return;
    if (is_call && words[1] != CALL_DEVICE_COUNT && no_calls)
        return;
    pthread_mutex_lock(&lock);
    if (!held_count || held[held_count - 1].used + SLOT_BYTES > held[held_count - 1].size) {
        size_t max_records;
        return_buffers(held_count == MAX_HELD);
        held[held_count] = (struct held){0};
        request_buffer(&held[held_count].memory, &held[held_count].size, &max_records);
        held_count++;
    }
    struct held *buffer = &held[held_count - 1];
    memcpy(buffer->memory + buffer->used, record, size);
    stamp(buffer->memory + buffer->used);
    buffer->used += SLOT_BYTES;
    buffer->ready_ns = ready_ns > buffer->ready_ns ? ready_ns : buffer->ready_ns;
    pthread_mutex_unlock(&lock);
}

int cuptiGetVersion(uint32_t *version)
{
    *version = (uint32_t)fault_value("cupti", 130001);
    return PTI_SUCCESS;
}

int cuptiActivityRegisterCallbacks(pti_request_function *request, pti_complete_function *complete)
{
    pthread_mutex_lock(&lock);
    came_late |= !request_buffer && fake_has_context();
    missed_a_graph |= !request_buffer && fake_has_graph();
    request_buffer = request;
    complete_buffer = complete;
    pthread_mutex_unlock(&lock);
    no_calls = fault("no-call-records");
    fake_listen(on_event);
    fake_time_calls(world_now);
    return PTI_SUCCESS;
}

/* abort, since the thread may have every signal blocked. */
static void turn(int kind, bool on)
{
    if (kind == PTI_KIND_KERNEL && kinds[kind] != on && fake_others_launch())
        abort();
    kinds[kind] = on;
}

static void spoil_running_graphs(void)
{
    pthread_mutex_lock(&lock);
    for (const struct held *buffer = held; buffer < held + held_count; buffer++) {
        for (size_t at = 0; at < buffer->used; at += SLOT_BYTES) {
            struct pti_kernel *kernel = (struct pti_kernel *)(buffer->memory + at);
            if (kernel->kind == PTI_KIND_KERNEL && kernel->graph &&
                kernel->end > stamp_of((uint64_t)world_now()))
                kernel->end += 1000000000;
        }
    }
    pthread_mutex_unlock(&lock);
}

int cuptiFinalize(void)
{
    finalised = true;
    return PTI_SUCCESS;
}

int cuptiActivityEnable(int kind)
{
    int result = (int)fault_value("cupti-error", PTI_SUCCESS);
    turn(kind, result == PTI_SUCCESS);
    return result;
}

int cuptiActivityDisable(int kind)
{
    turn(kind, false);
    if (kind == PTI_KIND_KERNEL)
        spoil_running_graphs();
    return PTI_SUCCESS;
}

#ifndef OLD_CUPTI
int cuptiActivityEnableDriverApi(uint32_t id, uint8_t enable)
{
    calls[0][id] = enable;
    return PTI_SUCCESS;
}

int cuptiActivityEnableRuntimeApi(uint32_t id, uint8_t enable)
{
    calls[1][id] = enable;
    return PTI_SUCCESS;
}
#endif

/* A flush that finds the last buffer unfinished closes it, so that it is returned by the next one. */
int cuptiActivityFlushAll(uint32_t flags)
{
    pthread_mutex_lock(&lock);
    return_buffers(flags & PTI_FLUSH_FORCED);
    if (held_count && !fault("one-buffer"))
        held[held_count - 1].size = held[held_count - 1].used;
    pthread_mutex_unlock(&lock);
    return PTI_SUCCESS;
}

int cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid_size, void **record)
{
    *record = *record ? (uint8_t *)*record + SLOT_BYTES : buffer;
    return (uint8_t *)*record < buffer + valid_size ? PTI_SUCCESS : 12;
}

int cuptiActivityGetNumDroppedRecords(void *context UNUSED, uint32_t stream UNUSED, size_t *dropped)
{
    static atomic_flag told = ATOMIC_FLAG_INIT;
    *dropped = atomic_flag_test_and_set(&told) ? 0 : (size_t)fault_value("cupti-drops", 0);
    return PTI_SUCCESS;
}

static bool call_back(const struct fake_call *call, int site)
{
    int domain = call->kind == PTI_KIND_DRIVER ? PTI_DOMAIN_DRIVER : PTI_DOMAIN_RUNTIME;
    pti_callback_function *callback = callbacks[domain][call->id] ? subscribed : NULL;
    if (!callback && site != PTI_ENTER && call->id == CALL_SYNCHRONIZE)
        abort();
    if (callback)
        callback(NULL, domain, call->id,
                 &(struct pti_callback){site, fake_call_name(call->kind, call->id), .result = &(int){0},
                                        .symbol = call->symbol, .correlation = call->correlation});
    if (callback)
        called_back_ns = world_now();
    return callback;
}

static bool can_run_beside_caller(pid_t thread)
{
    cpu_set_t own, other;
    sched_getaffinity(0, sizeof own, &own);
    sched_getaffinity(thread, sizeof other, &other);
    CPU_OR(&own, &own, &other);
    return CPU_COUNT(&own) > 1;
}

int cuptiSubscribe(void **subscriber, pti_callback_function *callback, void *context UNUSED)
{
    static bool has_table;
    if (subscribed || fault("subscribed"))
        return PTI_ALREADY_SUBSCRIBED;
    if (!has_table && fake_graph_updater() && can_run_beside_caller(fake_graph_updater()))
        abort();
    has_table = true;
    *subscriber = &subscribed;
    subscribed = callback;
    fake_hook_calls(call_back);
    return PTI_SUCCESS;
}

int cuptiEnableCallback(uint32_t enable, void *subscriber UNUSED, int domain, uint32_t id)
{
    callbacks[domain][id] = enable;
    return PTI_SUCCESS;
}

int cuptiEnableDomain(uint32_t enable, void *subscriber, int domain)
{
    for (uint32_t id = 0; id < MAX_CALLS; id++)
        cuptiEnableCallback(enable, subscriber, domain, id);
    return PTI_SUCCESS;
}

int cuptiSupportedDomains(size_t *count, int **domains)
{
    static int both[] = {PTI_DOMAIN_DRIVER, PTI_DOMAIN_RUNTIME};
    *count = 2;
    *domains = both;
    return PTI_SUCCESS;
}

/* A thread may be held up for this long on its way out of a callback, and then reads what this frees. */
int cuptiUnsubscribe(void *subscriber)
{
    enum { HELD_UP_NS = 100000000 };
    if (world_now() - called_back_ns < HELD_UP_NS)
        abort();
    subscribed = NULL;
    cuptiEnableDomain(0, subscriber, PTI_DOMAIN_RUNTIME);
    return cuptiEnableDomain(0, subscriber, PTI_DOMAIN_DRIVER);
}

int cuptiGetCallbackName(int domain, uint32_t id, const char **name)
{
    *name = fake_call_name(domain == PTI_DOMAIN_DRIVER ? PTI_KIND_DRIVER : PTI_KIND_RUNTIME, id);
    return *name ? PTI_SUCCESS : 1;
}
