/* The pages that replace the main one: a process's details, the help and the notes. */
#include "base/printf_like.h"
#include "text/text.h"
#include "tui/state.h"

#include <math.h>

enum { ENTRY_INDENT = 15, MIN_GRAPH_LINES = 4, MAX_GRAPH_LINES = 16, MAX_LINES_BESIDE_COMMAND = 11 };

/* A label and a paragraph at a time, scrolled. */
struct writer {
    struct screen *screen;
    struct area area;
    int skipped, lines;
};

PRINTF_LIKE(3, 4) static void write_entry(struct writer *writer, const char *label, const char *format, ...)
{
    char text[2560];
    text_format_arguments(text, format);
    struct area *area = &writer->area, line = *area,
                body = {area->x + ENTRY_INDENT, area->y, area->width - ENTRY_INDENT, area->height};
    if (writer->lines >= writer->skipped)
        screen_put(writer->screen, &line, INK_BOLD | INK_ACCENT, label);
    writer->lines += screen_wrap(writer->screen, &body, writer->skipped - writer->lines, INK_PLAIN, text);
    area_take(area, area->height - body.height);
}

static void write_help(struct writer *writer)
{
    static const char *const entries[][2] = {
        {"Up Down", "Select a process; also PgUp and PgDn. Enter shows its details."},
        {"s S r", "Sort by the next or the previous column; reverse."},
        {"/", "Filter by PID, command, user, job or container. Esc clears."},
        {"g", "Group by user, job, container, command or pod."},
        {"Tab", "Show one GPU and its sensors, each in turn, or all."},
        {"w", "Take the means over 1, 3, 10, 30 or 60 seconds."},
        {"m z", "Graph other metrics; zoom the graphs out."},
        {"k", "Send a signal, after you confirm it. Never in a recording."},
        {"t", "Wake dormant guests for true shares, or stop that."},
        {"Space + -", "Pause; play a recording faster or slower."},
        {"Left Right", "Seek by 5 s; [ ] by more; , . by a step; also Home and End."},
        {"n q", "Read the notes; quit."},
        {"", ""},
        {"Share", "The part of the time in which the GPU worked for a process."},
        {"Range", "The interval that holds the true share."},
        {"~", "It may be off by more than a quarter. Enter shows the interval."},
        {"traced",
         "Timed kernel by kernel, under `gputally run` or after t. It has a capital letter and a solid bar."},
        {"counted", "Timed by Windows itself, on the busiest engine. It looks as a traced one does."},
        {"sampled",
         "Estimated from the driver's samples, so mind the range. It has a small letter and a shaded bar."},
        {"Worked, Held",
         "Its GPU time, and how long it had a context. Like Energy, these count from the start of top."},
    };

    for (size_t i = 0; i < COUNT_OF(entries); i++)
        write_entry(writer, entries[i][0], "%s", entries[i][1]);
}

static void write_notes(const struct top *top, struct writer *writer)
{
    const struct frame_log *log = &top->loader.log;
    for (size_t i = log->notices.count; i-- > 0;) {
        const struct notice *notice = &log->notices.items[i];
        if (notice->first_ns <= top->interval.time_ns)
            write_entry(writer, format_local_time(notice->first_ns).text, "%s", notice->text);
    }
    if (!writer->lines)
        write_entry(writer, "Notes", "There are none.");
}

static void write_identity(struct writer *writer, const struct report_process *row)
{
    char owner[256];
    write_entry(writer, "Process", "PID %.0f on GPU %.0f%s%s%s", row->pid, row->gpu, row->type ? ", " : "",
                row->type ? row->type : "", row->running ? "" : "; it has left the GPU");
    if (row->foreign) {
        write_entry(writer, "Command",
                    "Unknown: the PID is from another namespace, such as outside this container.");
        return;
    }
    /* A very long command must leave room for the figures. */
    int kept = MIN(MAX_LINES_BESIDE_COMMAND, writer->area.height - 1);
    writer->area.height -= kept;
    write_entry(writer, "Command", "%s", row->command ? row->command : "unknown");
    writer->area.height += kept;
    text_copy(owner, sizeof owner, row->user ? row->user : "unknown");
    if (row->job)
        text_append(owner, sizeof owner, ", Slurm job %s", row->job);
    if (row->container)
        text_append(owner, sizeof owner, ", container %s", row->container);
    if (row->pod)
        text_append(owner, sizeof owner, ", pod %s", row->pod);
    write_entry(writer, "User", "%s", owner);
}

static void write_figures(struct writer *writer, const struct process_view *view)
{
    const struct report_process *row = &view->row;
    write_entry(writer, "Share", "%s (%s), %s", format_value(row->share_pct, UNIT_PERCENT).text,
                processes_format_range(row->share_low_pct, row->share_high_pct).text,
                process_view_is_counted(view) ? "counted by Windows, on its busiest engine"
                : process_view_is_timed(view) ? "traced kernel by kernel"
                                              : "sampled; `gputally run` would trace it");
    write_entry(writer, "Worked", "%s of the %s that it held the GPU%s%s", format_s(row->gpu_time_s).text,
                format_s(row->held_time_s).text, row->waited_time_s > 0 ? "; preempted for " : "",
                row->waited_time_s > 0 ? format_s(row->waited_time_s).text : "");
    write_entry(writer, "Power", "%s (%s); %s so far (%s, %s)", format_value(view->power_w, UNIT_WATT).text,
                format_range(view->power_low_w, view->power_high_w, UNIT_WATT).text,
                format_value(row->energy_j, UNIT_JOULE).text,
                format_range(row->energy_low_j, row->energy_high_j, UNIT_JOULE).text,
                row->energy_method ? row->energy_method : "unknown");
    write_entry(writer, "Memory", "%s; %s at its peak", format_value(row->memory_bytes, UNIT_BYTE).text,
                format_value(row->peak_memory_bytes, UNIT_BYTE).text);
    write_entry(writer, "CPU", "%s of a core", format_value(row->cpu_pct, UNIT_PERCENT).text);
}

static void draw_process(struct top *top, struct writer *writer)
{
    int row = top_selected_row(top);
    if (row == NONE || top->list.rows.items[row].badge == NONE) {
        write_entry(writer, "Process",
                    row == NONE ? "It is not listed at this moment."
                                : "This row is a group; its processes follow.");
        return;
    }
    const struct process_view *view = &top->list.rows.items[row];
    write_identity(writer, &view->row);
    write_figures(writer, view);
    area_take(&writer->area, 1);
    if (writer->area.height > MIN_GRAPH_LINES)
        draw_graphs(top, area_take(&writer->area, MIN(writer->area.height - 1, MAX_GRAPH_LINES)), view);
}

void draw_page(struct top *top, struct area area)
{
    area_take(&area, area.height > 20);
    struct writer writer = {&top->screen, area};
    if (top->page == PAGE_PROCESS) {
        draw_process(top, &writer);
        return;
    }
    /* The first pass has no room to draw in, and only counts the lines. */
    writer.area.height = 0;
    for (int pass = 0; pass < 2; pass++) {
        if (top->page == PAGE_HELP)
            write_help(&writer);
        else
            write_notes(top, &writer);
        top->scrolled = MAX(MIN(top->scrolled, writer.lines - area.height), 0);
        writer = (struct writer){&top->screen, area, top->scrolled};
    }
}
