// Asks the runtime questions and prints its answers. runtime.txt is what an H100 printed, from
// `nvcc runtime.cu && ./a.out` with CUDA 13.0. Each part runs in a new process, since some ruin theirs.
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <sys/wait.h>
#include <unistd.h>

#define ASK(call) printf("%s -> %s\n", #call, cudaGetErrorName(call))
#define SHOW(value) printf("  %s = %lld\n", #value, (long long)(value))

struct List { int value; List *next; };
__constant__ int table[4];
__device__ int counter = 7;
__managed__ int total = 1;

__global__ void fill(int *out, int value) { out[threadIdx.x] = value + threadIdx.x; }
__global__ void count() { atomicAdd(&counter, table[1]); }
__global__ void sum(List *list) { for (; list; list = list->next) total += list->value; }
__global__ void greet(float x) { printf("%s %d %.2f\n", "device", threadIdx.x, x); }
__global__ void insist(int x) { assert(x); }

void device() {
    cudaDeviceProp p;
    ASK(cudaGetDeviceProperties(&p, 1));
    ASK(cudaGetDeviceProperties(&p, 0));
    SHOW(p.major); SHOW(p.minor); SHOW(p.multiProcessorCount); SHOW(p.warpSize); SHOW(p.regsPerBlock);
    SHOW(p.sharedMemPerBlock); SHOW(p.sharedMemPerBlockOptin); SHOW(p.sharedMemPerMultiprocessor);
    SHOW(p.maxThreadsPerBlock); SHOW(p.maxThreadsDim[2]); SHOW(p.maxGridSize[1]); SHOW(p.totalConstMem);
    SHOW(p.maxThreadsPerMultiProcessor); SHOW(p.maxBlocksPerMultiProcessor); SHOW(p.l2CacheSize);
    SHOW(p.memoryBusWidth); SHOW(p.managedMemory); SHOW(p.concurrentManagedAccess); SHOW(p.canMapHostMemory);
    SHOW(p.unifiedAddressing); SHOW(p.memoryPoolsSupported); SHOW(p.clusterLaunch); SHOW(p.asyncEngineCount);
    ASK(cudaSetDevice(1));
    ASK(cudaSetDevice(0));
    ASK(cudaPeekAtLastError());
    ASK(cudaGetLastError());
    ASK(cudaGetLastError());
    for (int code : {0, 1, 2, 3, 9, 12, 13, 21, 98, 100, 101, 209, 400, 700, 701, 710, 716, 719, 801, 12345})
        printf("%d %s: %s\n", code, cudaGetErrorName(cudaError_t(code)), cudaGetErrorString(cudaError_t(code)));
}

void memory() {
    int host[64] = {1, 2, 3, 4}, *a = host, *b, *pinned, *managed;
    ASK(cudaMalloc(&a, 0)); SHOW(a == nullptr);
    ASK(cudaMallocManaged(&a, 0));
    ASK(cudaMalloc(&a, size_t(1) << 50));
    ASK(cudaMalloc(&a, 16)); ASK(cudaMalloc(&b, 16));
    ASK(cudaMallocHost(&pinned, 16)); ASK(cudaMallocManaged(&managed, 16));
    ASK(cudaMemcpy(a, host, 16, cudaMemcpyDefault));
    ASK(cudaMemcpy(a, host, 20, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(a, host, 16, cudaMemcpyKind(9)));
    ASK(cudaMemcpy(host, a, 16, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(a, host, 16, cudaMemcpyDeviceToHost));
    ASK(cudaMemcpy(host, a, 16, cudaMemcpyDeviceToDevice));
    ASK(cudaMemcpy(b, a, 16, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(b, a, 16, cudaMemcpyDeviceToHost));
    ASK(cudaMemcpy(managed, a, 16, cudaMemcpyDeviceToHost)); SHOW(managed[3]);
    ASK(cudaMemcpy(pinned, managed, 16, cudaMemcpyHostToHost)); SHOW(pinned[2]);
    ASK(cudaMemset(host, 0, 16));
    for (int *pointer : {host, a, pinned, managed}) {
        cudaPointerAttributes it;
        ASK(cudaPointerGetAttributes(&it, pointer));
        SHOW(it.type); SHOW(it.device); SHOW(it.devicePointer == pointer); SHOW(it.hostPointer == pointer);
    }
    size_t pitch; int *rows;
    ASK(cudaMallocPitch(&rows, &pitch, 8, 2)); SHOW(pitch);
    ASK(cudaMemcpy2D(rows, pitch, host, 8, 8, 2, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy2D(rows, pitch, host, 4, 8, 2, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(host, (char *)rows + pitch, 4, cudaMemcpyDeviceToHost)); SHOW(host[0]);
    cudaMemcpy3DParms box = {};
    box.extent = make_cudaExtent(8, 2, 3);
    ASK(cudaMalloc3D(&box.srcPtr, box.extent)); SHOW(box.srcPtr.pitch); SHOW(box.srcPtr.ysize);
    ASK(cudaMemset3D(box.srcPtr, 1, box.extent));
    box.dstPtr = make_cudaPitchedPtr(host, 8, 8, 2);
    box.kind = cudaMemcpyDeviceToHost;
    ASK(cudaMemcpy3D(&box)); SHOW(host[11]); SHOW(host[12]);
    ASK(cudaFree(nullptr)); ASK(cudaFree(host)); ASK(cudaFree(pinned)); ASK(cudaFreeHost(managed));
    ASK(cudaFree(a)); ASK(cudaFree(a));
}

void kernels() {
    int values[4] = {0, 3}, *out, blocks, threads;
    ASK(cudaMemcpyToSymbol(table, values, 16));
    ASK(cudaMemcpyToSymbol(table, values, 16, 4));
    ASK(cudaMemcpyToSymbol(values, values, 16));
    count<<<2, 5>>>();
    ASK(cudaMemcpyFromSymbol(values, counter, 4)); SHOW(values[0]);
    List *list = nullptr;
    for (int value : {10, 20}) {
        List *rest = list;
        ASK(cudaMallocManaged(&list, sizeof(List)));
        *list = {value, rest};
    }
    sum<<<1, 1>>>(list);
    greet<<<1, 1>>>(1.5f);
    printf("host\n");
    ASK(cudaDeviceSynchronize()); SHOW(total);
    ASK(cudaMalloc(&out, 16));
    ASK(cudaGetLastError());
    fill<<<1, 2048>>>(out, 0); ASK(cudaGetLastError());
    fill<<<0, 1>>>(out, 0); ASK(cudaGetLastError());
    fill<<<1, 1, 50000>>>(out, 0); ASK(cudaGetLastError());
    ASK(cudaDeviceSynchronize());
    ASK(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, fill)); SHOW(blocks); SHOW(threads);
    ASK(cudaDeviceReset());
    ASK(cudaMemcpyFromSymbol(values, counter, 4)); SHOW(values[0]);
}

void sticky() {
    int *out;
    ASK(cudaDeviceSynchronize()); ASK(cudaGetLastError()); ASK(cudaGetLastError());
    ASK(cudaMalloc(&out, 16));
    count<<<1, 1>>>(); ASK(cudaGetLastError());
}

void null_pointer() { fill<<<1, 1>>>(nullptr, 0); sticky(); }
void assertion() { insist<<<1, 1>>>(0); sticky(); }

int main(int count, char **arguments) {
    void (*parts[])() = {device, memory, kernels, null_pointer, assertion};
    setvbuf(stdout, nullptr, _IOLBF, 0);
    if (count > 1) return parts[atoi(arguments[1])](), 0;
    for (char part[] = "0"; *part < '5'; ++*part) {
        printf("# part %s\n", part);
        if (fork() == 0) execl(arguments[0], arguments[0], part, nullptr);
        wait(nullptr);
    }
}
