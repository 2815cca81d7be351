#include "trace/session.h"

#include "host/process_table.h"
#include "os/self.h"
#include "os/sharing/shared_memory.h"
#include "text/text.h"
#include "trace/counters.h"
#include "trace/cuda_support.h"

#include <math.h>
#include <string.h>

enum {
    RECORDS_PER_LOCK = 4096,
    MAX_RECORDS_PER_DRAIN = RING_DATA_BYTES / sizeof(struct ring_activity),
    MAX_CONTEXTS = 4096,
    MAX_NAMES = 1 << 20,
    MAX_NAME_BYTES = 256 << 20
};

/* No record can be further than this outside the process's life. */
#define TIME_SLACK_NS (60 * SECOND)
#define IDLE_AFTER_NS SECOND
/* What each record of another user's takes of its allowance, and how much of that it can save up. */
#define FOREIGN_RECORD_NS (2 * MICROSECOND)
#define SAVED_ALLOWANCE_NS (2 * SECOND)
/* For the work up to the end, and then again for the guest to fall asleep. */
#define LEAVING_PATIENCE_NS (2 * SECOND)

_Static_assert((int)RING_KIND_COUNT == EVENT_KIND_COUNT && (int)RING_SWITCH_OUT == EVENT_SWITCH_OUT,
               "the ring's kinds are the model's");
_Static_assert((int)RING_BACKWARD == RANGE_BACKWARD, "the ring's roles are the model's");

struct session *session_open(struct feed *feed, pid_t pid, int fd)
{
    struct session *session = calloc(1, sizeof *session);
    if (!session)
        return NULL;
    if (!ring_attach(&session->ring, fd) ||
        (session->process = process_table_find(feed, pid, PID_LOCAL)) == NONE) {
        ring_unmap(&session->ring);
        free(session);
        return NULL;
    }
    session->pid = pid;
    session->lock_fd = -1;
    session->settled_ns = feed_now(feed);
    for (int ordinal = 0; ordinal < RING_MAX_DEVICES; ordinal++)
        session->gpus[ordinal] = NONE;
    condition_lock(&feed->lock);
    session->start_ticks = feed->catalog.processes.items[session->process].start_ticks;
    condition_unlock(&feed->lock);
    return session;
}

/* A process that has a mark is never forgotten. */
static struct mark mark_of(const struct session *session, const struct feed *feed, const char *kind,
                           uint64_t count)
{
    return feed_process_mark(feed, session->shares_only ? NONE : session->process, kind,
                             (int64_t)MIN(count, UINT32_MAX));
}

static struct process *process_of(const struct session *session, const struct feed *feed)
{
    return &feed->catalog.processes.items[session->process];
}

static void end_trace(const struct session *session, struct feed *feed)
{
    if (process_of(session, feed)->tracing || !session->turns.control)
        process_of(session, feed)->trace_end_ns = session->settled_ns;
    process_of(session, feed)->tracing = false;
}

static void settle(struct session *session, int64_t time_ns)
{
    if (session->turns.control)
        time_ns = session->turns.stage >= TURN_ON ? MIN(time_ns, session->turns.launches.end_ns) : 0;
    session->settled_ns = MAX(session->settled_ns, time_ns);
}

/* `flushed_ns` was read before the ring, so that all the records from before it have been taken. */
static void advance_settled(struct session *session, struct feed *feed, int64_t flushed_ns)
{
    int64_t now_ns = feed_now(feed);
    if (flushed_ns > 0 && flushed_ns < MAX_TIME_NS)
        settle(session, MIN(feed_from_wall(feed, flushed_ns, now_ns), now_ns));
    if (process_of(session, feed)->tracing)
        process_of(session, feed)->trace_end_ns = session->settled_ns;
}

static void list_turn(struct session *session, struct feed *feed)
{
    struct span *order = &session->turns.unlisted;
    if (span_length(*order) > 0)
        session->turn_row =
            array_push(&feed->catalog.turns, (struct turn){order->start_ns + feed->origin_ns,
                                                           order->end_ns + feed->origin_ns, session->process})
                ? feed->catalog.turns.count
                : 0;
    *order = (struct span){0, 0};
}

static void note_refusal(struct session *session, struct feed *feed, const char *kind, const char *reason)
{
    catalog_mark(&feed->catalog, mark_of(session, feed, kind, 0),
                 "The guest in process %d refused to trace: %s", (int)session->pid, reason);
}

static void take_status(struct session *session, struct feed *feed, struct ring_status *status)
{
    struct catalog *catalog = &feed->catalog;
    struct process *process = process_of(session, feed);
    const char *advice = session->lock_fd < 0 ? cupti_advice : dormant_cupti_advice;
    status->path[sizeof status->path - 1] = '\0';
    if (status->code != RING_CUPTI_READY && session->turn_row)
        catalog->turns.items[session->turn_row - 1].end_ns =
            catalog->turns.items[session->turn_row - 1].start_ns;
    switch (status->code) {
    case RING_CUPTI_READY:
    case RING_OPENCL_READY:
        if (!session->turns.control) {
            process->traced = process->tracing = true;
            process->trace_end_ns = session->settled_ns;
        }
        if (!catalog->run.cupti && status->code == RING_CUPTI_READY)
            catalog->run.cupti = catalog_text(catalog, status->path);
        break;
    case RING_CUPTI_ABSENT:
        catalog_mark(catalog, mark_of(session, feed, "no-cupti", 0),
                     "Kernels were not traced: there is no libcupti (10.0 to 13.x) that fits this driver. %s",
                     advice);
        break;
    case RING_CUPTI_REFUSED:
        catalog_mark(catalog, mark_of(session, feed, "no-cupti", 0),
                     "Kernels were not traced: %s refused to start (CUPTI error %u); it may not know this "
                     "GPU or driver. %s",
                     status->path, status->detail, advice);
        break;
    case RING_CUPTI_FORBIDDEN:
        catalog_mark(catalog, mark_of(session, feed, "cupti-forbidden", 0),
                     "Kernels were not traced: this user may not profile a Jetson's GPU. %s",
                     cupti_advice_on_jetson((int)status->detail));
        break;
    case RING_CUPTI_TAKEN:
        end_trace(session, feed);
        catalog_mark(catalog, mark_of(session, feed, "cupti-taken", 0),
                     "Another profiler in process %d, such as torch.profiler, took CUPTI, which has room for "
                     "one. Kernels from %.1f s on are missing. Turn that profiler off%s.",
                     (int)session->pid, to_seconds(MAX(session->settled_ns - catalog->run.start_ns, 0)),
                     session->lock_fd < 0 ? ", or use --no-trace" : "");
        break;
    case RING_CUPTI_IN_USE:
        note_refusal(session, feed, "cupti-taken",
                     "another profiler in it, such as torch.profiler, has CUPTI, which has room for one.");
        break;
    case RING_CUPTI_CAPTURING:
        note_refusal(session, feed, "capturing",
                     "it is capturing CUDA graphs, and starting then could crash it. Try again later, or "
                     "start it under `gputally run`.");
        break;
    case RING_CUPTI_NOT_ALONE:
        note_refusal(session, feed, "threads-not-held",
                     "it uses CUDA graphs, so a first trace could crash it unless its threads are kept to "
                     "one CPU for a moment. A sandbox, a seccomp filter or a real-time thread prevents that. "
                     "Start it under `gputally run`.");
        break;
    case RING_CUPTI_NO_PAUSE:
        note_refusal(session, feed, "no-pause",
                     "one of its threads was always inside a CUDA call, and starting then could crash it. "
                     "Try again, or start it under `gputally run`.");
        break;
    default:
        break;
    }
}

static void take_turn(struct session *session, struct feed *feed, const struct ring_turn *record,
                      int64_t now_ns)
{
    int64_t time_ns = MIN(feed_from_wall(feed, MAX(MIN(record->time_ns, MAX_TIME_NS), 0), now_ns), now_ns);
    if (record->stage == RING_TURN_FINISHED) {
        if (session->turns.stage == TURN_ENDED)
            settle(session, time_ns);
        end_trace(session, feed);
    }
    turns_follow(&session->turns, record, time_ns);
    list_turn(session, feed);
}

/* Work that was queued before a turn has no records, so its traced span begins with the first that has. */
static bool extend_turn(struct session *session, struct feed *feed, const struct event *work)
{
    struct process *process = process_of(session, feed);
    int64_t start_ns = MAX(work->start_ns, session->earliest_ns);
    if (process->tracing) {
        process->trace_start_ns = MIN(process->trace_start_ns, start_ns);
        return true;
    }
    session->earliest_ns = process->trace_end_ns;
    if (!catalog_begin_trace(&feed->catalog, session->process, work->start_ns))
        return false;
    process->trace_end_ns = session->settled_ns = MAX(session->settled_ns, process->trace_start_ns);
    process->tracing = true;
    return true;
}

static int64_t calibration_time(const struct feed *feed, int64_t wall_ns, int64_t now_ns)
{
    return MAX(MIN(feed_from_wall(feed, MAX(MIN(wall_ns, MAX_TIME_NS), 0), now_ns), now_ns),
               feed->catalog.run.start_ns);
}

static void take_calibration(struct session *session, struct feed *feed,
                             const struct ring_calibration *record, int64_t now_ns)
{
    struct catalog *catalog = &feed->catalog;
    struct process *process = process_of(session, feed);
    bool ended = record->state == RING_CALIBRATION_DONE || record->state == RING_CALIBRATION_CUT;
    if (record->start_ns) {
        process->calibration_start_ns = calibration_time(feed, record->start_ns, now_ns);
        process->calibration_end_ns = ended ? calibration_time(feed, record->end_ns, now_ns) : MAX_TIME_NS;
    }
    if (record->state == RING_CALIBRATION_REFUSED)
        catalog_mark(catalog, mark_of(session, feed, "not-calibrated", 0),
                     "Process %d was not calibrated: another tool in it has subscribed to CUPTI.",
                     (int)session->pid);
    else if (ended && record->graph_launches)
        catalog_mark(catalog, mark_of(session, feed, "calibration-graphs", 0),
                     "Calibration cannot pause inside a CUDA graph, so the kernels of one are not told "
                     "apart; the graph as a whole is. Calibrate once without graphs.");
    else if (ended && !record->start_ns && session->worked)
        catalog_mark(catalog, mark_of(session, feed, "not-calibrated", 0),
                     "Process %d ended before it was warm, and was not calibrated: its loop must run for a "
                     "few seconds.",
                     (int)session->pid);
}

static bool holds_gpu(const struct catalog *catalog, int32_t process, int32_t gpu)
{
    array_each (hold, &catalog->holds)
        if (hold->process == process && hold->gpu == gpu && hold->id_offset != VACANT)
            return true;
    return false;
}

static int32_t resolve_gpu(struct session *session, struct feed *feed, int32_t ordinal)
{
    if (ordinal < 0 || ordinal >= RING_MAX_DEVICES)
        return NONE;
    if (session->gpus[ordinal] != NONE)
        return session->gpus[ordinal];
    struct ring_device *device = &session->devices[ordinal];
    char uuid[UUID_TEXT_BYTES];
    text_of_uuid(device->uuid, uuid);
    if (session->shares_only) {
        int32_t known = feed_find_gpu(feed, uuid);
        return session->gpus[ordinal] = holds_gpu(&feed->catalog, session->process, known) ? known : NONE;
    }
    device->name[sizeof device->name - 1] = '\0';
    int32_t id = !device->header.size ? feed_gpu(feed, NULL, ordinal)
                 : memcmp(device->uuid, (uint8_t[sizeof device->uuid]){0}, sizeof device->uuid) == 0
                     ? feed_device_named(feed, device->name)
                     : feed_gpu(feed, uuid, ordinal < RING_FIRST_OPENCL_DEVICE ? ordinal : NONE);
    if (id != NONE && !feed->catalog.gpus.items[id].name)
        feed->catalog.gpus.items[id].name = catalog_text(&feed->catalog, device->name);
    return session->gpus[ordinal] = id;
}

static void take_context(struct session *session, const struct ring_context *record)
{
    if (session->contexts.count == MAX_CONTEXTS)
        array_drop_front(&session->contexts, 1);
    (void)array_push(&session->contexts, (struct context_device){record->context, (int32_t)record->device});
}

static int32_t ordinal_of_context(const struct session *session, uint32_t context)
{
    for (size_t i = session->contexts.count; i-- > 0;)
        if (session->contexts.items[i].context == context)
            return session->contexts.items[i].ordinal;
    return NONE;
}

static int32_t intern(struct feed *feed, const char *name)
{
    struct names *names = &feed->catalog.names;
    size_t known = names->texts.count;
    if ((known >= MAX_NAMES || feed->name_bytes > MAX_NAME_BYTES) && names_find(names, name) < 0)
        name = "[too many names]";
    int32_t id = names_intern(names, name);
    feed->name_bytes += names->texts.count > known ? strlen(name) : 0;
    return MAX(id, 0);
}

static int32_t name_of(struct session *session, struct feed *feed, const struct event *event, int32_t slot)
{
    if (event->kind != EVENT_MEMCPY && event->kind != EVENT_MEMSET)
        return slot >= 0 && slot < RING_NAME_SLOTS ? session->names[slot] : 0;
    int32_t *known =
        event->kind == EVENT_MEMSET ? &session->memset_name : &session->copy_names[event->copy_kind];
    if (!*known) {
        char name[32];
        event_default_name(event, name);
        *known = intern(feed, name);
    }
    return *known;
}

/* Returns false for a record that cannot be right. */
static bool take_activity(struct session *session, struct feed *feed, const struct ring_activity *record,
                          int64_t now_ns)
{
    if (record->kind >= RING_KIND_COUNT)
        return true;
    bool in_turns = session->turns.control != NULL;
    if (record->start_ns <= 0 || record->end_ns < record->start_ns || record->end_ns > MAX_TIME_NS)
        return in_turns && session->turns.stage != TURN_ON;
    struct event event = {
        .start_ns = feed_from_wall(feed, record->start_ns, now_ns),
        .bytes = record->bytes,
        .process = session->process,
        .context = record->context,
        .stream = record->stream,
        .thread = record->thread,
        .correlation = record->correlation,
        .graph = record->graph,
        .shared_bytes = record->shared_bytes,
        .dynamic_shared_bytes = record->dynamic_shared_bytes,
        .registers = record->registers,
        .detail = record->detail,
        .gpu = NONE,
        .kind = record->kind,
        .copy_kind = record->copy_kind < COPY_KIND_COUNT ? record->copy_kind : 0,
        .source_memory = record->source_memory < MEMORY_KIND_COUNT ? record->source_memory : 0,
        .target_memory = record->target_memory < MEMORY_KIND_COUNT ? record->target_memory : 0,
    };
    event.end_ns = feed_from_wall(feed, record->end_ns, now_ns);
    if ((in_turns && !turns_admit(&session->turns, &event)) ||
        (session->shares_only && !event_is_gpu_work(&event)))
        return true;
    if (event.start_ns < feed->catalog.run.start_ns - TIME_SLACK_NS ||
        event.end_ns > now_ns + TIME_SLACK_NS || event.end_ns < event.start_ns)
        return false;
    memcpy(event.grid, record->grid, sizeof event.grid);
    memcpy(event.block, record->block, sizeof event.block);
    bool is_switch = event_is_switch(&event);
    if (event_kind_info(event.kind).on_gpu) {
        event.gpu = (int16_t)resolve_gpu(
            session, feed, is_switch ? ordinal_of_context(session, event.context) : record->device);
        /* A context is switched in while it is being made, before its own record. No work has run by then. */
        if (event.gpu == NONE)
            return is_switch || session->shares_only;
    }
    /* A busy process always leaves CUPTI some records, but those come nearly in the order of the work. */
    if (event_is_gpu_work(&event)) {
        if (in_turns && !extend_turn(session, feed, &event))
            return false;
        session->settled_ns = MAX(session->settled_ns, MIN(event.end_ns, now_ns));
        session->worked = true;
    }
    if (in_turns && event.end_ns < feed->catalog.run.start_ns)
        return true;
    event.name = name_of(session, feed, &event, record->name_slot);
    return array_push(&feed->events, event);
}

static bool take_record(struct session *session, struct feed *feed, union ring_record *record, int64_t now_ns)
{
    switch (record->header.type) {
    case RING_ACTIVITY:
        return take_activity(session, feed, &record->activity, now_ns);
    case RING_NAME:
        if (record->name.slot < RING_NAME_SLOTS)
            session->names[record->name.slot] = intern(feed, record->bytes + sizeof record->name);
        break;
    case RING_DEVICE:
        if (record->device.ordinal < RING_MAX_DEVICES)
            session->devices[record->device.ordinal] = record->device;
        break;
    case RING_CONTEXT:
        take_context(session, &record->context);
        break;
    case RING_CALIBRATION:
        take_calibration(session, feed, &record->calibration, now_ns);
        break;
    case RING_LOCATION:
    case RING_STACK:
    case RING_STACK_STATUS:
        if (!session->shares_only)
            stacks_take(&session->stacks, feed, session->process, record, now_ns);
        break;
    case RING_PAGING:
        counters_take_paging(feed, session->process, &record->paging, now_ns);
        break;
    case RING_NOTICE:
        /* A launcher that only counts the GPUs has no operators to miss. */
        if (!session->shares_only && (record->notice.code != RING_OPERATORS_ABSENT || session->worked))
            counters_take_notice(feed, session->process, &record->notice);
        break;
    case RING_STATUS:
        take_status(session, feed, &record->status);
        break;
    case RING_TURN:
        if (session->turns.control)
            take_turn(session, feed, &record->turn, now_ns);
        break;
    default:
        break;
    }
    return true;
}

static void count_losses(struct session *session, struct feed *feed, uint64_t bad)
{
    struct catalog *catalog = &feed->catalog;
    struct ring_control *control = session->ring.control;
    uint64_t by_ring = control->dropped_by_ring, by_cupti = control->dropped_by_cupti;
    int64_t cpu_ns = control->cpu_ns;
    if (bad)
        catalog_mark(catalog, mark_of(session, feed, "bad-records", bad),
                     "Trace records without a valid time are left out: of work that was still running at "
                     "exit, or, under CUDA, from when CUPTI ran out of room.");
    if (by_ring > session->counted_ring_drops)
        catalog_mark(catalog, mark_of(session, feed, "ring-full", by_ring - session->counted_ring_drops),
                     "Trace records were dropped because gputally fell behind the program and its ring was "
                     "full. Counts and times are too low.");
    if (by_cupti > session->counted_cupti_drops)
        catalog_mark(catalog,
                     mark_of(session, feed, "cupti-dropped", by_cupti - session->counted_cupti_drops),
                     "CUPTI dropped trace records. Counts and times are too low.");
    if (cpu_ns > session->counted_cpu_ns) {
        catalog->run.guest_cpu_s =
            fmax(catalog->run.guest_cpu_s, 0) + to_seconds(cpu_ns - session->counted_cpu_ns);
        session->counted_cpu_ns = cpu_ns;
    }
    session->counted_ring_drops = by_ring;
    session->counted_cupti_drops = by_cupti;
}

static void order_stop(struct session *session)
{
    session->ring.control->orders |= RING_ORDER_STOP;
    if (session->turns.control)
        turns_withdraw(&session->turns);
    session->turns.stage = TURN_NONE;
}

static bool is_flooding(struct session *session, int64_t records, int64_t now_ns)
{
    session->paid_ns = MAX(session->paid_ns, now_ns - SAVED_ALLOWANCE_NS) + records * FOREIGN_RECORD_NS;
    return session->is_foreign && session->paid_ns > now_ns;
}

static void give_up(struct session *session, struct feed *feed, bool overwritten)
{
    session->corrupt = true;
    order_stop(session);
    end_trace(session, feed);
    if (overwritten)
        catalog_mark(&feed->catalog, mark_of(session, feed, "ring-corrupt", 0),
                     "Process %d overwrote the memory that carries its trace, which ends there.",
                     (int)session->pid);
    else
        catalog_mark(&feed->catalog, mark_of(session, feed, "trace-flood", 0),
                     "Process %d launches too much for another user to trace it, and is sampled.",
                     (int)session->pid);
}

size_t session_drain(struct session *session, struct feed *feed)
{
    size_t taken = 0;
    if (session->turns.control && !turns_poll(&session->turns))
        return 0;
    int64_t flushed_ns = session->ring.control->flushed_ns;
    session->ring.control->cadence_ns = feed->power_cadence_ns;
    enum ring_result result = RING_RECORD;
    while (result == RING_RECORD && taken < MAX_RECORDS_PER_DRAIN && !session->corrupt) {
        union ring_record record;
        uint64_t bad = 0;
        size_t before = taken;
        condition_lock(&feed->lock);
        feed_watch_wall_clock(feed);
        list_turn(session, feed);
        int64_t now_ns = feed_now(feed);
        for (int i = 0; i < RECORDS_PER_LOCK && (result = ring_read(&session->ring, &record)) == RING_RECORD;
             i++, taken++)
            bad += !take_record(session, feed, &record, now_ns);
        count_losses(session, feed, bad);
        counters_take_costs(process_of(session, feed), session->ring.control);
        advance_settled(session, feed, result == RING_EMPTY ? flushed_ns : 0);
        if (result == RING_CORRUPT || is_flooding(session, (int64_t)(taken - before), now_ns))
            give_up(session, feed, result == RING_CORRUPT);
        condition_unlock(&feed->lock);
    }
    return taken;
}

bool session_is_ready(const struct session *session, struct feed *feed)
{
    const struct turns *turns = &session->turns;
    condition_lock(&feed->lock);
    bool tracing = process_of(session, feed)->tracing;
    condition_unlock(&feed->lock);
    return tracing || turns->stage == TURN_NONE ||
           (turns->stage == TURN_ON && session->settled_ns > turns->launches.start_ns + IDLE_AFTER_NS);
}

bool session_leave(struct session *session, int64_t now_ns)
{
    struct turns *turns = &session->turns;
    int64_t waited_ns = now_ns - session->leave_ns;
    if (turns->stage == TURN_NONE || turns->stage == TURN_ORDERED)
        return true;
    if (turns->control->turn && (session->settled_ns >= session->leave_ns || waited_ns > LEAVING_PATIENCE_NS))
        turns_withdraw(turns);
    return waited_ns > 2 * LEAVING_PATIENCE_NS;
}

void session_close(struct session *session, struct feed *feed, bool process_ended)
{
    session_drain(session, feed);
    bool was_on = !session->turns.control || session->turns.stage == TURN_ON;
    order_stop(session);
    condition_lock(&feed->lock);
    struct process *process = process_of(session, feed);
    uint32_t state = session->ring.control->state;
    if (process->tracing && was_on && state == RING_FINISHED)
        process->trace_end_ns = 0;
    else if (process->tracing && was_on && process_ended && !session->shares_only)
        catalog_mark(&feed->catalog, mark_of(session, feed, "trace-cut", 0),
                     "The trace of process %d ends at %.2f s: it crashed, was killed or called %s, and "
                     "took its last records with it.",
                     (int)session->pid, to_seconds(session->settled_ns - feed->catalog.run.start_ns),
                     self_system == SYSTEM_WINDOWS ? "ExitProcess" : "_exit");
    process->tracing = false;
    stacks_close(feed, session->process);
    condition_unlock(&feed->lock);
    ring_unmap(&session->ring);
    if (session->lock_fd >= 0)
        shared_memory_close(session->lock_fd);
    array_free(&session->contexts);
    free(session);
}
