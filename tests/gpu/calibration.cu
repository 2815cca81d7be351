// On a real GPU, under `run --calibrate`: kernels that wait for each other and for the host, and a graph
// captured in the middle of the calibration. It must end, and print the same as without gputally.
#include <chrono>
#include <cstdio>

__global__ void await(volatile int *flag, int turn, long long *sum)
{
    while (*flag != turn)
        continue;
    *sum += turn;
}

__global__ void release(volatile int *flag, int turn)
{
    for (long long start = clock64(); clock64() - start < 200000;)
        continue;
    *flag = turn;
}

__global__ void in_graph(long long *sum)
{
    *sum += 1;
}

static double capture_ms(cudaStream_t stream, long long *sum, int *flag)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    auto start = std::chrono::steady_clock::now();
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int node = 0; node < 50; node++) {
        release<<<1, 1, 0, stream>>>(flag, 0);
        in_graph<<<1, 1, 0, stream>>>(sum);
    }
    cudaStreamEndCapture(stream, &graph);
    std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    cudaGraphInstantiateWithFlags(&executable, graph, 0);
    cudaGraphLaunch(executable, stream);
    cudaDeviceSynchronize();
    return took.count();
}

int main()
{
    int *flag, *host_flag;
    long long *sum, expected = 0;
    cudaStream_t streams[2];
    cudaMalloc(&flag, sizeof *flag);
    cudaMallocHost(&host_flag, sizeof *host_flag);
    cudaMallocHost(&sum, sizeof *sum);
    for (cudaStream_t &stream : streams)
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    *host_flag = 0;
    // Loading a kernel waits for the running ones, so all are loaded first.
    release<<<1, 1>>>(flag, 0);
    await<<<1, 1>>>(flag, 0, sum);
    in_graph<<<1, 1>>>(sum);
    cudaDeviceSynchronize();
    *sum = 0;
    double slowest_ms = 0;
    auto start = std::chrono::steady_clock::now();
    for (int turn = 1, second = 1; second <= 4; turn++) {
        await<<<1, 1, 0, streams[0]>>>(flag, turn, sum);
        release<<<1, 1, 0, streams[1]>>>(flag, turn);
        await<<<1, 1, 0, streams[0]>>>(host_flag, turn, sum);
        *static_cast<volatile int *>(host_flag) = turn;
        cudaDeviceSynchronize();
        expected += 2 * turn;
        if (std::chrono::steady_clock::now() - start > std::chrono::seconds(second)) {
            slowest_ms = fmax(slowest_ms, capture_ms(streams[0], sum, flag));
            expected += 50;
            second++;
        }
    }
    bool right = cudaGetLastError() == cudaSuccess && *sum == expected;
    std::printf("%s; the slowest capture took %.1f ms\n", right ? "right" : "WRONG", slowest_ms);
    return !right;
}
