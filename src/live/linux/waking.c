#include "live/waking.h"

#include "host/process.h"
#include "os/linux/proc.h"
#include "record/peers/linux/claims.h"

#include <unistd.h>

struct tried_process {
    struct holder holder;
    bool settled; /* it is not to be tried again */
    bool watched; /* it is another user's, and awake */
    double busy_s;
    struct claim_check check;
};

static bool is_tried(const struct waking *waking, const struct process *process)
{
    array_each (tried, &waking->tried)
        if (tried->holder.pid == process->pid && tried->holder.start_ticks == process->start_ticks)
            return true;
    return false;
}

static void list_holders(struct waking *waking)
{
    const struct catalog *catalog = &waking->feed->catalog;
    condition_lock(&waking->feed->lock);
    array_each (hold, &catalog->holds) {
        const struct process *process = &catalog->processes.items[hold->process];
        if (hold->open && process->origin != PROCESS_FOREIGN && !is_tried(waking, process))
            (void)array_push(&waking->tried,
                             (struct tried_process){{process->pid, process->start_ticks, hold->process}});
    }
    condition_unlock(&waking->feed->lock);
    array_keep(tried, &waking->tried,
               process_is_running((pid_t)tried->holder.pid, tried->holder.start_ticks));
}

static void wake(struct waking *waking, struct tried_process *tried)
{
    struct holder *holder = &tried->holder;
    if (!process_read_owner((pid_t)holder->pid, &holder->user))
        return;
    bool foreign = holder->user != geteuid();
    struct wake_options options = {.no_stacks = true,
                                   .no_ranges = true,
                                   .shares_only = true,
                                   .claimant = foreign ? (int64_t)holder->user + 1 : 0};
    enum guest_search search = foreign && !waking->all_users
                                   ? GUEST_DENIED
                                   : collector_wake(waking->collector, (pid_t)holder->pid, options);
    tried->settled = search != GUEST_HELD;
    tried->watched = foreign && search == GUEST_FOUND;
    if (search == GUEST_ABSENT)
        feed_mark(waking->feed, "no-guest", NONE, NONE,
                  "Processes with no guest are sampled. To give them one, start them after "
                  "`eval \"$(gputally env)\"`.");
    else if (search == GUEST_DENIED)
        feed_mark(waking->feed, "not-woken", NONE, NONE,
                  "Other users' processes are not woken, and so are sampled. Root can wake them, with "
                  "--all-users.");
}

static void check_claims(struct waking *waking, struct tried_process *tried, const total_array *totals)
{
    double busy_s = 0;
    array_each (total, totals)
        busy_s += total->kind == TOTAL_BUSY && total->process == tried->holder.process ? total->sum / 1e9 : 0;
    tried->check.claimed_s += busy_s - tried->busy_s;
    tried->busy_s = busy_s;
    struct feed *feed = waking->feed;
    condition_lock(&feed->lock);
    if (feed->catalog.processes.items[tried->holder.process].tracing)
        claim_check_update(&tried->check, &feed->catalog, tried->holder.process, feed_now(feed));
    condition_unlock(&feed->lock);
    if (!tried->check.doubted)
        return;
    tried->watched = false;
    collector_release(waking->collector, (pid_t)tried->holder.pid);
    feed_mark(
        feed, "trace-doubted", NONE, tried->holder.process,
        "The trace of process %lld shows far less work than the driver does, so it was sampled instead.",
        (long long)tried->holder.pid);
}

void waking_update(struct waking *waking, const total_array *totals)
{
    list_holders(waking);
    array_each (tried, &waking->tried) {
        if (!tried->settled)
            wake(waking, tried);
        if (tried->watched)
            check_claims(waking, tried, totals);
    }
}

void waking_end(struct waking *waking)
{
    if (waking->tried.count)
        collector_release(waking->collector, 0);
    array_free(&waking->tried);
}
