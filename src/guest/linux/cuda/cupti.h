/* The guest as CUPTI's client: it turns the records on, flushes them, and gives way to another profiler. */
#pragma once

#include "base/clock.h"
#include "guest/guest.h"
#include "guest/linux/cuda/cupti_abi.h"
#include "ring/protocol.h"

#define FLUSH_PERIOD_NS (250 * MILLISECOND)

/* Traces from the start to the end. */
extern const struct guest_part cupti_part;

/* The rest are its steps, for a part that traces in turns. They are for one thread. */

/* Returns CUPTI's result. */
typedef int cupti_use(const struct cupti *library);

/* Loads libraries until one takes `use`, and from then on keeps to that one. */
enum ring_status_code cupti_find(cupti_use *use);
void cupti_send_status(enum ring_status_code code);

/* No other thread may be inside a CUDA call during these two: see waking/gate.h. */
enum ring_status_code cupti_begin_turn(void);
void cupti_switch_work(bool on);

/* Once the records are on: measures what that of a call costs. */
void cupti_time_calls(void);
void cupti_stop_host_records(void);
void cupti_watch_callers(void);
/* Flushes, and does what else is due. False once another client has taken over. */
bool cupti_poll(void);
/* Returns whether CUPTI has no record left. */
bool cupti_flush(uint32_t flags);
void cupti_stop_forwarding(void);
/* At the process's exit. */
void cupti_finish(void);

/* Gives way to another client. The records stay on, because that one may need them. */
void cupti_yield_for_good(void);
/* Whether that has happened. Nothing would tell when the other client leaves. */
bool cupti_is_taken(void);
