/* Makes a short call while none of the program's threads runs, with no signal and no ptrace: for a few
 * milliseconds all are kept to the caller's CPU. One of them runs meanwhile only if the caller blocks or is
 * preempted. */
#pragma once

#include <stdbool.h>

/* Whether no thread runs in real time, and threads that are kept to one CPU do take turns there. */
bool solo_is_possible(void);
/* False, with the call not made, if some thread cannot be moved after all. Each thread gets its CPUs back,
 * and a thread or process that is born meanwhile gets those of all. The caller must keep forks waiting: a
 * long one would bring its child too late for that. */
bool solo_call(void (*call)(void));
