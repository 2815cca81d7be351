/* The GPU time of traced processes, alone and on a simulated card that they share in slices. */
#include "scenario.h"

#include "analysis/ledger/copy_shares.h"

#define MS 1e-3
#define US 1e-6
#define EXACT 1e-8

enum { MAX_JOBS = 3 };
static const double slice_s = 2 * MS, switch_s = 200 * US;

/* It always has a kernel queued, or else rests after each. */
struct job {
    const char *name;
    double kernel_s, spread, rest_s;
    bool untraced, has_records;
    /* The simulation's state, and the truth. */
    double began_s, left_s, ready_s, worked_s, waited_s, length_s;
    int calls;
};

struct card {
    struct job jobs[MAX_JOBS];
    double until_s, resume_s; /* resuming a preempted kernel takes this beyond the switch */
    double now_s, switched_s;
    uint64_t seed;
};

static void run_turn(struct scenario *scenario, struct card *card, int32_t id)
{
    struct job *job = &card->jobs[id];
    double end_s = card->now_s + slice_s;
    if (job->has_records)
        add_event(scenario, id, EVENT_SWITCH_IN, "", card->now_s + 300 * US, 0);
    card->now_s += job->left_s > 0 ? card->resume_s : 0;
    card->switched_s += job->left_s > 0 ? card->resume_s : 0;
    while (card->now_s < end_s - EXACT &&
           (job->left_s > 0 || (job->ready_s <= card->now_s && card->now_s < card->until_s))) {
        if (job->left_s <= 0) {
            job->began_s = card->now_s;
            job->length_s = job->left_s =
                job->kernel_s * (1 + job->spread * (double)random_below(&card->seed, 1000) / 1000);
        }
        double ran_s = fmin(job->left_s, end_s - card->now_s);
        card->now_s += ran_s;
        job->worked_s += ran_s;
        job->left_s -= ran_s;
        if (job->left_s > 0)
            break;
        job->calls++;
        job->ready_s = card->now_s + job->rest_s;
        job->waited_s += card->now_s - job->began_s - job->length_s;
        if (!job->untraced)
            add_kernel(scenario, id, job->name, job->began_s, card->now_s - job->began_s);
    }
    if (job->has_records)
        add_event(scenario, id, EVENT_SWITCH_OUT, "", card->now_s + 370 * US, 0);
}

/* The jobs run from 1 s until about `until_s`, and the recording for a second more. */
static struct scenario *simulate(struct card *card)
{
    struct scenario *scenario = scenario_create(card->until_s + 1);
    int32_t count = 0, resident = NONE;
    for (; count < MAX_JOBS && card->jobs[count].name; count++)
        (card->jobs[count].untraced ? add_untraced : add_traced)(scenario, 0, card->until_s + 1);
    card->now_s = 1;
    for (int32_t id = 0, passed = 0; passed < count || card->now_s < card->until_s; id = (id + 1) % count) {
        const struct job *job = &card->jobs[id];
        if (job->left_s <= 0 && (job->ready_s > card->now_s || card->now_s + switch_s >= card->until_s)) {
            card->now_s += ++passed > count ? 50 * US : 0;
            continue;
        }
        card->switched_s += resident != NONE && resident != id ? switch_s : 0;
        card->now_s += resident != NONE && resident != id ? switch_s : 0;
        run_turn(scenario, card, resident = id);
        passed = 0;
    }
    return scenario;
}

/* The driver of a saturated card, whose samples name each process in turn. */
static void add_samples(struct scenario *scenario, const struct card *card)
{
    size_t count = scenario->catalog.processes.count;
    add_util(scenario, 0, 0, 1.2);
    add_util(scenario, 100, 1.2, card->until_s + 0.2);
    add_util(scenario, 0, card->until_s + 0.2, card->until_s + 1);
    for (size_t id = 0; id < count; id++)
        add_readings(scenario, (int32_t)id, METRIC_PROCESS_UTIL, 100, 1.2 + 0.2 * (double)id,
                     card->until_s + 0.1, 0.2 * (double)count);
}

static void assert_times(const struct scenario *scenario, const struct card *card, double share)
{
    for (int32_t id = 0; id < MAX_JOBS && card->jobs[id].name; id++) {
        const struct job *job = &card->jobs[id];
        assert_true(low_s(scenario, id) <= job->worked_s + EXACT &&
                    job->worked_s <= high_s(scenario, id) + EXACT);
        if (job->untraced)
            continue;
        assert_near(process_row(scenario, id)->gpu_time_s, job->worked_s, share * job->worked_s);
        assert_near(process_row(scenario, id)->waited_time_s, job->waited_s, share * job->worked_s);
        assert_near(kernel_row(scenario, job->name)->time_s, job->worked_s, share * job->worked_s);
        assert_near(kernel_row(scenario, job->name)->calls, job->calls, 0);
        assert_string_equal(process_row(scenario, id)->method, "traced");
    }
}

TEST(a_lone_process_has_the_union_of_its_work_exactly)
{
    struct scenario *scenario = scenario_create(10);
    int32_t id = add_traced(scenario, 0, 10);
    add_kernel(scenario, id, "long", 1, 3.5);
    add_kernel(scenario, id, "inside", 2, 1);
    add_kernel(scenario, id, "overlapping", 4, 1);
    add_kernel(scenario, id, "instant", 5.5, 0);
    add_event(scenario, id, EVENT_MEMCPY, "copy", 4.8, 0.5);
    add_event(scenario, id, EVENT_MEMSET, "set", 6, 0.25);
    add_event(scenario, id, EVENT_MEMCPY, "copy", 7, 0.25);
    add_event(scenario, id, EVENT_API, "cudaMalloc", 8, 1);
    const struct report_gpu *gpu = analyse(scenario);
    assert_near(process_row(scenario, id)->gpu_time_s, 4.8, EXACT);
    assert_near(low_s(scenario, id), 4.8, EXACT);
    assert_near(high_s(scenario, id), 4.8, EXACT);
    assert_near(process_row(scenario, id)->waited_time_s, 0, 0);
    assert_near(kernel_row(scenario, "long")->time_s, 3.5, EXACT);
    assert_near(kernel_row(scenario, "inside")->time_s, 1, EXACT);
    assert_near(scenario->report.activities.groups[GROUP_CALLS].items[0].time_s, 1, EXACT);
    assert_near(gpu->idle_time_s, 5.2, EXACT);
    assert_near(gpu->switch_time_s + gpu->unattributed_time_s, 0, 0);
    assert_string_equal(gpu->busy_method, "traced");
    assert_true(isnan(gpu->slice_s) && isnan(gpu->switch_cost_s));
    assert_near(analyse_between(scenario, 2.5, 6.1)->busy_time_s, 2.9, EXACT);
    scenario_free(scenario);
}

TEST(work_is_booked_in_the_bins_in_which_it_ran)
{
    struct scenario *scenario = scenario_create(4);
    int32_t id = add_traced(scenario, 0, 4);
    for (int i = 0; i < 2000; i++)
        add_kernel(scenario, id, "k", 1 + i * MS, (i < 1000 ? 200 : 700) * US);
    analyse(scenario);
    const struct bins *busy = &scenario->report.ledger.gpus.items[0].busy;
    for (size_t bin = 0; bin < busy->count; bin++) {
        double from_s = to_seconds((int64_t)bin * busy->width_ns);
        assert_near(bins_mean(busy, bin, bin + 1),
                    from_s < 1 || from_s >= 3 ? 0
                    : from_s < 2              ? 0.2
                                              : 0.7,
                    EXACT);
    }
    scenario_free(scenario);
}

TEST(processes_that_never_overlap_are_nearly_exact)
{
    struct scenario *scenario = scenario_create(4);
    int32_t first = add_traced(scenario, 0, 4), second = add_traced(scenario, 0, 4);
    for (int i = 0; i < 200; i++) {
        add_kernel(scenario, first, "a", 1 + i * 10 * MS, 1 * MS);
        add_kernel(scenario, second, "b", 1.005 + i * 10 * MS, 3 * MS);
    }
    assert_true(isnan(analyse(scenario)->slice_s));
    assert_near(process_row(scenario, first)->gpu_time_s, 0.2, EXACT);
    assert_near(process_row(scenario, second)->gpu_time_s, 0.6, EXACT);
    assert_near(low_s(scenario, second), 0.99 * 0.6, EXACT);
    assert_near(high_s(scenario, second), 0.6, EXACT);
    scenario_free(scenario);
}

TEST(a_replay_finds_the_slice_the_switches_and_each_time)
{
    struct card card = {{{"a", 4 * MS, 3, .rest_s = 1 * MS},
                         {"b", 0.3 * MS, 2, .rest_s = 4 * MS},
                         {"c", 7 * MS, 1, .rest_s = 9 * MS}},
                        6};
    struct scenario *scenario = simulate(&card);
    const struct report_gpu *gpu = analyse(scenario);
    assert_times(scenario, &card, 0.03);
    assert_near(gpu->slice_s, slice_s, 1 * US);
    assert_near(gpu->switch_cost_s, switch_s, 1 * US);
    assert_near(gpu->switch_time_s, card.switched_s, 0.05 * card.switched_s);
    assert_near(gpu->unattributed_time_s, 0, EXACT);
    assert_near(gpu->busy_time_s + gpu->idle_time_s, 7, EXACT);
    assert_near(low_s(scenario, 0), 0.95 * process_row(scenario, 0)->gpu_time_s, 0.002);
    assert_near(high_s(scenario, 0), 1.05 * process_row(scenario, 0)->gpu_time_s, 0.002);
    scenario_free(scenario);
}

TEST(switch_records_give_each_time_and_the_switches)
{
    struct card card = {{{"a", 0.5 * MS, 3, .has_records = true}, {"b", 0.3 * MS, 2, .has_records = true}},
                        5};
    struct scenario *scenario = simulate(&card);
    const struct report_gpu *gpu = analyse(scenario);
    assert_times(scenario, &card, 0.01);
    assert_true(isnan(gpu->slice_s));
    /* No kernel ends with a turn, so the lateness of `out` is taken as 80 us, and is 70. */
    assert_near(gpu->switch_time_s, card.switched_s * (1 + 10 * US / switch_s), 0.01 * card.switched_s);
    scenario_free(scenario);
}

TEST(what_resuming_adds_to_a_regular_kernel_is_switching)
{
    struct card card = {
        {{"a", 0.7 * MS, .has_records = true}, {"b", 0.9 * MS, .has_records = true}}, 5, 250 * US};
    struct scenario *scenario = simulate(&card);
    const struct report_gpu *gpu = analyse(scenario);
    assert_times(scenario, &card, 0.005);
    assert_near(kernel_row(scenario, "a")->p99_s, 0.7 * MS, 5 * US);
    assert_near(gpu->switch_time_s, card.switched_s, 0.03 * card.switched_s);
    assert_near(gpu->unattributed_time_s, 0, 0.03 * card.switched_s);
    /* The calls' fixed length confirms their turns, which leaves a fifth of the doubt. */
    assert_near(high_s(scenario, 0), (1 + 0.01 * slice_s / (slice_s - card.resume_s)) * card.jobs[0].worked_s,
                0.01);
    scenario_free(scenario);
}

TEST(records_give_a_neighbour_the_time_for_which_the_traced_process_waited)
{
    struct card card = {{{"a", 0.5 * MS, 3, .has_records = true}, {"b", 5 * MS, .untraced = true}}, 5};
    struct scenario *scenario = simulate(&card);
    add_samples(scenario, &card);
    const struct report_gpu *gpu = analyse(scenario);
    assert_times(scenario, &card, 0.01);
    assert_near(process_row(scenario, 1)->gpu_time_s, card.jobs[1].worked_s, 0.06 * card.jobs[1].worked_s);
    assert_string_equal(process_row(scenario, 1)->method, "sampled");
    assert_near(gpu->switch_time_s, 0.145 / 0.2 * card.switched_s, 0.03 * card.switched_s);
    assert_int_equal(scenario->report.ledger.gpus.items[0].untraced.count, 1);
    scenario_free(scenario);
}

TEST(with_no_word_from_the_driver_such_waits_are_unattributed)
{
    struct card card = {{{"a", 0.5 * MS, 3, .has_records = true}, {"b", 5 * MS, .untraced = true}}, 5};
    struct scenario *scenario = simulate(&card);
    scenario->catalog.holds.count = 1;
    const struct report_gpu *gpu = analyse(scenario);
    assert_near(gpu->unattributed_time_s + gpu->switch_time_s, card.jobs[0].waited_s,
                0.01 * card.jobs[0].waited_s);
    scenario_free(scenario);
}

TEST(without_records_a_stretched_kernel_gets_its_usual_time)
{
    struct card card = {{{"a", 0.7 * MS}, {"b", 5 * MS, .untraced = true}}, 5};
    struct scenario *scenario = simulate(&card);
    add_samples(scenario, &card);
    analyse(scenario);
    assert_times(scenario, &card, 0.001);
    assert_near(low_s(scenario, 0), 0.99 * card.jobs[0].worked_s, 0.002);
    assert_near(high_s(scenario, 0), card.jobs[0].worked_s + card.jobs[0].waited_s, 0.002);
    assert_near(process_row(scenario, 1)->gpu_time_s, 4 - card.jobs[0].worked_s, 0.02);
    assert_true(scenario->report.ledger.gpus.items[0].guessed);
    scenario_free(scenario);
}

TEST(a_kernel_with_no_usual_time_gets_its_part_of_the_samples)
{
    struct card card = {{{"a", 20 * MS, 3}, {"b", 5 * MS, .untraced = true}}, 5};
    struct scenario *scenario = simulate(&card);
    add_samples(scenario, &card);
    analyse(scenario);
    /* That part includes a switch for each slice. */
    assert_times(scenario, &card, switch_s / slice_s);
    assert_true(low_s(scenario, 0) > 0.85 * card.jobs[0].worked_s);
    scenario_free(scenario);
}

TEST(a_neighbour_casts_no_doubt_on_kernels_after_it_has_left)
{
    struct scenario *scenario = scenario_create(4);
    int32_t id = add_traced(scenario, 0, 4), other = add_untraced(scenario, 0, 1);
    add_readings(scenario, other, METRIC_PROCESS_UTIL, 100, 0.2, 1, 0.2);
    for (int i = 0; i < 100; i++) {
        add_kernel(scenario, id, "early", 1 + i * 4 * MS, i % 4 ? 0.5 * MS : 3 * MS);
        add_kernel(scenario, id, "late", 1.5 + i * 4 * MS, i % 4 ? 0.5 * MS : 3 * MS);
    }
    analyse(scenario);
    assert_near(kernel_row(scenario, "early")->time_s, 100 * 0.5 * MS, EXACT);
    assert_near(kernel_row(scenario, "late")->time_s, 25 * 3 * MS + 75 * 0.5 * MS, EXACT);
    scenario_free(scenario);
}

TEST(under_mps_processes_share_what_overlaps_evenly)
{
    struct scenario *scenario = scenario_create(4);
    int32_t first = add_traced(scenario, 0, 4), second = add_traced(scenario, 0, 4);
    scenario->catalog.holds.items[0].mps = true;
    for (int i = 0; i < 100; i++) {
        add_kernel(scenario, first, "a", 1 + i * 20 * MS, 10 * MS);
        add_kernel(scenario, second, "b", 1.006 + i * 20 * MS, 6 * MS);
    }
    const struct report_gpu *gpu = analyse(scenario);
    assert_near(process_row(scenario, first)->gpu_time_s, 0.8, 0.005);
    assert_near(process_row(scenario, second)->gpu_time_s, 0.4, 0.005);
    assert_near(low_s(scenario, first), 0.6, 0.01);
    assert_near(high_s(scenario, first), 1, EXACT);
    assert_near(process_row(scenario, first)->waited_time_s, 0, 0);
    assert_near(kernel_row(scenario, "a")->time_s, 1, EXACT);
    assert_near(gpu->switch_time_s, 0, 0);
    assert_true(scenario->report.ledger.gpus.items[0].mps);
    scenario_free(scenario);
}

TEST(a_copy_runs_beside_another_process_and_counts_only_where_it_is_alone)
{
    struct scenario *scenario = scenario_create(1);
    int32_t first = add_traced(scenario, 0, 1), second = add_traced(scenario, 0, 1);
    add_event(scenario, second, EVENT_MEMCPY, "copy", 0.1, 0.5);
    add_kernel(scenario, first, "a", 0.05, 0.1);
    add_kernel(scenario, first, "a", 0.3, 0.1);
    add_kernel(scenario, first, "a", 0.7, 0.1);
    assert_near(analyse(scenario)->busy_time_s, 0.65, EXACT);
    assert_near(process_row(scenario, first)->gpu_time_s, 0.3, EXACT);
    assert_near(process_row(scenario, second)->gpu_time_s, 0.35, EXACT);
    assert_near(scenario->report.activities.groups[GROUP_COPIES].items[0].time_s, 0.5, EXACT);
    scenario_free(scenario);
}

TEST(copies_that_overlap_share_that_time_evenly_whichever_began_first)
{
    struct scenario *scenario = scenario_create(1);
    int32_t first = add_traced(scenario, 0, 1), second = add_traced(scenario, 0, 1),
            third = add_traced(scenario, 0, 1);
    add_event(scenario, first, EVENT_MEMCPY, "copy", 0.1, 0.5);
    add_event(scenario, first, EVENT_MEMCPY, "copy", 0.15, 0.1);
    add_event(scenario, second, EVENT_MEMCPY, "copy", 0.2, 0.5);
    add_event(scenario, third, EVENT_MEMCPY, "copy", 0.25, 0.3);
    add_event(scenario, third, EVENT_MEMCPY, "copy", 0.8, 0.1);
    assert_near(analyse(scenario)->busy_time_s, 0.7, EXACT);
    assert_near(process_row(scenario, first)->gpu_time_s, 0.25, EXACT);
    assert_near(process_row(scenario, second)->gpu_time_s, 0.25, EXACT);
    assert_near(process_row(scenario, third)->gpu_time_s, 0.2, EXACT);
    scenario_free(scenario);
}

TEST(more_processes_that_copy_at_once_than_share_still_leave_no_time_out)
{
    struct scenario *scenario = scenario_create(1);
    for (int process = 0; process < 2 * MAX_COPIERS; process++)
        add_event(scenario, add_traced(scenario, 0, 1), EVENT_MEMCPY, "copy", 0.1 + process * 0.001, 0.5);
    assert_near(analyse(scenario)->busy_time_s, 0.5 + (2 * MAX_COPIERS - 1) * 0.001, EXACT);
    scenario_free(scenario);
}

struct heard {
    int64_t events, worked_ns, switch_ns, last_start_ns, fail_at;
};

static bool count_event(void *context, const struct event *event, int64_t worked_ns)
{
    struct heard *heard = context;
    heard->worked_ns += worked_ns;
    heard->last_start_ns = MAX(heard->last_start_ns, event->start_ns);
    return ++heard->events != heard->fail_at;
}

static bool count_switch(void *context, int32_t gpu, struct span span, int32_t process)
{
    (void)process;
    ((struct heard *)context)->switch_ns += gpu ? 0 : span_length(span);
    return true;
}

static int listen_to(struct scenario *scenario, struct heard *heard)
{
    struct ledger ledger;
    struct error error;
    int status = ledger_build(scenario_timeline(scenario), &scenario->report.telemetry,
                              (struct work_listener){count_event, heard, count_switch}, &ledger, &error);
    ledger_free(&ledger);
    return status;
}

/* So many that the listener moves to a thread of its own, and its queue goes round. */
TEST(a_listener_hears_every_event_and_switch_and_can_fail)
{
    struct card card = {{{"a", 17 * US, .has_records = true}, {"b", 23 * US, .has_records = true}}, 3.7};
    struct scenario *scenario = simulate(&card);
    const struct report_gpu *gpu = analyse(scenario);
    struct heard heard = {0};
    assert_int_equal(listen_to(scenario, &heard), 0);
    assert_true(heard.events > 120000);
    assert_int_equal(heard.events, card.jobs[0].calls + card.jobs[1].calls);
    assert_near(to_seconds(heard.worked_ns), card.jobs[0].worked_s + card.jobs[1].worked_s, 0.01);
    assert_near(to_seconds(heard.switch_ns), gpu->switch_time_s, 0.01);
    for (int64_t fail_at = 1; fail_at < heard.events; fail_at += 60000) {
        struct heard failing = {.fail_at = fail_at};
        assert_int_not_equal(listen_to(scenario, &failing), 0);
        assert_int_equal(failing.events, fail_at);
    }
    scenario_free(scenario);
}

static void add_busy_total(struct scenario *scenario, int32_t process, double sum_s)
{
    assert_true(
        array_push(&scenario->catalog.totals, (struct total){TOTAL_BUSY, 0, 0, process, 1, sum_s * 1e9}));
}

TEST(running_totals_share_the_union_by_each_process_own)
{
    struct scenario *scenario = scenario_create(10);
    int32_t first = add_traced(scenario, 0, 10), second = add_traced(scenario, 0, 10);
    scenario->catalog.run.detail_end_ns = time_at(1);
    add_kernel(scenario, first, "before the detail ended", 0.5, 0.1);
    add_busy_total(scenario, NONE, 6);
    add_busy_total(scenario, first, 5);
    add_busy_total(scenario, second, 3);
    assert_near(analyse(scenario)->busy_time_s, 6, EXACT);
    assert_near(process_row(scenario, first)->gpu_time_s, 3.75, EXACT);
    assert_near(process_row(scenario, second)->gpu_time_s, 2.25, EXACT);
    assert_near(low_s(scenario, first), 3, EXACT);
    assert_near(high_s(scenario, first), 5, EXACT);
    assert_near(low_s(scenario, second), 1, EXACT);
    assert_near(high_s(scenario, second), 3, EXACT);
    scenario->catalog.totals.items[0].sum = 9e9;
    assert_near(analyse(scenario)->busy_time_s, 8, EXACT);
    scenario->catalog.totals.items[0].sum = scenario->catalog.totals.items[1].sum = 20e9;
    assert_near(analyse(scenario)->busy_time_s, 10, EXACT);
    scenario_free(scenario);
}

TEST(a_replayed_kernels_time_is_in_doubt_by_the_replays_error_and_not_by_all_its_wait)
{
    struct card card = {{{"a", 7 * MS, 0.5}, {"b", 9 * MS, 0.5}}, 5};
    struct scenario *scenario = simulate(&card);
    analyse(scenario);
    struct figure time = kernel_row(scenario, "a")->time;
    assert_true(time.low <= card.jobs[0].worked_s && card.jobs[0].worked_s <= time.high);
    /* Neither ever rests, so no switch is seen, and the assumed one of 145 us in a slice of 2.1 ms is in
     * doubt too. */
    assert_near(time.high / time.value, 1.05 + 0.145 / 2.1, 0.001);
    assert_near(time.low / time.value, 0.95 - 0.145 / 2.1, 0.001);
    scenario_free(scenario);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_process_has_the_union_of_its_work_exactly),
        cmocka_unit_test(work_is_booked_in_the_bins_in_which_it_ran),
        cmocka_unit_test(processes_that_never_overlap_are_nearly_exact),
        cmocka_unit_test(a_replay_finds_the_slice_the_switches_and_each_time),
        cmocka_unit_test(switch_records_give_each_time_and_the_switches),
        cmocka_unit_test(what_resuming_adds_to_a_regular_kernel_is_switching),
        cmocka_unit_test(records_give_a_neighbour_the_time_for_which_the_traced_process_waited),
        cmocka_unit_test(with_no_word_from_the_driver_such_waits_are_unattributed),
        cmocka_unit_test(without_records_a_stretched_kernel_gets_its_usual_time),
        cmocka_unit_test(a_kernel_with_no_usual_time_gets_its_part_of_the_samples),
        cmocka_unit_test(a_neighbour_casts_no_doubt_on_kernels_after_it_has_left),
        cmocka_unit_test(under_mps_processes_share_what_overlaps_evenly),
        cmocka_unit_test(a_copy_runs_beside_another_process_and_counts_only_where_it_is_alone),
        cmocka_unit_test(copies_that_overlap_share_that_time_evenly_whichever_began_first),
        cmocka_unit_test(more_processes_that_copy_at_once_than_share_still_leave_no_time_out),
        cmocka_unit_test(a_listener_hears_every_event_and_switch_and_can_fail),
        cmocka_unit_test(running_totals_share_the_union_by_each_process_own),
        cmocka_unit_test(a_replayed_kernels_time_is_in_doubt_by_the_replays_error_and_not_by_all_its_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
