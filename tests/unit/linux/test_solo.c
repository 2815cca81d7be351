#include "guest/linux/cuda/waking/solo.h"
#include "os/thread.h"
#include "unit.h"

#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static cpu_set_t at_first;
static pthread_barrier_t barrier;
static pthread_t bystander, heir;
static pid_t child, grandchild;
static int calls;

static void *await_release(void *unused)
{
    pthread_barrier_wait(&barrier);
    return unused;
}

static cpu_set_t cpus_of(pthread_t thread)
{
    cpu_set_t cpus;
    assert_int_equal(pthread_getaffinity_np(thread, sizeof cpus, &cpus), 0);
    return cpus;
}

static void assert_cpus(pthread_t thread, cpu_set_t expected)
{
    cpu_set_t cpus = cpus_of(thread);
    assert_true(CPU_EQUAL(&cpus, &expected));
}

static int start_bystander(void **state UNUSED)
{
    calls = 0;
    pthread_barrier_init(&barrier, NULL, 2);
    return pthread_create(&bystander, NULL, await_release, NULL);
}

static int end_bystander(void **state UNUSED)
{
    pthread_barrier_wait(&barrier);
    pthread_join(bystander, NULL);
    return pthread_barrier_destroy(&barrier);
}

static void check_confinement(void)
{
    cpu_set_t own = cpus_of(pthread_self());
    assert_int_equal(CPU_COUNT(&own), 1);
    assert_cpus(bystander, own);
    calls++;
}

TEST(each_thread_gets_its_own_cpus_back)
{
    for (int cpu = 0, tried = 0; cpu < CPU_SETSIZE && tried < 4; cpu++) {
        cpu_set_t one = {0};
        CPU_SET(cpu, &one);
        if (!CPU_ISSET(cpu, &at_first))
            continue;
        pthread_setaffinity_np(bystander, sizeof one, &one);
        assert_true(solo_call(check_confinement));
        assert_int_equal(calls, ++tried);
        assert_cpus(bystander, one);
        assert_cpus(pthread_self(), at_first);
    }
}

static void *await_cancelling(void *unused)
{
    while (pause())
        continue;
    return unused;
}

static void give_birth(void)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    child = fork();
    if (!child) {
        grandchild = fork();
        if (grandchild && write(ends[1], &grandchild, sizeof grandchild) < 0)
            _exit(1);
        await_cancelling(NULL);
    }
    assert_int_equal(read(ends[0], &grandchild, sizeof grandchild), sizeof grandchild);
    assert_true(child > 0 && grandchild > 0);
    close(ends[0]);
    close(ends[1]);
    assert_int_equal(pthread_create(&heir, NULL, await_cancelling, NULL), 0);
}

static bool ends_with_all_cpus(pid_t process)
{
    cpu_set_t cpus = {0};
    sched_getaffinity(process, sizeof cpus, &cpus);
    kill(process, SIGKILL);
    return CPU_EQUAL(&cpus, &at_first);
}

TEST(what_is_born_meanwhile_is_not_left_on_one_cpu)
{
    if (access("/proc/thread-self/children", R_OK) != 0)
        skip();
    assert_true(solo_call(give_birth));
    bool frees_grandchild = ends_with_all_cpus(grandchild), frees_child = ends_with_all_cpus(child);
    waitpid(child, NULL, 0);
    assert_true(frees_child);
    assert_true(frees_grandchild);
    assert_cpus(heir, at_first);
    pthread_cancel(heir);
    pthread_join(heir, NULL);
}

TEST(a_real_time_thread_is_not_moved)
{
    if (pthread_setschedparam(bystander, SCHED_FIFO, &(struct sched_param){1}) != 0)
        skip();
    assert_false(solo_is_possible());
    assert_false(solo_call(check_confinement));
    assert_int_equal(calls, 0);
    assert_cpus(bystander, at_first);
}

TEST(linux_enforces_it)
{
    assert_true(solo_is_possible());
    assert_cpus(pthread_self(), at_first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_thread_gets_its_own_cpus_back, start_bystander, end_bystander),
        cmocka_unit_test(what_is_born_meanwhile_is_not_left_on_one_cpu),
        cmocka_unit_test_setup_teardown(a_real_time_thread_is_not_moved, start_bystander, end_bystander),
        cmocka_unit_test(linux_enforces_it),
    };
    sched_getaffinity(0, sizeof at_first, &at_first);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
