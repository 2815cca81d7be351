#include "guest/linux/orders.h"

#include "base/clock.h"
#include "guest/channel.h"
#include "guest/guest.h"
#include "guest/linux/stack_channel.h"

#include <sys/param.h>

#define READER_PATIENCE_NS (3 * SECOND)

static uint32_t last_doorbell;
static int64_t last_heard_ns;

static void restart_channel(void)
{
    channel_lock();
    channel_restart();
    stacks_forget_locations();
    channel_unlock();
}

bool orders_have_next(const struct turn_order *order)
{
    const struct ring_control *control = channel_control();
    return control->turn && (control->reader != order->reader || control->turn != order->turn);
}

bool orders_await(struct turn_order *order)
{
    struct ring_control *control = channel_control();
    for (;;) {
        last_doorbell = control->doorbell;
        if (!guest_sleep(0))
            return false;
        if (orders_have_next(order))
            break;
        if (control->orders & RING_ORDER_STOP)
            restart_channel();
        ring_await_doorbell(control, last_doorbell, 0);
    }
    uint32_t reader = control->reader;
    *order = (struct turn_order){reader, control->turn, MAX(MIN(control->turn_ns, 3600 * SECOND), 0),
                                 reader != order->reader};
    last_heard_ns = monotonic_ns();
    if (order->is_readers_first)
        restart_channel();
    control->served_reader = reader;
    return true;
}

bool orders_stand_until(const struct turn_order *order, int64_t until_ns)
{
    struct ring_control *control = channel_control();
    for (;;) {
        uint32_t doorbell = control->doorbell;
        int64_t now_ns = monotonic_ns();
        last_heard_ns = doorbell != last_doorbell ? now_ns : last_heard_ns;
        last_doorbell = doorbell;
        if (!guest_sleep(0) || control->reader != order->reader || control->turn != order->turn ||
            now_ns - last_heard_ns > READER_PATIENCE_NS)
            return false;
        if (now_ns >= until_ns)
            return true;
        ring_await_doorbell(control, doorbell, MIN(until_ns - now_ns, READER_PATIENCE_NS));
    }
}

bool orders_stay_away(const struct turn_order *order, int64_t duration_ns)
{
    struct ring_control *control = channel_control();
    for (int64_t step_ns = duration_ns / 4; duration_ns > 0;) {
        uint32_t doorbell = control->doorbell;
        int64_t began_ns = monotonic_ns();
        if (!guest_sleep(0) || orders_have_next(order))
            return false;
        ring_await_doorbell(control, doorbell, step_ns);
        duration_ns -= MIN(monotonic_ns() - began_ns, step_ns);
    }
    return true;
}

void orders_report(const struct turn_order *order, enum ring_turn_stage stage)
{
    struct ring_turn record = {.time_ns = guest_now_ns(), .turn = order->turn, .stage = stage};
    channel_lock();
    channel_send(RING_TURN, &record, sizeof record);
    channel_unlock();
}
