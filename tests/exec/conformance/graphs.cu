// Graphs and capture. graphs.txt is what an H100 printed, from `nvcc -arch=sm_90 graphs.cu && ./a.out` with CUDA 13.0.
#include <thread>
#include "parts.h"

__global__ void add(int *to, int value) { *to += value; }
__global__ void sum(int *to, const int *a, const int *b) { *to = *a + *b; }

cudaStream_t first, second; cudaEvent_t forked, joined; cudaGraph_t graph; cudaGraphExec_t ready;
int *cells, *pinned; size_t count; cudaStreamCaptureStatus state;

void start() {
    cudaStreamCreate(&first); cudaStreamCreate(&second); cudaEventCreate(&forked); cudaEventCreate(&joined);
    cudaMalloc(&cells, 16); cudaMemset(cells, 0, 16); cudaMallocHost(&pinned, 16); cudaDeviceSynchronize();
}
void begin() { cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal); add<<<1, 1, 0, first>>>(cells, 1); }
void end() { cudaStreamIsCapturing(first, &state); SHOW(state); ASK(cudaStreamEndCapture(first, &graph)); SHOW(graph != nullptr); }
int cell(int index) { int value; cudaDeviceSynchronize(); cudaMemcpy(&value, cells + index, 4, cudaMemcpyDeviceToHost); return value; }

void fork_and_join() {
    start(); begin();
    cudaEventRecord(forked, first); cudaStreamWaitEvent(second, forked);
    cudaStreamIsCapturing(second, &state); SHOW(state);
    add<<<1, 1, 0, first>>>(cells, 2); add<<<1, 1, 0, second>>>(cells + 1, 10);
    cudaEventRecord(joined, second); cudaStreamWaitEvent(first, joined);
    sum<<<1, 1, 0, first>>>(cells + 2, cells, cells + 1);
    cudaMemcpyAsync(pinned, cells + 2, 4, cudaMemcpyDeviceToHost, first);
    cudaLaunchHostFunc(first, [](void *) { printf("  the host sees %d\n", *pinned); }, nullptr);
    end(); cudaStreamIsCapturing(second, &state); SHOW(state); SHOW(cell(0));
    cudaGraphNode_t nodes[8]; cudaGraphNodeType type;
    cudaGraphGetNodes(graph, nullptr, &count); SHOW(count);
    count = 8; cudaGraphGetNodes(graph, nodes, &count); SHOW(count);
    for (size_t i = 0; i < count; i++) { cudaGraphNodeGetType(nodes[i], &type); SHOW(type); }
    cudaGraphGetRootNodes(graph, nullptr, &count); SHOW(count);
    cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count); SHOW(count);
    ASK(cudaGraphInstantiate(&ready, graph)); ASK(cudaGraphDestroy(graph));
    for (int i = 0; i < 3; i++) cudaGraphLaunch(ready, second);
    ASK(cudaStreamSynchronize(second)); ASK(cudaGraphExecDestroy(ready));
}

void by_hand() {
    start(); cudaGraphCreate(&graph, 0);
    cudaGraphNode_t set, kernel, copy, empty, child; int value = 5, result = 0; void *arguments[] = {&cells, &value};
    cudaMemsetParams fill = {cells, 0, 100, 4, 4, 1}; cudaKernelNodeParams launch = {(void *)add, 1, 1, 0, arguments};
    ASK(cudaGraphAddMemsetNode(&set, graph, nullptr, 0, &fill));
    ASK(cudaGraphAddKernelNode(&kernel, graph, &set, 1, &launch));
    ASK(cudaGraphAddMemcpyNode1D(&copy, graph, nullptr, 0, &result, cells, 4, cudaMemcpyDeviceToHost));
    ASK(cudaGraphAddDependencies(graph, &kernel, &copy, nullptr, 1)); ASK(cudaGraphAddDependencies(graph, &kernel, &copy, nullptr, 1));
    ASK(cudaGraphAddEmptyNode(&empty, graph, &copy, 1));
    auto replay = [&] { cudaGraphLaunch(ready, 0); cudaDeviceSynchronize(); return result; };
    value = 6; ASK(cudaGraphInstantiate(&ready, graph)); SHOW(replay());
    ASK(cudaGraphExecKernelNodeSetParams(ready, kernel, &launch)); SHOW(replay());
    ASK(cudaGraphNodeSetEnabled(ready, kernel, 0)); SHOW(replay()); cudaGraphNodeSetEnabled(ready, kernel, 1);
    value = 7; ASK(cudaGraphKernelNodeSetParams(kernel, &launch)); SHOW(replay());
    cudaKernelNodeParams got; ASK(cudaGraphKernelNodeGetParams(kernel, &got)); SHOW(*(int *)got.kernelParams[1]);
    cudaGraphExecUpdateResultInfo info; ASK(cudaGraphExecUpdate(ready, graph, &info)); SHOW(replay());
    cudaGraph_t clone, outer; cudaGraphNode_t twin; ASK(cudaGraphClone(&clone, graph)); ASK(cudaGraphNodeFindInClone(&twin, empty, clone));
    ASK(cudaGraphDestroyNode(twin)); ASK(cudaGraphExecUpdate(ready, clone, &info)); SHOW(info.result);
    cudaGraphCreate(&outer, 0); ASK(cudaGraphAddChildGraphNode(&child, outer, nullptr, 0, clone));
    result = 0; cudaGraphInstantiate(&ready, outer); SHOW(replay());
    ASK(cudaGraphAddDependencies(graph, &empty, &set, nullptr, 1)); ASK(cudaGraphInstantiate(&ready, graph));
}

void memory_of_its_own() {
    start(); begin(); int *scratch;
    ASK(cudaMallocAsync(&scratch, 4, first)); cudaMemsetAsync(scratch, 1, 4, first); sum<<<1, 1, 0, first>>>(cells, cells, scratch);
    ASK(cudaFreeAsync(scratch, first)); end(); cudaGraphInstantiate(&ready, graph);
    ASK(cudaGraphLaunch(ready, first)); ASK(cudaGraphLaunch(ready, first)); SHOW(cell(0));
}

void pageable_copy() {
    start(); begin(); int value = 1; ASK(cudaMemcpyAsync(cells, &value, 4, cudaMemcpyHostToDevice, first)); end();
    cudaGraphInstantiate(&ready, graph); value = 2; cudaGraphLaunch(ready, first); SHOW(cell(0));
}

void legacy_stream() { start(); ASK(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal)); ASK(cudaStreamEndCapture(first, &graph)); }
void begun_twice() { start(); begin(); ASK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal)); end(); }
void stream_wait() { start(); begin(); ASK(cudaStreamSynchronize(first)); add<<<1, 1, 0, first>>>(cells, 1); ASK(cudaGetLastError()); end(); }
void other_stream_wait() { start(); begin(); ASK(cudaStreamSynchronize(second)); end(); }
void device_wait() { start(); begin(); ASK(cudaDeviceSynchronize()); end(); }
void event_wait() { start(); begin(); cudaEventRecord(forked, first); ASK(cudaEventSynchronize(forked)); end(); }
void allocation() { start(); begin(); ASK(cudaMalloc(&cells, 4)); end(); }
void freeing() { start(); begin(); ASK(cudaFree(cells)); end(); }
void relaxed() { start(); cudaStreamBeginCapture(first, cudaStreamCaptureModeRelaxed); ASK(cudaMalloc(&cells, 4)); ASK(cudaFree(cells)); ASK(cudaStreamSynchronize(second)); ASK(cudaDeviceSynchronize()); end(); }
void plain_copy() { start(); begin(); ASK(cudaMemcpy(pinned, cells, 4, cudaMemcpyDeviceToHost)); end(); }
void launch_on_legacy() { start(); begin(); add<<<1, 1>>>(cells, 1); ASK(cudaGetLastError()); end(); }
void unjoined() { start(); begin(); cudaEventRecord(forked, first); cudaStreamWaitEvent(second, forked); add<<<1, 1, 0, second>>>(cells, 1); end(); }
void ended_elsewhere() { start(); begin(); cudaEventRecord(forked, first); cudaStreamWaitEvent(second, forked); ASK(cudaStreamEndCapture(second, &graph)); end(); }
void outside_event() { start(); cudaEventRecord(forked, second); begin(); ASK(cudaStreamWaitEvent(first, forked)); end(); }
void other_thread() { start(); begin(); std::thread([] { ASK(cudaStreamEndCapture(first, &graph)); }).join(); }
void timed_inside() {
    start(); begin(); cudaEventRecord(forked, first); cudaEventRecord(joined, first); end(); float ms;
    cudaGraphInstantiate(&ready, graph); cudaGraphLaunch(ready, first); cudaDeviceSynchronize();
    ASK(cudaEventSynchronize(joined)); ASK(cudaEventElapsedTime(&ms, forked, joined));
}

int main(int argc, char **argv) {
    return run(argc, argv, {PART(fork_and_join), PART(by_hand), PART(memory_of_its_own), PART(pageable_copy), PART(legacy_stream),
        PART(begun_twice), PART(stream_wait), PART(other_stream_wait), PART(device_wait), PART(event_wait), PART(allocation), PART(freeing), PART(relaxed),
        PART(plain_copy), PART(launch_on_legacy), PART(unjoined), PART(ended_elsewhere), PART(outside_event), PART(other_thread), PART(timed_inside)});
}
