// Repeated cuFFT transforms with their copies, between cudaProfilerStart and cudaProfilerStop.
//
//   nvcc examples/fft.cu -lcufft -o fft && gputally nvprof --profile-from-start off ./fft
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cuda_profiler_api.h>
#include <cufft.h>
#include <vector>

constexpr int points = 4096, batch = 1024, rounds = 50, tone = 5;

// CUDA's and cuFFT's results are both 0 on success.
static void check(int result, const char *action)
{
    if (result == 0)
        return;
    fprintf(stderr, "cannot %s: error %d\n", action, result);
    exit(1);
}

static std::vector<cufftComplex> make_signal()
{
    std::vector<cufftComplex> signal(points * batch);
    for (size_t i = 0; i < signal.size(); i++) {
        double angle = 2 * M_PI * tone * double(i % points) / points;
        signal[i] = {float(cos(angle)), float(sin(angle))};
    }
    return signal;
}

int main()
{
    std::vector<cufftComplex> signal = make_signal(), spectrum(signal.size());
    size_t bytes = signal.size() * sizeof(cufftComplex);
    cufftComplex *data;
    cufftHandle plan;
    check(cudaMalloc(&data, bytes), "allocate");
    check(cufftPlan1d(&plan, points, CUFFT_C2C, batch), "plan");

    check(cudaProfilerStart(), "start the profiler");
    for (int round = 0; round < rounds; round++) {
        check(cudaMemcpy(data, signal.data(), bytes, cudaMemcpyHostToDevice), "copy the signal");
        check(cufftExecC2C(plan, data, data, CUFFT_FORWARD), "transform");
        check(cudaMemcpy(spectrum.data(), data, bytes, cudaMemcpyDeviceToHost), "copy the spectrum");
    }
    check(cudaProfilerStop(), "stop the profiler");

    check(cufftDestroy(plan), "destroy the plan");
    check(cudaFree(data), "free");
    printf("%d transforms; bin %d holds %.1f of %d\n", rounds, tone, spectrum[tone].x, points);
    return fabs(spectrum[tone].x - points) < 1 ? 0 : 1;
}
