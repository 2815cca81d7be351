/* Monitors the GPUs for three seconds, measures a region in the middle, and plots the result.
 *
 *   cc examples/monitor.c $(pkg-config --cflags --libs gputally) -o monitor && ./monitor */
#include <gputally.h>

#include <stdlib.h>
#include <unistd.h>

static void check(int status)
{
    if (status) {
        fprintf(stderr, "monitor: %s\n", gputally_last_error());
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    gputally_monitor_options options = {.size = sizeof options, .rate_hz = 10, .messages = stderr};
    check(gputally_monitor_start(&options));
    sleep(1);

    gputally_region *region;
    gputally_region_result cost = {.size = sizeof cost};
    check(gputally_region_begin("work", NULL, &region));
    sleep(1); /* Launch your kernels here, and then wait for them with cudaDeviceSynchronize(). */
    check(gputally_region_end(region, &cost));
    sleep(1);

    gputally_results *results;
    gputally_plot_options plot = {.size = sizeof plot, .metrics = "power_w,temperature_c"};
    check(gputally_monitor_stop(&results));
    check(gputally_results_plot(results, stdout, &plot));
    printf("work: %.3f s, %.1f +/- %.1f J\n", cost.seconds, cost.energy_j, cost.energy_uncertainty_j);
    gputally_results_free(results);
    return EXIT_SUCCESS;
}
