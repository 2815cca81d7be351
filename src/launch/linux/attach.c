#include "launch/linux/attach.h"

#include "host/process.h"
#include "host/process_table.h"
#include "os/linux/proc.h"
#include "text/text.h"

#include <unistd.h>

#define LOOK_PERIOD_NS (250 * MILLISECOND)
enum { MAX_STACK_READERS = 64 };

static bool may_attach(pid_t pid)
{
    uid_t owner;
    return geteuid() == 0 || (process_read_owner(pid, &owner) && owner == geteuid());
}

static bool add_target(struct attachment *attachment, pid_t pid)
{
    struct process_status status;
    return pid == getpid() || !process_read_status(pid, &status) ||
           array_push(&attachment->targets, (struct attach_target){pid, status.start_ticks});
}

static int fail_denied(const struct attach_options *options, pid_t pid, struct error *error)
{
    struct process_facts facts;
    process_read_facts(pid, &facts);
    char subject[64];
    snprintf(subject, sizeof subject, "process %d", (int)pid);
    if (options->job)
        snprintf(subject, sizeof subject, "job %s", options->job);
    return fail(error, ERROR_STATE,
                "%s belongs to %s, and only its owner or root may attach; `gputally ps` shows its share",
                subject, facts.user);
}

/* Of a job's processes only those with the driver matter, and one to stand for the job. */
static int find_targets(struct attachment *attachment, const struct attach_options *options,
                        struct error *error)
{
    struct process_status status;
    pid_array pids = {0};
    if (options->job)
        process_list_job(options->job, &pids);
    else if (!process_read_status(options->pid, &status) || status.exited)
        return fail(error, ERROR_STATE, "there is no process %d; `gputally ps` lists those on the GPUs",
                    (int)options->pid);
    else
        process_list_descendants(options->pid, &pids);
    array_keep(pid, &pids, *pid != getpid());
    pid_t first = options->job ? (pids.count ? *array_last(&pids) : 0) : options->pid;
    array_keep(pid, &pids, may_attach(*pid));
    pid_t root = options->job && pids.count ? pids.items[0] : first;
    int result = 0;
    if (!root)
        result = fail(error, ERROR_STATE,
                      "job %s has no process on this machine; `gputally ps --by job` lists the jobs",
                      options->job);
    else if (!may_attach(root))
        result = fail_denied(options, root, error);
    else if (!add_target(attachment, root))
        result = fail_memory(error);
    array_each (pid, &pids)
        if (!result && *pid != root && process_maps_driver(*pid) && !add_target(attachment, *pid))
            result = fail_memory(error);
    array_free(&pids);
    if (!result && !attachment->targets.count)
        return fail(error, ERROR_STATE, "process %d has ended, or is this one", (int)root);
    return result;
}

static enum guest_search look_for_guest(pid_t pid)
{
    int fd;
    enum guest_search search = dormant_open(pid, &fd);
    if (search == GUEST_FOUND)
        close(fd);
    return search;
}

/* A guest that is taken is an error, for it may soon be free. It is found before anything is disturbed. */
static int prepare_targets(struct attachment *attachment, const struct attach_options *options,
                           struct error *error)
{
    size_t readers = 0;
    array_each (target, &attachment->targets) {
        enum guest_search search = look_for_guest(target->pid);
        /* A reader that has just been killed keeps its lock until the kernel has let go of its memory. */
        if (search == GUEST_HELD && options->sleep_until(monotonic_ns() + LOOK_PERIOD_NS))
            search = look_for_guest(target->pid);
        if (search == GUEST_HELD && !options->no_trace)
            return fail(error, ERROR_BUSY,
                        "another gputally is tracing process %d: an attach, or ps, top or serve with "
                        "--trace. Try again when that has ended",
                        (int)target->pid);
        if (search == GUEST_UNDER_RUN)
            return fail(error, ERROR_BUSY,
                        "process %d was started by `gputally run`; `gputally report` reads that recording "
                        "while it grows",
                        (int)target->pid);
        if ((search != GUEST_FOUND || options->no_trace) && !options->wake.no_stacks &&
            readers < MAX_STACK_READERS &&
            (attachment->targets.count == 1 || process_maps_driver(target->pid)))
            readers += stack_reader_start(&target->reader, target->pid);
    }
    return 0;
}

static void wake_target(struct attachment *attachment, const struct attach_options *options,
                        struct attach_target *target)
{
    pid_t pid = target->pid;
    struct feed *feed = recorder_feed(attachment->recorder);
    int32_t process = process_table_find(feed, pid, PID_LOCAL);
    condition_lock(&feed->lock);
    if (process != NONE)
        feed->catalog.processes.items[process].origin = PROCESS_OF_JOB;
    condition_unlock(&feed->lock);
    enum guest_search search =
        options->no_trace ? look_for_guest(pid)
                          : collector_wake(recorder_collector(attachment->recorder), pid, options->wake);
    target->has_guest = search == GUEST_FOUND || search == GUEST_HELD;
    if (options->no_trace && target->has_guest)
        feed_mark(
            feed, "not-woken", NONE, NONE,
            "The guest in process %d was left asleep, so there are no kernels or steps, and its GPU time is "
            "sampled. Leave out --no-trace for those.",
            (int)pid);
    else if (search == GUEST_DENIED)
        feed_mark(feed, "no-guest", NONE, NONE,
                  "Kernels were not traced: the kernel does not let this user look into process %d. Attach "
                  "as root, outside any container.",
                  (int)pid);
    else
        target->lacks_guest = search != GUEST_FOUND && process_maps_driver(pid);
}

static bool has_held_gpu(struct feed *feed, pid_t pid)
{
    bool held = false;
    condition_lock(&feed->lock);
    array_each (hold, &feed->catalog.holds)
        held |= feed->catalog.processes.items[hold->process].pid == pid;
    condition_unlock(&feed->lock);
    return held;
}

/* Launchers and data workers have the driver too, and need no guest. But in a container the cards' lists may
 * name none of the job, and then any could be the one that works. */
static void note_missing_guests(struct attachment *attachment)
{
    struct feed *feed = recorder_feed(attachment->recorder);
    bool knows_worker = false;
    array_each (target, &attachment->targets)
        knows_worker |= target->has_guest || has_held_gpu(feed, target->pid);
    array_each (target, &attachment->targets)
        if (target->lacks_guest && (!knows_worker || has_held_gpu(feed, target->pid)))
            feed_mark(
                feed, "no-guest", NONE, NONE,
                "Process %d has no guest, so there are no kernels or steps, and its GPU time is sampled. "
                "For those, start the job under `gputally run`, or after `eval \"$(gputally env)\"`.",
                (int)target->pid);
}

static bool is_target(const struct attachment *attachment, const struct process *process)
{
    array_each (target, &attachment->targets)
        if (target->pid == process->pid && target->start_ticks == process->start_ticks)
            return true;
    return false;
}

/* Those of the job that come onto a card later. */
static void wake_newcomers(struct attachment *attachment, const struct attach_options *options)
{
    struct feed *feed = recorder_feed(attachment->recorder);
    size_t known = attachment->targets.count;
    condition_lock(&feed->lock);
    array_each (hold, &feed->catalog.holds) {
        const struct process *process = &feed->catalog.processes.items[hold->process];
        if (hold->open && !is_target(attachment, process) &&
            (process->origin == PROCESS_OF_JOB || (options->job && text_equals(process->job, options->job))))
            (void)array_push(&attachment->targets,
                             (struct attach_target){(pid_t)process->pid, process->start_ticks});
    }
    condition_unlock(&feed->lock);
    for (size_t i = known; i < attachment->targets.count; i++)
        wake_target(attachment, options, &attachment->targets.items[i]);
}

static bool any_runs(const struct attachment *attachment)
{
    array_each (target, &attachment->targets)
        if (process_is_running(target->pid, target->start_ticks))
            return true;
    return false;
}

static void note_idle_job(struct attachment *attachment)
{
    struct feed *feed = recorder_feed(attachment->recorder);
    bool used_gpu = false;
    condition_lock(&feed->lock);
    array_each (process, &feed->catalog.processes)
        used_gpu |= process->traced;
    array_each (hold, &feed->catalog.holds)
        used_gpu |= feed->catalog.processes.items[hold->process].origin != PROCESS_OTHER;
    used_gpu |= catalog_has_mark(&feed->catalog, "no-guest") ||
                catalog_has_mark(&feed->catalog, "not-woken") ||
                catalog_has_mark(&feed->catalog, "no-driver");
    condition_unlock(&feed->lock);
    if (!used_gpu)
        feed_mark(feed, "not-on-gpu", NONE, NONE,
                  "No process of this job was seen on a GPU. `gputally ps` lists those that are.");
}

static int open_recorder(struct attachment *attachment, const struct attach_options *options,
                         struct error *error)
{
    struct process_facts facts;
    char title[sizeof facts.command];
    pid_t root = attachment->targets.items[0].pid;
    process_read_facts(root, &facts);
    snprintf(title, sizeof title, "%s%s", options->job ? "job " : "",
             options->job ? options->job : facts.command);
    struct recorder_options recording = recorder_defaults("attach");
    recording.job = recording.wakes = true;
    recording.job_root = root;
    recording.title = title;
    return recorder_open(&recording, &attachment->recorder, error);
}

int attach_record(struct attachment *attachment, const struct attach_options *options, struct error *error)
{
    char path[PATH_MAX];
    *attachment = (struct attachment){0};
    text_copy(path, sizeof path, options->path ? options->path : "");
    if (find_targets(attachment, options, error) || prepare_targets(attachment, options, error) ||
        open_recorder(attachment, options, error) ||
        (options->path ? path_claim(path, options->policy, error)
                       : path_temporary(attachment->temporary, error)))
        return error->code;
    struct collector *collector = recorder_collector(attachment->recorder);
    array_each (target, &attachment->targets) {
        wake_target(attachment, options, target);
        if (target->reader.pid)
            collector_adopt(collector, target->pid, target->reader.ring_fd);
    }
    collector_await_woken(collector);
    if (recorder_begin(attachment->recorder, options->path ? path : attachment->temporary, error))
        return error->code;
    int64_t end_ns = monotonic_ns() + options->duration_ns;
    while (options->sleep_until(MIN(monotonic_ns() + LOOK_PERIOD_NS, end_ns)) && monotonic_ns() < end_ns &&
           any_runs(attachment))
        wake_newcomers(attachment, options);
    array_each (target, &attachment->targets)
        stack_reader_stop(&target->reader);
    note_missing_guests(attachment);
    note_idle_job(attachment);
    recorder_end(attachment->recorder);
    return 0;
}

void attach_close(struct attachment *attachment)
{
    array_each (target, &attachment->targets)
        stack_reader_stop(&target->reader);
    recorder_close(attachment->recorder);
    array_free(&attachment->targets);
    if (*attachment->temporary)
        unlink(attachment->temporary);
}
