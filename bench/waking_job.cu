// As waking_job.py, with no lock between its threads: each launches kernels, copies and a graph. The argument
// is the kind. In `seldom` they pause, so that their calls rarely overlap. In `churning` they also make and
// destroy streams, events, memory and modules; in `native-capturing`, graphs. In `updating` they change the
// nodes of a graph that they keep, and a fourth thread does only that.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

enum { THREADS = 3, LAUNCHES = 200, NODES = 20, REPLAYS = 10, LONGEST_PAUSE_US = 3000 };

static std::atomic<long> steps, changed, warm;
static std::atomic<bool> stop;

__global__ void count(int *total)
{
    ++*total;
}

static void check(cudaError_t result)
{
    if (result != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(result));
        abort();
    }
}

static cudaGraphExec_t capture(cudaStream_t stream, int *total, cudaGraph_t &graph)
{
    cudaGraphExec_t replay;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    for (int node = 0; node < NODES; node++)
        count<<<1, 1, 0, stream>>>(total);
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiateWithFlags(&replay, graph, 0));
    return replay;
}

static void update(cudaGraphExec_t replay, cudaGraph_t graph)
{
    cudaGraphNode_t nodes[NODES];
    cudaKernelNodeParams parameters;
    cudaGraphExecUpdateResultInfo result;
    size_t node_count = NODES;
    check(cudaGraphGetNodes(graph, nodes, &node_count));
    for (cudaGraphNode_t node : nodes) {
        check(cudaGraphKernelNodeGetParams(node, &parameters));
        check(cudaGraphExecKernelNodeSetParams(replay, node, &parameters));
    }
    check(cudaGraphExecUpdate(replay, graph, &result));
}

static void churn()
{
    static const char code[] =
        ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry nothing() { ret; }\n";
    cudaStream_t stream;
    cudaEvent_t event;
    cudaLibrary_t library;
    cudaKernel_t kernel;
    void *memory;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaEventCreate(&event));
    check(cudaMalloc(&memory, 1 << 22));
    check(cudaLibraryLoadData(&library, code, nullptr, nullptr, 0, nullptr, nullptr, 0));
    check(cudaLibraryGetKernel(&kernel, library, "nothing"));
    check(cudaLaunchKernel((const void *)kernel, 1, 1, nullptr, 0, stream));
    check(cudaEventRecord(event, stream));
    check(cudaEventSynchronize(event));
    check(cudaLibraryUnload(library));
    check(cudaFree(memory));
    check(cudaEventDestroy(event));
    check(cudaStreamDestroy(stream));
}

static void repeat(std::string kind)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    int *total, seen;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaMalloc(&total, sizeof *total));
    cudaGraphExec_t replay = capture(stream, total, graph);
    for (warm++; !stop; steps++) {
        for (int again = 0; kind == "churning" && again < REPLAYS; again++)
            churn();
        for (int again = 0; kind == "native-capturing" && again < REPLAYS; again++) {
            check(cudaGraphExecDestroy(replay));
            check(cudaGraphDestroy(graph));
            replay = capture(stream, total, graph);
        }
        for (int again = 0; kind == "updating" && again < REPLAYS; again++)
            update(replay, graph);
        check(cudaMemsetAsync(total, 0, sizeof *total, stream));
        for (int launch = 0; launch < LAUNCHES; launch++) {
            if (kind == "seldom")
                usleep(random() % LONGEST_PAUSE_US);
            count<<<1, 1, 0, stream>>>(total);
            if (launch % (LAUNCHES / REPLAYS) == 0)
                check(cudaGraphLaunch(replay, stream));
        }
        check(cudaMemcpyAsync(&seen, total, sizeof seen, cudaMemcpyDeviceToHost, stream));
        check(cudaStreamSynchronize(stream));
        changed += seen != LAUNCHES + REPLAYS * NODES;
    }
}

// It never waits for the GPU, so a wake finds it in an update.
static void only_update()
{
    cudaStream_t stream;
    cudaGraph_t graph;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (cudaGraphExec_t replay = capture(stream, nullptr, graph); !stop;)
        update(replay, graph);
}

int main(int argument_count, char **arguments)
{
    if (argument_count != 2)
        return 2;
    std::vector<std::thread> threads;
    for (int thread = 0; thread < THREADS; thread++)
        threads.emplace_back(repeat, arguments[1]);
    if (std::string(arguments[1]) == "updating")
        threads.emplace_back(only_update);
    while (warm < THREADS)
        std::this_thread::yield();
    puts("ready");
    fflush(stdout);
    getchar();
    stop = true;
    for (std::thread &thread : threads)
        thread.join();
    printf("{\"steps\": %ld, \"changed\": %ld}\n", steps.load(), changed.load());
}
