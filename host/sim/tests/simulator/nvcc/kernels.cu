// Ordinary CUDA C, to try the simulator on what nvcc emits. Each kernel gives one word a thread.
// `nvcc -arch=sm_90 -ptx kernels.cu` made kernels.ptx with CUDA 13, and kernels-12.ptx with 12.4.
#include <cassert>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cstdio>
#include <cuda/barrier>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

namespace cg = cooperative_groups;
#define KERNEL extern "C" __global__ void
#define T int(blockIdx.x * blockDim.x + threadIdx.x)

KERNEL maths(float* out) {
    float x = T * 0.25f + 0.5f;
    out[T] = expf(-x) + logf(x) + sinf(x * 1e6f) + sqrtf(x) / (x + 1) + float(exp(x / 8.0));
}

KERNEL halves(float* out) {
    __half2 pair = __floats2half2_rn(T, 0.5f);
    pair = __hfma2(pair, __lowhigh2highlow(pair), pair);
    out[T] = __low2float(pair) + float(__nv_bfloat16(T) * __nv_bfloat16(2));
}

KERNEL integers(unsigned* out) {
    unsigned long long wide = T * 0x9e3779b97f4a7c15ull;
    out[T] = wide / (T + 3) % 1000 + __popcll(wide) + __umul64hi(wide, 77) + short(wide) / 7 + (signed char)wide;
}

KERNEL groups(int* out) {
    extern __shared__ int sums[];
    auto tile = cg::tiled_partition<16>(cg::this_thread_block());
    int sum = cg::reduce(tile, T, cg::plus<int>());
    if (tile.thread_rank() == 0) sums[tile.meta_group_rank()] = sum;
    int odd = __syncthreads_count(T % 2);
    int threads = cg::reduce(cg::tiled_partition<64>(cg::this_thread_block()), 1, cg::plus<int>());
    out[T] = sums[0] + sums[1] + sums[2] + sums[3] + odd + threads;
}

struct Step { __device__ virtual int from(int) = 0; };
struct Next : Step { __device__ int from(int n) { return n + 1; } };
struct Twice : Step { __device__ int from(int n) { return n * 2; } };
__constant__ int primes[4] = {2, 3, 5, 7};
__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

KERNEL calls(int* out) {
    Step* step = T % 2 ? (Step*)new Next : new Twice;
    int squares[9];
    for (int i = 0; i < 9; i++) squares[i] = i * i + T;
    out[T] = step->from(T) + fibonacci(T % 10) + primes[T % 4] + squares[T % 9];
    free(step);
    if (T == 3) printf("%s %d, %.2f, %lld\n", "thread", T, T / 8.0, 1ll << 40);
    assert(T < 128);
}

KERNEL copies(int* out) {
    __shared__ alignas(16) int staged[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> landed;
    if (threadIdx.x == 0) init(&landed, 64);
    out[T] = T;
    __syncthreads();
    cuda::memcpy_async(cg::this_thread_block(), staged, out + blockIdx.x * 64, cuda::aligned_size_t<16>(256), landed);
    landed.arrive_and_wait();
    out[T] = staged[63 - threadIdx.x];
}

KERNEL fragments(float* out) {
    using namespace nvcuda::wmma;
    __shared__ alignas(32) __half values[256];
    __shared__ alignas(32) float product[256];
    for (int i = threadIdx.x; i < 256; i += 64) values[i] = i % 7;
    __syncthreads();
    fragment<matrix_a, 16, 16, 16, __half, col_major> a;
    fragment<matrix_b, 16, 16, 16, __half, row_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 1);
    load_matrix_sync(a, values, 16);
    load_matrix_sync(b, values, 16);
    mma_sync(c, a, b, c);
    if (threadIdx.x < 32) store_matrix_sync(product, c, 16, mem_row_major);
    __syncthreads();
    out[T] = product[2 * T + 1];
}
