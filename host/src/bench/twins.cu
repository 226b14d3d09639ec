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

__device__ unsigned ceil_div(unsigned length, unsigned piece) { return (length + piece - 1) / piece; }

__device__ uint2 place(unsigned number, unsigned down, unsigned across) {
    if (across == 1) return {0, number};
    unsigned band = number / (RASTER_HEIGHT * across), within = number % (RASTER_HEIGHT * across);
    unsigned height = min(down - band * RASTER_HEIGHT, unsigned(RASTER_HEIGHT)), col = within / height;
    return {band % 2 == 0 ? col : across - 1 - col, band * RASTER_HEIGHT + within % height};
}

// The kit's `View`.
struct View {
    float* corner;
    unsigned stride;
    int rows, cols;

    __device__ View from(size_t row, size_t col) const {
        return {at(row, col), stride, rows - int(row), cols - int(col)};
    }
    __device__ bool has(size_t row, size_t col) const { return (int(row) < rows) & (int(col) < cols); }
    __device__ float* at(size_t row, size_t col) const { return corner + size_t(unsigned(row)) * stride + col; }
    __device__ float get(size_t row, size_t col) const { return has(row, col) ? *at(row, col) : 0; }
    __device__ void set(size_t row, size_t col, float value) const {
        if (has(row, col)) *at(row, col) = value;
    }
};

__device__ View whole(float* first, unsigned rows, unsigned cols) {
    return {first, cols, int(rows), int(cols)};
}

// The kit's `Tile::fill`.
template <size_t R, size_t C>
__device__ void fill(float (&tile)[R][C], View from) {
#pragma unroll
    for (size_t first = 0; first < R * C; first += THREADS) {
        size_t n = first + threadIdx.x;
        tile[n / C][n % C] = from.get(n / C, n % C);
    }
}

constexpr size_t SPREAD = 16, TM = BM / SPREAD, TN = BN / SPREAD;

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    registers_f32(float* first_a, float* first_b, float* first_c, unsigned m, unsigned k,
                  unsigned n) {
    __shared__ __align__(16) float a_tile[BM][BK], b_tile[BK][BN];
    uint2 tile = place(blockIdx.x, ceil_div(m, BM), gridDim.y > 1 ? 1 : ceil_div(n, BN));
    size_t top = tile.y * size_t(BM), left = (size_t(tile.x) + blockIdx.y) * BN;
    size_t y = threadIdx.x / SPREAD, x = threadIdx.x % SPREAD;
    View a = whole(first_a, m, k).from(top, 0), b = whole(first_b, k, n).from(0, left);

    float acc[TM][TN] = {};
    for (unsigned step = 0; step < ceil_div(k, BK); step++) {
        fill(a_tile, a);
        fill(b_tile, b);
        __syncthreads();
#pragma unroll
        for (size_t kk = 0; kk < BK; kk++) {
            float column[TM], row[TN];
            for (size_t e = 0; e < TM; e++) {
                column[e] = a_tile[y + e * SPREAD][kk];
                row[e] = b_tile[kk][x + e * SPREAD];
            }
            for (size_t i = 0; i < TM; i++)
                for (size_t j = 0; j < TN; j++) acc[i][j] += column[i] * row[j];
        }
        __syncthreads();
        a = a.from(0, BK), b = b.from(BK, 0);
    }
    View c = whole(first_c, m, n).from(top + y, left + x);
#pragma unroll
    for (size_t i = 0; i < TM; i++)
        for (size_t j = 0; j < TN; j++) c.set(i * SPREAD, j * SPREAD, acc[i][j]);
}
