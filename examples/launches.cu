// A small CUDA program that says how many kernels it launches: directly, on two streams, through a graph,
// and in a child process.
//
//   nvcc -O2 -arch=native examples/launches.cu -o launches && gputally run -- ./launches
#include <cstdio>
#include <cstdlib>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

constexpr int values = 1 << 24, threads = 256, blocks = values / threads;
constexpr int direct_launches = 5000, graph_nodes = 50, graph_replays = 200, child_launches = 1000;

__global__ void scale(float *data, float factor)
{
    data[blockIdx.x * blockDim.x + threadIdx.x] *= factor;
}

__global__ void in_graph(float *data)
{
    data[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

__global__ void in_child(float *data)
{
    data[blockIdx.x * blockDim.x + threadIdx.x] -= 1;
}

static void check(cudaError_t result)
{
    if (result != cudaSuccess) {
        std::fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(result));
        std::exit(1);
    }
}

static void replay_graph(float *data, cudaStream_t stream)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int node = 0; node < graph_nodes; node++)
        in_graph<<<blocks, threads, 0, stream>>>(data);
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    for (int replay = 0; replay < graph_replays; replay++)
        check(cudaGraphLaunch(executable, stream));
}

static bool run_child(char *program)
{
    char role[] = "child";
    char *arguments[] = {program, role, nullptr};
    pid_t pid;
    int status;
    return posix_spawn(&pid, "/proc/self/exe", nullptr, nullptr, arguments, environ) == 0 &&
           waitpid(pid, &status, 0) == pid && status == 0;
}

int main(int argc, char **argv)
{
    std::vector<float> host(2 * values, 1);
    float *data;
    check(cudaMalloc(&data, 2 * values * sizeof *data));
    check(cudaMemset(data, 0, 2 * values * sizeof *data));
    if (argc > 1) {
        for (int i = 0; i < child_launches; i++)
            in_child<<<blocks, threads>>>(data);
        check(cudaDeviceSynchronize());
        return 0;
    }
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams)
        check(cudaStreamCreate(&stream));
    check(cudaMemcpy(data, host.data(), 2 * values * sizeof *data, cudaMemcpyHostToDevice));
    for (int i = 0; i < direct_launches; i++)
        scale<<<blocks, threads, 0, streams[i % 2]>>>(data + i % 2 * values, 1.0001F);
    check(cudaDeviceSynchronize());
    replay_graph(data, streams[0]);
    check(cudaMemcpy(host.data(), data, 2 * values * sizeof *data, cudaMemcpyDeviceToHost));
    if (!run_child(argv[0]))
        return 1;
    std::printf("launched scale=%d in_graph=%d in_child=%d\n", direct_launches, graph_nodes * graph_replays,
                child_launches);
    return 0;
}
