// A job whose GPU time is the same in every run: a fixed number of kernels, each followed by a pause.
//
//   shared_job START LAUNCHES PAUSE_US [light]
//
// It begins at START, in seconds since the epoch, so that copies begin together. The light kernel is one
// thread.
#include <chrono>
#include <cstdlib>
#include <thread>

__global__ void heavy(float *out, int rounds)
{
    float a = threadIdx.x * 0.37F, b = blockIdx.x * 0.11F, c = 0.5F, d = 0.25F;
    for (int round = 0; round < rounds; round++) {
        a = fmaf(a, 0.9991F, 0.13F);
        b = fmaf(b, 0.9993F, 0.17F);
        c = fmaf(c, 0.9995F, 0.19F);
        d = fmaf(d, 0.9997F, 0.23F);
    }
    out[blockIdx.x * blockDim.x + threadIdx.x] = a + b + c + d;
}

__global__ void light(float *out, int rounds)
{
    float a = *out;
    for (int round = 0; round < rounds; round++)
        a = fmaf(a, 0.9991F, 0.13F);
    *out = a;
}

int main(int argc, char **argv)
{
    constexpr int blocks = 2048, threads = 256, burst = 4;
    float *out;
    if (argc < 4 || cudaMalloc(&out, blocks * threads * sizeof *out) != cudaSuccess)
        return 1;
    std::this_thread::sleep_until(std::chrono::system_clock::from_time_t(std::atol(argv[1])));
    for (int launch = 1; launch <= std::atoi(argv[2]); launch++) {
        if (argc > 4)
            light<<<1, 1>>>(out, 400000);
        else
            heavy<<<blocks, threads>>>(out, 12000);
        if (launch % burst == 0 && cudaDeviceSynchronize() == cudaSuccess)
            std::this_thread::sleep_for(std::chrono::microseconds(std::atoi(argv[3])));
    }
    return cudaDeviceSynchronize() != cudaSuccess;
}
