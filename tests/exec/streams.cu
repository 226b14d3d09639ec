// Work that goes on after its call has returned, in every form. Each part is right unless it is named.
#include <fcntl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <atomic>
#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <vector>

const char *mistake;
bool is(const char *name) { return !strcmp(mistake, name); }
cudaStream_t first, second;
cudaEvent_t start, stop;
int *cells, *pinned, *managed;

__global__ void put(int *to, int value) { *to = value; }
__global__ void copy(int *to, const int *from) { *to = *from; }
__global__ void count(int *total) { atomicAdd(total, 1); }
__global__ void announce(volatile int *flag) { flag[1] = 9; __threadfence_system(); flag[0] = 1; }
__global__ void report(int *total, int *to) { *to = atomicAdd_system(total, 1); }
__global__ void put_through(int **places) { *places[threadIdx.x] = 4; }
__constant__ int factors[2];
__global__ void look_up(int *to, int index) { *to = factors[index]; }
__global__ void bump(int *values) { values[threadIdx.x] += 1; }  // elements-for-bytes: out-of-bounds

void calls_that_return_early() {
    std::vector<int> values(1 << 16, 1);
    cudaMemset(cells, 0, 4);
    if (!is("memset")) cudaStreamSynchronize(0);
    copy<<<1, 1, 0, first>>>(cells + 1, cells);  // memset: stream-race
    cudaStreamSynchronize(first);
    cudaMemcpy(cells, values.data(), 4 * (is("large-upload") ? values.size() : 1), cudaMemcpyHostToDevice);
    if (!is("large-upload") && !is("small-upload")) cudaStreamSynchronize(0);
    copy<<<1, 1, 0, first>>>(cells + 1, cells);  // large-upload: stream-race, small-upload: stream-race
}

void long_queues() {
    for (int i = 0; i < 1100; i++) put<<<1, 1, 0, first>>>(cells + i, i);
    copy<<<1, 1, 0, is("long-queue") ? second : first>>>(cells + 1100, cells);  // long-queue: stream-race
}

void host_functions() {
    // It runs on a thread of its own, and what follows it on its stream waits for it.
    static std::mutex lock;
    static std::atomic<bool> has_run;
    {
        std::lock_guard<std::mutex> held(lock);
        cudaLaunchHostFunc(first, [](void *) { std::lock_guard<std::mutex> held(lock); *pinned = 7; }, nullptr);
        cudaMemcpyAsync(cells, pinned, 4, cudaMemcpyHostToDevice, first);
        copy<<<1, 1, 0, first>>>(managed, cells);
    }
    // One may tell the program that its stream has got so far.
    cudaLaunchHostFunc(first, [](void *) { has_run = true; }, nullptr);
    while (!has_run) usleep(100);
    assert(*managed == 7);
    put<<<1, 1, 0, first>>>(cells, 1);
    cudaLaunchHostFunc(first, [](void *) {
        if (is("call-inside")) cudaMemset(cells, 0, 4);  // call-inside: invalid-call
    }, nullptr);
    copy<<<1, 1, 0, is("callback-as-wait") ? second : first>>>(cells + 1, cells);  // callback-as-wait: stream-race
}

void pools() {
    int *pooled;
    cudaMallocAsync(&pooled, 4, first);
    cudaStream_t user = is("before-allocation") ? second : first;
    put<<<1, 1, 0, user>>>(pooled, 1);  // before-allocation: stream-race
    if (is("plain-free")) cudaFree(pooled);  // plain-free: unsynchronised
    else cudaFreeAsync(pooled, is("free-elsewhere") ? second : user);  // free-elsewhere: stream-race
}

void events() {
    float milliseconds;
    cudaEventRecord(start, first);
    put<<<1, 1, 0, first>>>(managed, 2);
    cudaEventRecord(stop, first);
    if (!is("no-event-wait")) while (cudaEventQuery(stop) == cudaErrorNotReady) {}
    cudaEventElapsedTime(&milliseconds, start, stop);  // no-event-wait: unsynchronised
    put<<<1, 1, 0, first>>>(pinned, 3);
    while (cudaStreamQuery(first) == cudaErrorNotReady && !is("one-query")) {}
    assert(*pinned == 3);  // one-query: unsynchronised
}

void host_memory() {
    *managed = 0;
    count<<<1, 32>>>(managed);
    if (!is("atomic-result")) cudaDeviceSynchronize();
    assert(*managed == 32);  // atomic-result: unsynchronised
    cudaMemset(cells, 0, 4);
    report<<<1, 1>>>(cells, managed);
    if (!is("no-flag")) cudaDeviceSynchronize();
    assert(*managed == 0);  // no-flag: unsynchronised
    pinned[0] = 0;
    announce<<<1, 1>>>(pinned);
    while (!*(volatile int *)pinned) {}
    assert(pinned[1] == 9);
    cudaDeviceSynchronize();

    std::vector<int> results(1 << 18);
    cudaHostRegister(results.data(), 4 * results.size(), 0);
    cudaMemsetAsync(cells, 1, 8192, first);
    cudaMemcpyAsync(results.data(), cells, 8192, cudaMemcpyDeviceToHost, first);
    cudaMemcpyAsync(cells, results.data(), 8192, cudaMemcpyHostToDevice, first);
    if (!is("registered")) cudaStreamSynchronize(first);
    assert(results[0] == 0x01010101);  // registered: unsynchronised
    cudaHostUnregister(results.data());

    int few[2] = {1, 2};
    cudaHostRegister(few, sizeof few, 0);
    cudaMemcpyAsync(cells, few, 4, cudaMemcpyHostToDevice, first);
    few[is("few-registered") ? 0 : 1] = 3;
    cudaHostUnregister(few);  // few-registered: unsynchronised

    put<<<1, 1>>>(pinned + 3, 0);
    int sum = 0;
    for (int i = 0; i < (is("same-page") ? 4 : 3); i++) sum += pinned[i];  // same-page: unsynchronised
    assert(sum == 10);
}

// Their pages hold the stack, or the heap with a file's buffer, and all that has to go on working.
void results_on_shared_pages() {
    int on_stack[2] = {0, 1};
    std::vector<int> on_heap = {0, 1};
    FILE *nowhere = fopen("/dev/null", "w");
    for (int *results : {on_stack, on_heap.data()}) {
        cudaHostRegister(results, 8, 0);
        put<<<1, 1, 0, first>>>(cells, 6);
        cudaMemcpyAsync(results, cells, 4, cudaMemcpyDeviceToHost, first);
        assert(fprintf(nowhere, "%d", results[1]) == 1 && !fflush(nowhere) && !usleep(1));
        if (!is(results == on_stack ? "stack-result" : "heap-result")) cudaStreamSynchronize(first);
        assert(results[0] == 6);  // stack-result: unsynchronised, heap-result: unsynchronised
        cudaHostUnregister(results);
    }
}

// The same beside holes in the heap, which the shim's own allocations fill, and beside the thread's descriptor.
void results_beside_the_shim() {
    static thread_local int of_thread[640];
    std::vector<int *> small(4096);
    for (int *&it : small) it = new int[2]();
    for (int round = 0; round < 4; round++) {
        int *results = round < 3 ? small[4000] : of_thread + 638;
        cudaHostRegister(results, 8, 0);
        for (int i = 1; i <= 8; i++) delete[] small[4000 + 8 * round + i];
        cudaMemcpyAsync(results, cells, 4, cudaMemcpyDeviceToHost, first);
        assert(results[1] == 0);
        if (round < 3 || !is("thread-result")) cudaStreamSynchronize(first);
        assert(results[0] == 6);  // thread-result: unsynchronised
        cudaHostUnregister(results);
    }
}

// A launch that changes nothing is not simulated again, until something else changes its inputs.
void timing_loops() {
    int seen[2];
    cudaMemset(cells, 0, 8);
    for (int i = 0; i < 5; i++) count<<<1, 1>>>(cells);
    for (int i = 0; i < 5; i++) copy<<<1, 1>>>(cells + 1, cells);
    cudaMemcpy(seen, cells, 8, cudaMemcpyDeviceToHost);
    assert(seen[0] == 5 && seen[1] == 5);
    for (int i = 0; i < 8; i++) {
        if (i == 4) cudaMemset(cells, 0, 4);
        copy<<<1, 1, 0, i == 7 && is("late-repeat") ? first : 0>>>(cells + 1, cells);  // late-repeat: stream-race
    }
    cudaDeviceSynchronize();
    cudaMemcpy(seen, cells, 8, cudaMemcpyDeviceToHost);
    assert(seen[1] == 0);
    for (int i = 0; i < 5; i++) *managed = i / 4, copy<<<1, 1>>>(cells, managed), cudaDeviceSynchronize();
    cudaMemcpy(seen, cells, 4, cudaMemcpyDeviceToHost);
    assert(seen[0] == 1);
}

void pointers_in_memory() {
    int **places, own[64] = {};
    cudaMallocManaged(&places, 3 * sizeof(int *));
    cudaHostRegister(own, 4, cudaHostRegisterMapped);
    cudaHostRegister(own + 32, 4, cudaHostRegisterMapped);
    cudaMallocHost(places, 4);
    places[1] = own;
    places[2] = own + 32;
    put_through<<<1, 3>>>(places);
    assert(!cudaDeviceSynchronize() && *places[0] + own[0] + own[32] == 12);
    cudaHostUnregister(own);
    cudaHostUnregister(own + 32);
    cudaFreeHost(places[0]);
    cudaFree(places);
}

void constants() {
    cudaMemcpyToSymbolAsync(factors, pinned, 4, 0, cudaMemcpyHostToDevice, first);
    look_up<<<1, 1, 0, second>>>(cells, is("constant") ? 0 : 1);  // constant: stream-race
}

void files() {
    // One half of a page is filled while the other is copied.
    int zeros = open("/dev/zero", O_RDONLY);
    FILE *nowhere = fopen("/dev/null", "w");
    cudaMemcpyAsync(cells, pinned, 100, cudaMemcpyHostToDevice, first);
    assert(read(zeros, pinned + (is("read-over") ? 0 : 25), 100) == 100);  // read-over: unsynchronised
    cudaMemcpyAsync(cells, pinned, 100, cudaMemcpyHostToDevice, first);
    assert(!getentropy(pinned + 25, 100));
    cudaMemcpyAsync(cells, pinned, 100, cudaMemcpyHostToDevice, first);
    iovec half{pinned + 25, 100};
    assert(preadv(zeros, &half, 1, 0) == 100);
    cudaMemcpyAsync(pinned, cells, 8192, cudaMemcpyDeviceToHost, first);
    if (!is("write-early")) cudaStreamSynchronize(first);
    assert(fwrite(pinned, 1, 8192, nowhere) == 8192);  // write-early: unsynchronised
}

void graphs() {
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    int *temporary;
    cudaMalloc(&temporary, 4);
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    if (is("wait-in-capture")) cudaStreamSynchronize(first), exit(0);  // wait-in-capture: invalid-call
    if (is("no-edge")) cudaEventRecord(start, first);
    put<<<1, 1, 0, first>>>(temporary, 5);
    if (!is("no-edge")) cudaEventRecord(start, first);
    cudaStreamWaitEvent(second, start);
    cudaMemcpyAsync(pinned, temporary, 4, cudaMemcpyDeviceToHost, second);  // no-edge: stream-race
    cudaEventRecord(stop, second);
    cudaStreamWaitEvent(first, stop);
    cudaStreamEndCapture(first, &graph);
    cudaGraphNode_t node;
    cudaGraphNodeParams fill{cudaGraphNodeTypeMemset};
    fill.memset = {managed, 0, 77, 4, 1, 1};
#if CUDART_VERSION < 13000
    cudaGraphAddNode(&node, graph, nullptr, 0, &fill);
#else
    cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &fill);
#endif
    assert(!cudaGraphDebugDotPrint(graph, "graph.dot", 0));
    cudaGraphInstantiate(&ready, graph);
    for (int i = 0; i < 3; i++) cudaGraphLaunch(ready, first);
    if (!is("graph-result")) cudaStreamSynchronize(first);
    assert(*pinned == 5);  // graph-result: unsynchronised
    assert(!cudaStreamSynchronize(first) && *managed == 77);
    cudaFree(temporary);
}

void sizes() {
    int *values;
    size_t size = is("elements-for-bytes") ? 64 : 64 * sizeof(int);
    cudaMalloc(&values, size);
    cudaMemset(values, 0, size);
    bump<<<1, 64>>>(values);
    cudaFree(values);
}

// The child alone uses CUDA, unless it comes too late.
void in_a_child(bool is_late) {
    int *own, status;
    if (fork()) return wait(&status), assert(status == 0);
    if (is_late && !is("late-fork")) exit(0);
    if (cudaMalloc(&own, 4)) _exit(0);  // late-fork: invalid-call
    put<<<1, 1>>>(own, 1);
    exit(cudaGetLastError() || cudaFree(own));
}

int main(int, char **arguments) {
    mistake = arguments[1];
    alarm(100);
    in_a_child(false);
    cudaMalloc(&cells, 4 << 16);
    cudaMallocHost(&pinned, 8192);
    cudaMallocManaged(&managed, 4);
    // Neither may keep the faults on closed pages from the shim.
    signal(SIGSEGV, [](int) { _exit(9); });
    sigset_t faults;
    sigemptyset(&faults), sigaddset(&faults, SIGSEGV), sigaddset(&faults, SIGTRAP);
    sigprocmask(SIG_BLOCK, &faults, nullptr);
    cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    for (auto part : {results_on_shared_pages, results_beside_the_shim, calls_that_return_early, long_queues, timing_loops, host_functions, pools, events, host_memory, pointers_in_memory, constants, files, graphs, sizes}) {
        if (part != long_queues || is("long-queue") || is("none")) part();
        cudaDeviceSynchronize();
    }
    in_a_child(true);
    cudaFree(cells);
    cudaFreeHost(pinned);
    cudaFree(managed);
    puts("right");
}
