// Kernels from gpu/src/matmul/, line for line in CUDA C, for `bench` to time.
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
    size_t i = size_t(blockIdx.y) * blockDim.y + threadIdx.y;
    size_t j = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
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
        float from_b = j < cols ? b[r * cols + j] : 0;
        column[t] = top + t < rows ? a[(top + t) * inner + r] : 0;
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

constexpr unsigned BAND = 8;
constexpr size_t SPREAD = 16, PATCH = SIDE / SPREAD;

extern "C" __global__ void __launch_bounds__(THREADS)
    registers_f32(const float* a, const float* b, float* c, unsigned rows, unsigned inner,
                  unsigned cols) {
    __shared__ float a_tile[SIDE * DEPTH], b_tile[DEPTH * SIDE];
    unsigned down = (rows + SIDE - 1) / SIDE, across = (cols + SIDE - 1) / SIDE;
    unsigned band = blockIdx.x / (BAND * across), within = blockIdx.x % (BAND * across);
    unsigned height = min(down - band * BAND, BAND), tile_col = within / height;
    size_t top = size_t(band * BAND + within % height) * SIDE;
    size_t left = size_t(band % 2 == 0 ? tile_col : across - 1 - tile_col) * SIDE;
    size_t t = threadIdx.x, y = t / SPREAD, x = t % SPREAD;
    const float *own_rows = a_tile + y * DEPTH, *own_cols = b_tile + x;
    unsigned first_i = top + t / DEPTH, j = left + t % SIDE;

    float sums[PATCH][PATCH] = {};
    for (unsigned step = 0; step < (inner + DEPTH - 1) / DEPTH; step++) {
#pragma unroll
        for (unsigned pass = 0; pass < SIDE * DEPTH / THREADS; pass++) {
            unsigned i = first_i + pass * THREADS / DEPTH, r = step * DEPTH + t % DEPTH;
            a_tile[t + pass * THREADS] = i < rows && r < inner ? a[size_t(i) * inner + r] : 0;
            r = step * DEPTH + t / SIDE + pass * THREADS / SIDE;
            b_tile[t + pass * THREADS] = r < inner && j < cols ? b[size_t(r) * cols + j] : 0;
        }
        __syncthreads();
#pragma unroll
        for (size_t r = 0; r < DEPTH; r++) {
            float column[PATCH], row[PATCH];
            for (size_t k = 0; k < PATCH; k++) {
                column[k] = own_rows[k * SPREAD * DEPTH + r];
                row[k] = own_cols[r * SIDE + k * SPREAD];
            }
            for (size_t i = 0; i < PATCH; i++)
                for (size_t j = 0; j < PATCH; j++) sums[i][j] += column[i] * row[j];
        }
        __syncthreads();
    }
#pragma unroll
    for (size_t i = 0; i < PATCH; i++)
        for (size_t j = 0; j < PATCH; j++) {
            unsigned row = top + y + i * SPREAD, col = left + x + j * SPREAD;
            if (row < rows && col < cols) c[size_t(row) * cols + col] = sums[i][j];
        }
}
