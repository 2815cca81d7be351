#include "guest/linux/cuda/waking/new_graphs.h"

#include "guest/linux/cuda/driver.h"
#include "guest/linux/cuda/waking/gate.h"
#include "os/clock.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static unsigned long latest, own_count;
static int64_t until_ns;

/* The driver numbers graphs from 1 as they are made, and a drawing of one has its number. 0 if it fails. */
static unsigned long number_own_graph(void)
{
    static const char label[] = "\"graph_";
    char path[32], drawing[256] = "";
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return 0;
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[1]);
    const char *found = driver_draw_new_graph(path) && read(ends[0], drawing, sizeof drawing - 1) > 0
                            ? strstr(drawing, label)
                            : NULL;
    close(ends[0]);
    close(ends[1]);
    return found ? strtoul(found + strlen(label), NULL, 10) : 0;
}

static unsigned long look(void)
{
    unsigned long number = number_own_graph();
    if (number > latest + 1)
        until_ns = monotonic_ns() + AFTER_CAPTURE_NS;
    latest = number ? number : latest;
    own_count += number != 0;
    return number;
}

bool new_graphs_are_likely(void)
{
    look();
    return monotonic_ns() < until_ns;
}

bool new_graphs_are_none(void)
{
    return look() && latest == own_count;
}
