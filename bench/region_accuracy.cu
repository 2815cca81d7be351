// The C half of region_accuracy.py: measures a region of about 200 ms, once for each line that it reads.
// A line is a count of back-to-back repeats, and the answer is their energies in joules.
#include <gputally.h>

#include <cstdio>
#include <cstdlib>

__global__ void chain(float *out, int rounds)
{
    float a = threadIdx.x * 0.003F, b = a + 0.2F;
    for (int i = 0; i < rounds; i++) {
        a = a * a - 1.9F;
        b = b * b - 1.9F;
    }
    out[threadIdx.x] = a + b;
}

static void wait_for_gpu(void *)
{
    cudaDeviceSynchronize();
}

static gputally_region_result measure(float *out, int launches)
{
    gputally_region_options options = {sizeof options, nullptr, wait_for_gpu};
    gputally_region_result result = {sizeof result};
    gputally_region *region;
    int status = gputally_region_begin("chain", &options, &region);
    for (int i = 0; i < launches && !status; i++)
        chain<<<2048, 256>>>(out, 20000);
    if (status || gputally_region_end(region, &result)) {
        std::fprintf(stderr, "%s\n", gputally_last_error());
        std::exit(1);
    }
    return result;
}

int main()
{
    float *out;
    cudaMalloc(&out, 256 * sizeof *out);
    measure(out, 10);
    int launches = static_cast<int>(0.2 / measure(out, 100).seconds * 100);
    for (int repeats; std::scanf("%d", &repeats) == 1;) {
        for (int i = 0; i < repeats; i++)
            std::printf("%f ", measure(out, launches).energy_j);
        std::puts("");
        std::fflush(stdout);
    }
}
