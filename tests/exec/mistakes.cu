// Reverses an array a few times over, in each kind of memory.
#include <cstdio>
#include <cstdlib>
#include <cstring>

const int N = 64, BYTES = N * sizeof(int);
const char *mistake;
bool is(const char *name) { return !strcmp(mistake, name); }

__global__ void reverse(int *out, const int *in, bool waits) {
    __shared__ int staged[N];
    staged[threadIdx.x] = in[threadIdx.x];  // host-array: host-pointer, freed-input: use-after-free
    if (waits) __syncthreads();
    out[threadIdx.x] = staged[N - 1 - threadIdx.x];  // no-barrier: race, crash: race
}

__global__ void copy(int *out, const int *in) { out[threadIdx.x] = in[threadIdx.x]; }  // read-spare: uninitialised
__device__ __noinline__ float halve(int depth, float x) { return depth ? halve(depth - 1, x + 1) / 2 + x : x; }  // deep: stack-overflow
__global__ void recurse(int *out) { *out = halve(100, threadIdx.x); }
__global__ void allocate() {
    int *block = (int *)malloc(9 << 20);
    *(volatile int *)block = 1;  // small-heap: out-of-bounds
    free(block);
}

int main(int, char **arguments) {
    mistake = arguments[1];
    int *host = (int *)malloc(2 * BYTES), *a, *b, *pinned, *managed;
    for (int i = 0; i < N; i++) host[i] = i;
    cudaMalloc(&a, BYTES);  // no-free: leak
    cudaMalloc(&b, BYTES);
    cudaMallocHost(&pinned, BYTES);
    cudaMallocManaged(&managed, BYTES);
    cudaStream_t first, second;
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);

    // To move what nothing has written does no harm, until the host reads it.
    int *spare;
    cudaMalloc(&spare, BYTES);
    copy<<<1, N>>>(spare, a);
    if (is("read-spare")) cudaMemcpy(host + N, spare, BYTES, cudaMemcpyDeviceToHost);
    if (!is("deep")) cudaDeviceSetLimit(cudaLimitStackSize, 4096);
    if (!is("small-heap")) cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20);
    allocate<<<1, 1>>>();
    recurse<<<1, 1>>>(spare);
    if (cudaDeviceSynchronize()) return 1;
    cudaFree(spare);

    cudaMemcpy(a, host, is("long-copy") ? 2 * BYTES : BYTES, cudaMemcpyHostToDevice);  // long-copy: out-of-bounds
    if (is("long-copy")) return 0;
    if (is("too-early")) cudaMemcpy(host + N, b, BYTES, cudaMemcpyDeviceToHost);  // too-early: uninitialised
    if (is("swapped")) cudaMemcpy(host, a, BYTES, cudaMemcpyHostToDevice);  // swapped: host-pointer
    if (is("dereference")) printf("%d\n", a[1]);  // dereference: device-pointer
    if (is("large-block")) reverse<<<1, 2048>>>(b, a, true);  // large-block: invalid-call
    if (is("freed-input")) cudaFree(a);
    for (int i = 0; i < 50; i++)
        reverse<<<1, N, 0, first>>>(b, is("host-array") ? host : a, !is("no-barrier") && !is("crash"));
    if (is("crash")) abort();
    if (is("freed-input") || is("host-array")) return cudaDeviceSynchronize();

    // The default stream puts the two others in order.
    if (!is("two-streams")) cudaMemsetAsync(a, 0, BYTES, 0);
    cudaMemcpyAsync(pinned, b, BYTES, cudaMemcpyDeviceToHost, second);  // two-streams: stream-race
    reverse<<<1, N, 0, second>>>(managed, pinned, true);
    if (!is("no-wait")) cudaStreamSynchronize(second);
    puts(managed[5] == 5 ? "right" : "wrong");  // no-wait: unsynchronised

    cudaMemcpyAsync(b, pinned, BYTES, cudaMemcpyHostToDevice, second);
    host[0] = pinned[0];
    if (is("refill")) pinned[0] = 1;  // refill: unsynchronised
    if (!is("no-free")) cudaFree(a);
    cudaFree(b);
    if (is("free-twice")) cudaFree(b);  // free-twice: double-free
    if (is("late-copy")) cudaMemset(b, 0, BYTES);  // late-copy: use-after-free
    cudaFreeHost(pinned);
    cudaFree(managed);
    if (is("late-read")) return managed[0];  // late-read: use-after-free
}
