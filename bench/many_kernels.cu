// Launches millions of empty kernels through a CUDA graph, on four branches: many_kernels MILLIONS
#include <cstdlib>

__global__ void empty()
{
}

int main(int argc, char **argv)
{
    constexpr int nodes = 1000, branches = 4;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t last[branches];
    cudaKernelNodeParams kernel = {reinterpret_cast<void *>(empty), dim3(1), dim3(1)};
    cudaGraphCreate(&graph, 0);
    for (int node = 0; node < nodes; node++) {
        cudaGraphNode_t before = last[node % branches];
        cudaGraphAddKernelNode(&last[node % branches], graph, &before, node >= branches, &kernel);
    }
    cudaGraphInstantiateWithFlags(&executable, graph, 0);
    for (long launch = 0; argc > 1 && launch < std::atol(argv[1]) * (1000000 / nodes); launch++)
        cudaGraphLaunch(executable, nullptr);
    return cudaDeviceSynchronize() != cudaSuccess;
}
