// Kernels that lean on what a driver does for them. Each part is right unless it is named.
#include <cooperative_groups.h>
#include <cassert>
#include <cstdio>
#include <cstring>
#include <cuda/barrier>

const char *mistake;
bool is(const char *name) { return !strcmp(mistake, name); }
int *cells;
int result() { assert(!cudaDeviceSynchronize()); return cells[0]; }

struct Shape { __device__ virtual int corners() = 0; };
struct Square : Shape { __device__ int corners() override { return 4; } };
__device__ int square(int x) { return x * x; }
__device__ int (*chosen)(int) = square;
__global__ void make(Shape **shape) { *shape = new Square; }
__global__ void use(int *out, Shape **shape, int (*apply)(int)) { *out = apply((*shape)->corners()); }

void pointers_that_another_kernel_made() {
    int (*apply)(int);
    cudaMemcpyFromSymbol(&apply, chosen, sizeof apply);
    make<<<1, 1>>>((Shape **)cells + 1);
    use<<<1, 1>>>(cells, (Shape **)cells + 1, apply);
    assert(result() == 16);
}

__global__ void architecture(int *out, int index) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    out[index] = 1;  // specific-branch: out-of-bounds
#endif
}

__global__ void fetch(int *values) {
    __shared__ int staged;
    cuda::barrier<cuda::thread_scope_thread> own;
    init(&own, 1);
    cuda::memcpy_async(&staged, values, sizeof staged, own);
    own.arrive_and_wait();
    values[0] = staged + 1;
}

__global__ void clamped(int *values, int n, int guard) {
    int ahead[2];
    for (int u = 0; u < 2; u++) ahead[u] = values[min(n - 1, threadIdx.x + 32 * u)];  // loose-guard: race
    for (int u = 0; u < 2; u++) if (threadIdx.x + 32 * u < guard) values[threadIdx.x + 32 * u] = ahead[u] + values[64];
}

__global__ void produce(int *values) { cudaTriggerProgrammaticLaunchCompletion(); values[threadIdx.x] = 3; }
__global__ void consume(volatile int *values, bool reads_early) {
    int early = values[reads_early ? threadIdx.x : 64];
    if (threadIdx.x == 0) cudaGridDependencySynchronize();
    __syncthreads();
    values[threadIdx.x] += early;
}

void dependent_launch() {
    cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization};
    overlap.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config{1, 64, 0, 0, &overlap, 1};
    produce<<<1, 64>>>(cells);
    cudaLaunchKernelEx(&config, consume, cells, is("reads-early"));  // reads-early: stream-race
    assert(result() >= 3);
}

__global__ void last_of_cluster(int *out) {
    __shared__ int own;
    auto cluster = cooperative_groups::this_cluster();
    own = blockIdx.x;
    cluster.sync();
    if (blockIdx.x == 0) *out = *cluster.map_shared_rank(&own, 15);
    cluster.sync();
}

void large_cluster() {
    cudaLaunchAttribute size{cudaLaunchAttributeClusterDimension};
    size.val.clusterDim = {16, 1, 1};
    cudaLaunchConfig_t config{16, 1, 0, 0, &size, 1};
    cudaFuncSetAttribute(last_of_cluster, cudaFuncAttributeNonPortableClusterSizeAllowed, !is("portable"));
    if (!cudaLaunchKernelEx(&config, last_of_cluster, cells)) assert(result() == 15);  // portable: invalid-call
}

__global__ void sample(int *out, cudaTextureObject_t texture, int y) { *out = tex2D<int>(texture, 1, y); }  // unfilled-row: uninitialised, dead-texture: out-of-bounds

void textures() {
    int row[2] = {5, 6};
    cudaArray_t array; cudaTextureObject_t texture; cudaResourceDesc resource{}; cudaTextureDesc sampling{};
    auto format = cudaCreateChannelDesc<int>();
    cudaMallocArray(&array, &format, 2, 2);
    cudaMemcpy2DToArray(array, 0, 0, row, 8, 8, 1, cudaMemcpyHostToDevice);
    resource.res.array.array = array;
    cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
    if (is("dead-texture")) cudaDestroyTextureObject(texture);
    sample<<<1, 1>>>(cells, texture, is("unfilled-row"));
    if (!cudaDeviceSynchronize()) assert(cells[0] == 6 || is("unfilled-row"));
    cudaFreeArray(array);
}

int main(int, char **arguments) {
    mistake = arguments[1];
    cudaMallocManaged(&cells, 65 * sizeof(int));
    cudaMemset(cells, 0, 65 * sizeof(int));
    pointers_that_another_kernel_made();
    architecture<<<1, 1>>>(cells, is("specific-branch") ? 65 : 0);
    fetch<<<1, 1>>>(cells);
    clamped<<<1, 32>>>(cells, 50, is("loose-guard") ? 51 : 50);
    assert(result() == 2 || is("specific-branch"));
    dependent_launch();
    large_cluster();
    textures();
    cudaFree(cells);
    puts("right");
}
