/* Makes a moment in which no thread of the program is inside a CUDA call that matters to CUPTI. Turning its
 * records on or off while another thread launches has crashed programs. So has turning callbacks off while
 * another thread waits for the GPU: CUPTI then misses that call's end, and takes the thread's later calls for
 * nested ones.
 *
 * The gate subscribes to those calls, counts the ones under way, and holds each thread at the end of its
 * next. CUPTI has room for one subscriber, so it stays only for a turn; but for good once two threads have
 * been in calls at once, as leaving is then hardest to make safe. All this is for one thread. */
#pragma once

#include "base/clock.h"
#include "guest/linux/cuda/cupti_abi.h"
#include "ring/protocol.h"

#include <stdbool.h>

/* A call that began before gate_watch is not seen. It is given at least this long to return. */
#define GATE_LEAD_NS ((int64_t)RING_TURN_LEAD_NS)
#define GATE_LEAVING_NS (500 * MILLISECOND)
/* A graph that has been captured is instantiated and launched within this, as a rule. */
#define AFTER_CAPTURE_NS SECOND

bool gate_suits(const struct cupti *library);
/* Takes one that suits and is primed, and returns its result. */
int gate_subscribe(const struct cupti *library);
/* Turns the callbacks on, or off unless the gate stays for good. They may be turned off only while the gate
 * is shut. */
void gate_watch(bool on);
/* Does nothing unless they are off, which they must have been for GATE_LEAVING_NS: this frees what a thread
 * reads just after its callback has returned. */
void gate_unsubscribe(void);
/* Whether the program has just captured a graph. Switching then has made a launch fail, so the gate stays
 * open. */
bool gate_sees_captures(void);

/* One attempt, which holds no thread up for longer than `hold_ns`. After true the gate is shut, until
 * gate_open: no call is under way. */
bool gate_shut(int64_t hold_ns);
/* Whether a thread has come to the start of a call since then. CUPTI has begun that call, and must find all
 * as it was when it ends. */
bool gate_holds_a_call(void);
void gate_open(void);
