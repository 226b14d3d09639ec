// Cooperative launches, clusters and tensor maps. hopper.txt is what an H100 printed, from
// `nvcc -arch=sm_90 hopper.cu -lcuda && ./a.out` with CUDA 13.0.
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda.h>
#include <cuda/ptx>

namespace cg = cooperative_groups;
#define ASK(call) printf("%s -> %s\n", #call, cudaGetErrorName(call))

// Each round reads what other blocks wrote in the round before.
__global__ void rotate(unsigned *from, unsigned *to) {
    cg::grid_group grid = cg::this_grid();
    unsigned i = grid.thread_rank(), n = grid.size();
    from[i] = i;
    for (int round = 0; round < 3; round++) {
        grid.sync();
        to[i] = 3 * from[(i + n / 2 + round) % n] + i;
        unsigned *other = from; from = to; to = other;
    }
}

__global__ void neighbour(unsigned *out) {
    __shared__ unsigned mine;
    cg::cluster_group cluster = cg::this_cluster();
    mine = blockIdx.x;
    cluster.sync();
    out[blockIdx.x] = *cluster.map_shared_rank(&mine, (cluster.block_rank() + 1) % cluster.num_blocks());
    cluster.sync();
}

__global__ void fetch(const __grid_constant__ CUtensorMap map, unsigned *out) {
    __shared__ alignas(1024) unsigned tile[128];
    __shared__ uint64_t landed;
    cuda::ptx::mbarrier_init(&landed, 1);
    cuda::ptx::fence_proxy_async();
    cuda::ptx::mbarrier_arrive_expect_tx(cuda::ptx::sem_release, cuda::ptx::scope_cta, cuda::ptx::space_shared, &landed, sizeof tile);
    cuda::ptx::cp_async_bulk_tensor(cuda::ptx::space_cluster, cuda::ptx::space_global, tile, &map, {16, -1}, &landed);
    while (!cuda::ptx::mbarrier_try_wait_parity(&landed, 0)) {}
    for (int i = 0; i < 128; i++) out[i] = tile[i];
}

void show(const unsigned *words, int count) {
    ASK(cudaDeviceSynchronize());
    unsigned hash = 0;
    for (int i = 0; i < count; i++) hash = hash * 31 + words[i];
    printf("  %x %x ... hash %x\n", words[0], words[count / 2], hash);
}

int encode(CUtensorMap *map, int type, void *array, cuuint64_t stride, cuuint32_t width, int swizzle, int fill, cuuint32_t step = 1) {
    cuuint64_t sizes[] = {22, 9};
    cuuint32_t tile[] = {width, 8}, steps[] = {1, step};
    return cuTensorMapEncodeTiled(map, CUtensorMapDataType(type), 2, array, sizes, &stride, tile, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                  CUtensorMapSwizzle(swizzle), CU_TENSOR_MAP_L2_PROMOTION_NONE, CUtensorMapFloatOOBfill(fill));
}

int main() {
    unsigned *a, *b;
    ASK(cudaMallocManaged(&a, 1 << 20));
    ASK(cudaMallocManaged(&b, 1 << 20));
    void *both[] = {&a, &b};
    ASK(cudaLaunchCooperativeKernel((void *)rotate, 40, 64, both));
    show(b, 40 * 64);
    ASK(cudaLaunchCooperativeKernel((void *)rotate, 265, 1024, both));

    cudaLaunchAttribute attribute = {cudaLaunchAttributeCooperative};
    cudaLaunchConfig_t config = {12, 32, 0, 0, &attribute, 1};
    attribute.val.cooperative = 1;
    ASK(cudaLaunchKernelEx(&config, rotate, a, b));
    show(b, 12 * 32);
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim = {4, 1, 1};
    config.blockDim = 1;
    ASK(cudaLaunchKernelEx(&config, neighbour, b));
    show(b, 12);

    CUtensorMap map;
    for (int i = 0; i < 1024; i++) a[i] = 0x01234567u * i;
    printf("%d %d %d %d %d %d %d\n", encode(&map, 2, a + 1, 256, 16, 0, 0), encode(&map, 2, a, 248, 16, 0, 0), encode(&map, 2, a, 256, 3, 0, 0),
           encode(&map, 2, a, 256, 260, 0, 0), encode(&map, 2, a, 256, 16, 1, 0), encode(&map, 2, a, 256, 16, 0, 1), encode(&map, 2, a, 256, 16, 0, 0, 9));
    const int bytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
    for (int type = 0; type < 13; type++) {
        printf("type %d: %d", type, encode(&map, type, b, 256, 64 / bytes[type], type % 2 * 2, type >= 6));
        printf(" %d\n", cuTensorMapReplaceAddress(&map, a));
        fetch<<<1, 1>>>(map, b);
        show(b, 128);
    }
}
