/* What each key does. */
#include "text/text.h"
#include "tui/state.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <utf8proc.h>

enum { CONTROL_L = 12, CONTROL_U = 21, PAGE_LINES = 10 };
#define SEEK_NS (5 * SECOND)
static const double min_speed = 0.25, max_speed = 4096;

int top_selected_row(const struct top *top)
{
    const struct report_process *chosen = &top->selection.row;
    array_each (view, &top->list.rows)
        if (top->has_selection && view->row.process_id == chosen->process_id &&
            (view->badge == NONE ? view->row.label == chosen->label : view->row.gpu_id == chosen->gpu_id))
            return (int)(view - top->list.rows.items);
    return NONE;
}

static void move_selection(struct top *top, int by)
{
    int row = top_selected_row(top), count = (int)top->list.rows.count;
    if (top->page == PAGE_HELP || top->page == PAGE_NOTES) {
        top->scrolled = MAX(top->scrolled + by, 0);
    } else if (count) {
        top->selection =
            top->list.rows.items[MAX(MIN(row == NONE ? top->first_row : row + by, count - 1), 0)];
        top->has_selection = true;
    }
}

/* The selected process, or with no selection the first on the screen. Otherwise NULL, and a message. */
static const struct process_view *chosen_process(struct top *top)
{
    bool vanished = top->has_selection && top_selected_row(top) == NONE;
    if (!top->has_selection)
        move_selection(top, 0);
    int row = top_selected_row(top);
    if (row != NONE && top->list.rows.items[row].badge != NONE)
        return &top->list.rows.items[row];
    text_copy(top->message, sizeof top->message,
              vanished ? "The selected process is no longer listed."
                       : "Select a process first, with the arrow keys.");
    return NULL;
}

static void begin_signal(struct top *top)
{
    if (!top->loader.live) {
        text_copy(top->message, sizeof top->message, "This is a recording: there is nothing to signal.");
        return;
    }
    const struct process_view *process =
        top->page == PAGE_MAIN || top->page == PAGE_PROCESS ? chosen_process(top) : NULL;
    if (process && (process->row.foreign || !process->start_ticks)) {
        snprintf(top->message, sizeof top->message,
                 "PID %.0f is from another namespace, and may be another process here. No signal.",
                 process->row.pid);
    } else if (process) {
        top->target = *process;
        top->prompt = PROMPT_SIGNAL;
    }
}

static void choose_signal(struct top *top, int32_t key)
{
    top->prompt = PROMPT_NONE;
    for (const struct signal_choice *choice = signal_choices; choice->key; choice++) {
        if (key == choice->key || (key == PRESS_ENTER && choice == signal_choices)) {
            top->signal = choice;
            top->prompt = PROMPT_CONFIRM;
        }
    }
}

static void confirm_signal(struct top *top, int32_t key)
{
    top->prompt = PROMPT_NONE;
    if (key != 'y' && key != 'Y') {
        text_copy(top->message, sizeof top->message, "No signal was sent.");
        return;
    }
    double pid = top->target.row.pid;
    int result = process_signal((pid_t)pid, top->target.start_ticks, top->signal->number);
    if (result)
        snprintf(top->message, sizeof top->message, "No signal was sent to PID %.0f: %s.", pid,
                 result == ESRCH     ? "that process has ended"
                 : result == ENOTSUP ? "it has no window"
                                     : strerror(result));
    else
        snprintf(top->message, sizeof top->message, "Sent %s to PID %.0f.", top->signal->name, pid);
}

static void switch_tracing(struct top *top)
{
    struct live *live = top->loader.live;
    if (live)
        live_set_tracing(live, !live_is_tracing(live));
    text_copy(top->message, sizeof top->message,
              !live                   ? "This is a recording: there is nothing to wake."
              : !live_may_trace(live) ? "No guest can be woken on this machine."
              : live_is_tracing(live) ? "Waking the dormant guests, which slows their jobs. t stops."
                                      : "The guests go back to sleep.");
}

static void edit_filter(struct top *top, int32_t key)
{
    char *filter = top->list.filter;
    size_t length = strlen(filter);
    if (key == PRESS_ESCAPE || key == CONTROL_U)
        length = 0;
    else if (key == PRESS_ERASE)
        while (length && (filter[--length] & 0xc0) == 0x80)
            continue;
    else if (key >= ' ' && key < PRESS_NOTHING && length + 4 < sizeof top->list.filter)
        length += (size_t)utf8proc_encode_char(key, (utf8proc_uint8_t *)filter + length);
    filter[length] = '\0';
    top->has_selection = false;
    if (key == PRESS_ESCAPE || key == PRESS_ENTER)
        top->prompt = PROMPT_NONE;
}

/* Live, going back pauses, and reaching the present follows it again. */
static void seek(struct top *top, int64_t by_ns)
{
    if (!top->frame)
        return;
    top->position_ns = by_ns > MAX_TIME_NS - top->position_ns ? MAX_TIME_NS : top->position_ns + by_ns;
    if (top->loader.live)
        top->paused = top->position_ns < array_last(&top->loader.log.frames)->time_ns;
}

static void step(struct top *top, int by)
{
    const struct frame_log *log = &top->loader.log;
    if (!top->frame)
        return;
    size_t frame = MAX(frame_log_frame_at(log, top->position_ns), 1) + (size_t)by;
    top->position_ns = log->frames.items[MIN(frame, log->frames.count - 1)].time_ns;
    top->paused = true;
}

static void press_for_time(struct top *top, int32_t key)
{
    int64_t leap_ns = top->loader.live ? 60 * SECOND : span_length(top->loader.whole) / 10,
            seek_ns = MAX(SEEK_NS, top->loader.log.spacing_ns);
    if (key == ' ' && !top->loader.live && top->position_ns >= top->loader.whole.end_ns)
        top->position_ns = 0;
    if (key == ' ')
        top->paused = !top->paused;
    else if (key == PRESS_LEFT || key == PRESS_RIGHT)
        seek(top, key == PRESS_LEFT ? -seek_ns : seek_ns);
    else if (key == '[' || key == ']')
        seek(top, key == '[' ? -leap_ns : leap_ns);
    else if (key == PRESS_HOME || key == PRESS_END)
        seek(top, key == PRESS_HOME ? -MAX_TIME_NS : MAX_TIME_NS);
    else if (key == ',' || key == '.')
        step(top, key == ',' ? -1 : 1);
    else if (key == '+' || key == '=' || key == '-')
        top->speed = fmin(fmax(top->speed * (key == '-' ? 0.5 : 2), min_speed), max_speed);
}

/* The first of a rising list that is above a value, or else its first. */
static int next_of(const int *values, size_t count, int64_t value)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] > value)
            return values[i];
    return values[0];
}

static void press_for_view(struct top *top, int32_t key)
{
    static const int averages_s[] = {1, 3, 10, 30, 60}, zooms[] = {1, 5, 20, 80};
    struct process_list *list = &top->list;
    int choices = (int)top->interval.gpus.count + 1;
    if (key == '\t' || key == PRESS_BACK_TAB) {
        top->focus = (top->focus + 1 + choices + (key == '\t' ? 1 : -1)) % choices - 1;
        top->has_selection &= top->page == PAGE_PROCESS;
    } else if (key == 's' || key == '>' || key == 'S' || key == '<') {
        list->sorted_by =
            (list->sorted_by + (key == 's' || key == '>' ? 1 : COLUMN_COUNT - 1)) % COLUMN_COUNT;
        list->reversed = false;
    } else if (key == 'r') {
        list->reversed = !list->reversed;
    } else if (key == 'g') {
        list->grouping = (list->grouping + 1) % GROUPING_COUNT;
    } else if (key == 'w') {
        top->averaged_ns = next_of(averages_s, COUNT_OF(averages_s), top->averaged_ns / SECOND) * SECOND;
    } else if (key == 'z') {
        top->frames_per_column = next_of(zooms, COUNT_OF(zooms), top->frames_per_column);
    } else if (key == 'm') {
        top->graph++;
    } else {
        press_for_time(top, key);
    }
}

static void turn_to(struct top *top, enum page page)
{
    top->page = top->page == page ? PAGE_MAIN : page;
    top->scrolled = 0;
}

static void press_command(struct top *top, int32_t key)
{
    int page_rows = top->page == PAGE_MAIN ? MAX(top->visible_rows - 1, 1) : PAGE_LINES;
    if (top->page != PAGE_MAIN && (key == PRESS_ESCAPE || key == PRESS_ENTER || key == 'q')) {
        turn_to(top, PAGE_MAIN);
    } else if (key == 'q' || key == 'Q') {
        top->leaving = true;
    } else if (key == PRESS_ESCAPE) {
        top->has_selection = false;
        top->list.filter[0] = '\0';
        top->focus = NONE;
    } else if (key == PRESS_ENTER) {
        turn_to(top, chosen_process(top) ? PAGE_PROCESS : PAGE_MAIN);
    } else if (key == '?' || key == 'h' || key == PRESS_HELP || key == 'n') {
        turn_to(top, key == 'n' ? PAGE_NOTES : PAGE_HELP);
    } else if (key == PRESS_UP || key == PRESS_DOWN) {
        move_selection(top, key == PRESS_UP ? -1 : 1);
    } else if (key == PRESS_PAGE_UP || key == PRESS_PAGE_DOWN) {
        move_selection(top, key == PRESS_PAGE_UP ? -page_rows : page_rows);
    } else if (key == '/') {
        top->page = PAGE_MAIN;
        top->prompt = PROMPT_FILTER;
    } else if (key == 'k') {
        begin_signal(top);
    } else if (key == 't') {
        switch_tracing(top);
    } else if (key == CONTROL_L) {
        screen_forget();
    } else {
        press_for_view(top, key);
    }
}

void top_press(struct top *top, int32_t key)
{
    top->message[0] = '\0';
    if (top->prompt == PROMPT_FILTER)
        edit_filter(top, key);
    else if (top->prompt == PROMPT_SIGNAL)
        choose_signal(top, key);
    else if (top->prompt == PROMPT_CONFIRM)
        confirm_signal(top, key);
    else
        press_command(top, key);
}
