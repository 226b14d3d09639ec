// Kernels from gpu/src/course/, line for line in CUDA C, for `bench` to time.
// They take the same parameters as the Rust, so a slice's length is here too.

#include <cstddef>

extern "C" __global__ void naive(const float* a, size_t, const float* b, size_t, float* c,
                                 size_t rows, size_t inner, size_t cols) {
    size_t j = blockIdx.x * blockDim.x + threadIdx.x;
    size_t i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i < rows && j < cols) {
        float sum = 0;
        for (size_t r = 0; r < inner; r++) sum += a[i * inner + r] * b[r * cols + j];
        c[i * cols + j] = sum;
    }
}

extern "C" __global__ void tiled(const float* a, size_t, const float* b, size_t, float* c,
                                 size_t rows, size_t inner, size_t cols) {
    __shared__ float column[MAX_TILE], row[MAX_TILE], tile[MAX_TILE * MAX_TILE];
    size_t k = blockDim.x, t = threadIdx.x;
    size_t top = blockIdx.y * k, left = blockIdx.x * k;

    for (size_t i = 0; i < k; i++) tile[i * k + t] = 0;
    for (size_t r = 0; r < inner; r++) {
        column[t] = top + t < rows ? a[(top + t) * inner + r] : 0;
        row[t] = left + t < cols ? b[r * cols + left + t] : 0;
        __syncthreads();
        for (size_t i = 0; i < k; i++) tile[i * k + t] += column[i] * row[t];
        __syncthreads();
    }
    for (size_t i = 0; i < k; i++)
        if (top + i < rows && left + t < cols) c[(top + i) * cols + left + t] = tile[i * k + t];
}

// Checks that only Rust makes are left out of these two.
extern "C" __global__ void safe_naive(const float* a, size_t, const float* b, size_t, float* c,
                                      size_t rows, size_t inner, size_t cols) {
    // The kit counts these in 64 bits, which here would cost C a third of its speed.
    size_t j = blockIdx.x * blockDim.x + threadIdx.x;
    size_t i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i < rows && j < cols) {
        float sum = 0;
        for (size_t r = 0; r < inner; r++) sum += a[i * inner + r] * b[r * cols + j];
        c[i * cols + j] = sum;
    }
}

template <size_t K>
__device__ void outer_products(const float* a, const float* b, float* c, size_t rows, size_t inner,
                               size_t cols) {
    __shared__ float column[K];
    size_t t = threadIdx.x, top = blockIdx.y * K, j = blockIdx.x * K + t;

    float sums[K] = {};
    for (size_t r = 0; r < inner; r++) {
        column[t] = top + t < rows ? a[(top + t) * inner + r] : 0;
        float from_b = j < cols ? b[r * cols + j] : 0;
        __syncthreads();
        for (size_t i = 0; i < K; i++) sums[i] += column[i] * from_b;
        __syncthreads();
    }
#pragma unroll
    for (size_t i = 0; i < K; i++)
        if (top + i < rows && j < cols) c[(top + i) * cols + j] = sums[i];
}

#define SAFE_TILED(name, K)                                                                        \
    extern "C" __global__ void __launch_bounds__(K)                                                \
        name(const float* a, size_t, const float* b, size_t, float* c, size_t rows, size_t inner,  \
             size_t cols) {                                                                        \
        outer_products<K>(a, b, c, rows, inner, cols);                                             \
    }
SAFE_TILED(safe_tiled_small, SMALL_SAFE_TILE)
SAFE_TILED(safe_tiled, LARGE_SAFE_TILE)

// The kit's `#[raster]`.
__device__ uint2 own_tile() {
    unsigned top = blockIdx.y - blockIdx.y % RASTER_HEIGHT, rows = min(gridDim.y - top, RASTER_HEIGHT);
    unsigned number = (blockIdx.y - top) * gridDim.x + blockIdx.x;
    return {number / rows, top + number % rows};
}

constexpr size_t SPREAD = 16, TM = BM / SPREAD, TN = BN / SPREAD;

// The kit's `Tile::fill_from`.
template <size_t R, size_t C>
__device__ void fill_from(float (&tile)[R][C], const float* matrix, size_t rows, size_t cols, size_t top,
                          size_t left) {
    unsigned t = threadIdx.y * SPREAD + threadIdx.x, row = t / C, col = t % C;
    const float* own = matrix + (top + row) * cols + left + col;
    if (top + R <= rows && left + C <= cols && cols < (1 << 29) / R) {
#pragma unroll
        for (unsigned below = 0; below < R; below += THREADS / C)
            tile[row + below][col] = own[below * unsigned(cols)];
        return;
    }
#pragma unroll 1
    for (unsigned below = 0; below < R; below += THREADS / C)
        tile[row + below][col] = top + row + below < rows && left + col < cols ? own[below * cols] : 0;
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    registers_f32(const float* a, size_t, const float* b, size_t, float* c, size_t m, size_t k, size_t n) {
    __shared__ __align__(16) float a_tile[BM][BK], b_tile[BK][BN];
    size_t top = own_tile().y * size_t(BM), left = own_tile().x * size_t(BN);
    size_t y = threadIdx.y, x = threadIdx.x;

    float acc[TM][TN] = {};
    for (size_t step = 0; step < (k + BK - 1) / BK; step++) {
        fill_from(a_tile, a, m, k, top, step * BK);
        fill_from(b_tile, b, k, n, step * BK, left);
        __syncthreads();
#pragma unroll
        for (size_t kk = 0; kk < BK; kk++) {
            float column[TM], row[TN];
            for (size_t e = 0; e < TM; e++) column[e] = a_tile[y + e * SPREAD][kk];
            for (size_t e = 0; e < TN; e++) row[e] = b_tile[kk][x + e * SPREAD];
            for (size_t i = 0; i < TM; i++)
                for (size_t j = 0; j < TN; j++) acc[i][j] += column[i] * row[j];
        }
        __syncthreads();
    }
#pragma unroll
    for (size_t e = 0; e < TM * TN; e++) {
        size_t i = top + y + e / TN * SPREAD, j = left + x + e % TN * SPREAD;
        if (i < m && j < n) c[i * n + j] = acc[e / TN][e % TN];
    }
}
