#include "guest/linux/cuda/waking/gate.h"

#include "guest/channel.h"
#include "guest/linux/cuda/calls.h"
#include "guest/linux/cuda/waking/call_log.h"
#include "os/clock.h"
#include "os/thread.h"

#include <errno.h>
#include <sys/param.h>

/* If no call at all is seen, the one thread that makes them may be inside a long one. */
#define QUIET_NS (250 * MILLISECOND)
/* In this time a busy thread gets to the end of a call, and so does not come to the start of one later. */
#define SETTLE_NS MILLISECOND
/* A thread that CUPTI has let into a call gets to our callback within this. */
#define ARRIVAL_NS (200 * MICROSECOND)
/* This ends a deadlock between a held thread and CUPTI, should there be one. */
#define LONGEST_HOLD_NS (2 * SECOND)

static const struct cupti *cupti;
static void *subscriber;
static _Atomic unsigned subscription; /* counts them */
static int64_t subscribed_ns;
static bool is_subscribed, is_watching;
static _Atomic bool saw_calls_overlap;
static _Atomic int64_t capturing_until_ns;

static struct guarded_condition gate; /* guards the next six */
static enum { OPEN, CLOSING, SHUT } state;
static unsigned openings, inside, held, held_at_start;
static bool saw_call;

static _Thread_local struct {
    unsigned subscription, depth;
    bool keeps_gate;
} own;

static void wait_at_gate(void)
{
    int64_t deadline_ns = monotonic_ns() + LONGEST_HOLD_NS;
    unsigned opening = openings;
    held++;
    condition_announce(&gate);
    while (opening == openings && condition_wait(&gate, deadline_ns))
        continue;
    held--;
    condition_announce(&gate);
}

static void enter(void)
{
    condition_lock(&gate);
    if (state == SHUT) {
        held_at_start++;
        wait_at_gate();
    }
    if (inside++)
        saw_calls_overlap = true;
    condition_unlock(&gate);
}

/* The start of a call that began before the callbacks were on was not counted. */
static void leave(bool was_counted)
{
    condition_lock(&gate);
    inside -= was_counted && inside;
    saw_call = true;
    if (state != OPEN)
        wait_at_gate();
    condition_unlock(&gate);
}

/* Only a thread's outermost call counts. The gate's own thread passes freely. */
static void pass_gate(int domain, uint32_t id, const struct pti_callback *call)
{
    own.depth = own.subscription == subscription ? own.depth : 0;
    own.subscription = subscription;
    if (call->site == PTI_ENTER && !own.depth++) {
        if (!own.keeps_gate)
            enter();
        call_log_begin(domain, id);
    } else if (call->site != PTI_ENTER && own.depth > 1) {
        own.depth--;
    } else if (call->site != PTI_ENTER) {
        bool was_counted = own.depth;
        own.depth = 0;
        if (was_counted)
            call_log_end(domain, id, call);
        if (!own.keeps_gate)
            leave(was_counted);
    }
}

static void on_call(void *unused, int domain, uint32_t id, const struct pti_callback *call)
{
    (void)unused;
    if ((domain != PTI_DOMAIN_DRIVER && domain != PTI_DOMAIN_RUNTIME) || !channel_is_ours())
        return;
    int saved_errno = errno, cancellable;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    enum call_role role = domain == PTI_DOMAIN_DRIVER ? calls_role(PTI_KIND_DRIVER, id) : ROLE_OTHER;
    if (role == ROLE_BEGIN_CAPTURE || role == ROLE_END_CAPTURE)
        capturing_until_ns = monotonic_ns() + AFTER_CAPTURE_NS;
    pass_gate(domain, id, call);
    pthread_setcancelstate(cancellable, NULL);
    errno = saved_errno;
}

bool gate_suits(const struct cupti *library)
{
    /* Older releases have other rules for turning records on and off in a running program. */
    uint32_t version = 0;
    library->get_version(&version);
    return version >= PTI_VERSION_11_8 && library->subscribe && library->unsubscribe &&
           library->enable_callback && library->enable_domain && library->list_domains;
}

int gate_subscribe(const struct cupti *library)
{
    subscribed_ns = 0;
    if (is_watching)
        return 0;
    if (!cupti)
        condition_init(&gate);
    cupti = library;
    own.keeps_gate = true;
    condition_lock(&gate);
    subscription++;
    inside = 0;
    saw_call = false;
    condition_unlock(&gate);
    int result = is_subscribed ? 0 : cupti->subscribe(&subscriber, on_call, NULL);
    is_subscribed = !result;
    return result;
}

void gate_watch(bool on)
{
    if (!on && saw_calls_overlap)
        return;
    is_watching = on;
    for (int domain = PTI_DOMAIN_DRIVER; domain <= PTI_DOMAIN_RUNTIME; domain++) {
        for (uint32_t id = 1; on && id < PTI_MAX_CALLBACK_ID; id++)
            if (calls_matter_to_cupti(domain, id))
                cupti->enable_callback(1, subscriber, domain, id);
        if (!on)
            cupti->enable_domain(0, subscriber, domain);
    }
    subscribed_ns = subscribed_ns ? subscribed_ns : monotonic_ns();
}

void gate_unsubscribe(void)
{
    if (is_watching || !is_subscribed)
        return;
    cupti->unsubscribe(subscriber);
    is_subscribed = false;
}

bool gate_sees_captures(void)
{
    return monotonic_ns() < capturing_until_ns;
}

bool gate_shut(int64_t hold_ns)
{
    sleep_until(subscribed_ns + GATE_LEAD_NS - SETTLE_NS);
    if (gate_sees_captures())
        return false;
    int64_t settled_ns = monotonic_ns() + SETTLE_NS, deadline_ns = settled_ns + QUIET_NS;
    condition_lock(&gate);
    state = CLOSING;
    held_at_start = 0;
    while (condition_wait(&gate, settled_ns))
        continue;
    do
        deadline_ns = held ? MIN(deadline_ns, monotonic_ns() + hold_ns) : deadline_ns;
    while ((inside || !saw_call) && condition_wait(&gate, deadline_ns));
    bool is_clear = !inside && !gate_sees_captures();
    state = is_clear ? SHUT : state;
    condition_unlock(&gate);
    if (!is_clear)
        gate_open();
    return is_clear;
}

bool gate_holds_a_call(void)
{
    sleep_until(monotonic_ns() + ARRIVAL_NS);
    condition_lock(&gate);
    bool holds = held_at_start;
    condition_unlock(&gate);
    return holds;
}

void gate_open(void)
{
    int64_t deadline_ns = monotonic_ns() + QUIET_NS;
    condition_lock(&gate);
    state = OPEN;
    openings++;
    condition_announce(&gate);
    while (held && condition_wait(&gate, deadline_ns))
        continue;
    condition_unlock(&gate);
}
