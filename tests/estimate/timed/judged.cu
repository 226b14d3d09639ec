// Kernels as people write them, well and badly, for trying a change to the model.
#include <cuda_fp16.h>
#include <mma.h>

// For KERNEL, X and the two histograms.
#include "../kernels.cu"

#define Y (blockIdx.y * blockDim.y + threadIdx.y)
#define Z (blockIdx.z * blockDim.z + threadIdx.z)

__device__ float warp_sum(float x) {
    for (int d = 16; d > 0; d /= 2) x += __shfl_xor_sync(~0u, x, d);
    return x;
}

__device__ float block_sum(float x) {
    __shared__ float sums[32];
    x = warp_sum(x);
    __syncthreads();
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = x;
    __syncthreads();
    return warp_sum(threadIdx.x % 32 < blockDim.x / 32 ? sums[threadIdx.x % 32] : 0);
}

KERNEL saxpy(const float *x, float *y, int n) {
    for (int i = X; i < n; i += gridDim.x * blockDim.x) y[i] += 2 * x[i];
}

KERNEL saxpy_chunks(const float *x, float *y, int chunk) {
    for (int i = X * chunk; i < (X + 1) * chunk; i++) y[i] += 2 * x[i];
}

KERNEL saxpy_wide(const float4 *x, float4 *y) {
    float4 a = x[X], b = y[X];
    y[X] = {b.x + 2 * a.x, b.y + 2 * a.y, b.z + 2 * a.z, b.w + 2 * a.w};
}

KERNEL transpose_rows(const float *a, float *b, int n) { b[X * n + Y] = a[Y * n + X]; }
KERNEL transpose_columns(const float *a, float *b, int n) { b[Y * n + X] = a[X * n + Y]; }

template <int PAD> __device__ void transpose(const float *a, float *b, int n) {
    __shared__ float tile[32][32 + PAD];
    int left = blockIdx.x * 32, top = blockIdx.y * 32;
    for (int i = threadIdx.y; i < 32; i += blockDim.y) tile[i][threadIdx.x] = a[(top + i) * n + left + threadIdx.x];
    __syncthreads();
    for (int i = threadIdx.y; i < 32; i += blockDim.y) b[(left + i) * n + top + threadIdx.x] = tile[threadIdx.x][i];
}
KERNEL transpose_tiled(const float *a, float *b, int n) { transpose<0>(a, b, n); }
KERNEL transpose_padded(const float *a, float *b, int n) { transpose<1>(a, b, n); }

KERNEL sum_atomic(const float *a, float *sum) { atomicAdd(sum, a[X]); }

KERNEL sum_interleaved(const float *a, float *sums) {
    __shared__ float part[1024];
    part[threadIdx.x] = a[X];
    __syncthreads();
    for (unsigned d = 1; d < blockDim.x; d *= 2) {
        if (threadIdx.x % (2 * d) == 0) part[threadIdx.x] += part[threadIdx.x + d];
        __syncthreads();
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = part[0];
}

KERNEL sum_halving(const float *a, float *sums) {
    __shared__ float part[1024];
    part[threadIdx.x] = a[X];
    __syncthreads();
    for (unsigned d = blockDim.x / 2; d > 0; d /= 2) {
        if (threadIdx.x < d) part[threadIdx.x] += part[threadIdx.x + d];
        __syncthreads();
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = part[0];
}

KERNEL sum_shuffles(const float *a, float *sum, int n) {
    float x = 0;
    for (int i = X; i < n; i += gridDim.x * blockDim.x) x += a[i];
    x = block_sum(x);
    if (threadIdx.x == 0) atomicAdd(sum, x);
}

KERNEL jacobi(const float *a, float *b, int n) {
    int x = X, y = Y;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
        b[y * n + x] = 0.25f * (a[y * n + x - 1] + a[y * n + x + 1] + a[(y - 1) * n + x] + a[(y + 1) * n + x]);
}

KERNEL product(const float *a, const float *b, float *c, int n) {
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[Y * n + k] * b[k * n + X];
    c[Y * n + X] = sum;
}

KERNEL product_swapped(const float *a, const float *b, float *c, int n) {
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[X * n + k] * b[k * n + Y];
    c[X * n + Y] = sum;
}

KERNEL product_in_memory(const float *a, const float *b, float *c, int n) {
    c[Y * n + X] = 0;
    for (int k = 0; k < n; k++) c[Y * n + X] += a[Y * n + k] * b[k * n + X];
}

KERNEL product_tiled(const float *a, const float *b, float *c, int n) {
    __shared__ float as[16][16], bs[16][16];
    float sum = 0;
    for (int k = 0; k < n; k += 16) {
        as[threadIdx.y][threadIdx.x] = a[Y * n + k + threadIdx.x];
        bs[threadIdx.y][threadIdx.x] = b[(k + threadIdx.y) * n + X];
        __syncthreads();
        for (int r = 0; r < 16; r++) sum += as[threadIdx.y][r] * bs[r][threadIdx.x];
        __syncthreads();
    }
    c[Y * n + X] = sum;
}

// Each of 16 x 16 threads has 4 x 4 sums. If `side` is no constant, they fall into local memory.
__device__ __forceinline__ void blocked(const float *a, const float *b, float *c, int n, int side) {
    __shared__ float as[64][17], bs[16][64];
    int tx = threadIdx.x, ty = threadIdx.y, top = blockIdx.y * 64, left = blockIdx.x * 64;
    float sums[4][4] = {};
    for (int k = 0; k < n; k += 16) {
        for (int i = 0; i < 4; i++) {
            as[ty + 16 * i][tx] = a[(top + ty + 16 * i) * n + k + tx];
            bs[ty][tx + 16 * i] = b[(k + ty) * n + left + tx + 16 * i];
        }
        __syncthreads();
#pragma unroll 2
        for (int r = 0; r < 16; r++)
            for (int i = 0; i < side; i++)
                for (int j = 0; j < side; j++) sums[i][j] += as[ty + 16 * i][r] * bs[r][tx + 16 * j];
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) c[(top + ty + 16 * i) * n + left + tx + 16 * j] = sums[i][j];
}
KERNEL product_blocked(const float *a, const float *b, float *c, int n) { blocked(a, b, c, n, 4); }
KERNEL product_local(const float *a, const float *b, float *c, int n, int side) { blocked(a, b, c, n, side); }

KERNEL product_wmma(const half *a, const half *b, float *c, int n) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> from_a;
    fragment<matrix_b, 16, 16, 16, half, col_major> from_b;
    fragment<accumulator, 16, 16, 16, float> sums;
    int top = Y * 16, left = X / 32 * 16;
    fill_fragment(sums, 0);
    for (int k = 0; k < n; k += 16) {
        load_matrix_sync(from_a, a + top * n + k, n);
        load_matrix_sync(from_b, b + left * n + k, n);
        mma_sync(sums, from_a, from_b, sums);
    }
    store_matrix_sync(c + top * n + left, sums, n, mem_row_major);
}

template <class T> __device__ void mandelbrot(int *out, int n, int most) {
    T cx = T(3) * X / n - 2, cy = T(3) * Y / n - T(1.5), x = 0, y = 0;
    int steps = 0;
    for (; steps < most && x * x + y * y < 4; steps++) {
        T next = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next;
    }
    out[Y * n + X] = steps;
}
KERNEL mandelbrot_f32(int *out, int n, int most) { mandelbrot<float>(out, n, most); }
KERNEL mandelbrot_f64(int *out, int n, int most) { mandelbrot<double>(out, n, most); }

template <class T> __device__ void option_price(const T *spot, T *price) {
    T s = 50 + 50 * spot[X], years = T(0.5) + spot[X], spread = T(0.3) * sqrt(years);
    T d = (log(s / 80) + T(0.065) * years) / spread;
    price[X] = s * erfc(-d * T(0.7071)) / 2 - 40 * exp(T(-0.02) * years) * erfc((spread - d) * T(0.7071));
}
KERNEL option_f32(const float *spot, float *price) { option_price(spot, price); }
KERNEL option_f64(const double *spot, double *price) { option_price(spot, price); }

KERNEL softmax_thread(const float *a, float *b, int cols) {
    float sum = 0;
    for (int j = 0; j < cols; j++) sum += expf(a[X * cols + j]);
    for (int j = 0; j < cols; j++) b[X * cols + j] = expf(a[X * cols + j]) / sum;
}

KERNEL softmax_block(const float *a, float *b, int cols) {
    float sum = 0;
    for (int j = threadIdx.x; j < cols; j += blockDim.x) sum += expf(a[blockIdx.x * cols + j]);
    sum = block_sum(sum);
    for (int j = threadIdx.x; j < cols; j += blockDim.x) b[blockIdx.x * cols + j] = expf(a[blockIdx.x * cols + j]) / sum;
}

__device__ float heat_at(const float *a, int i, int n) {
    return a[i] + 0.1f * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n] + a[i - n * n] + a[i + n * n] - 6 * a[i]);
}

KERNEL heat(const float *a, float *b, int n) {
    int x = X, y = Y, z = Z;
    if (min(x, min(y, z)) > 0 && max(x, max(y, z)) < n - 1) b[(z * n + y) * n + x] = heat_at(a, (z * n + y) * n + x, n);
}

KERNEL heat_marching(const float *a, float *b, int n) {
    int x = X, y = Y;
    if (min(x, y) > 0 && max(x, y) < n - 1)
        for (int z = 1; z < n - 1; z++) b[(z * n + y) * n + x] = heat_at(a, (z * n + y) * n + x, n);
}

KERNEL blur(const float *a, const float *weights, float *b, int n, int radius) {
    float sum = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++) {
            int x = min(max(int(X) + dx, 0), n - 1), y = min(max(int(Y) + dy, 0), n - 1);
            sum += a[y * n + x] * weights[(dy + radius) * (2 * radius + 1) + dx + radius];
        }
    b[Y * n + X] = sum;
}

__constant__ float WEIGHTS[7][7];
KERNEL blur_tiled(const float *a, float *b, int n) {
    __shared__ float tile[22][22];
    for (int i = threadIdx.y * 16 + threadIdx.x; i < 22 * 22; i += 256) {
        int x = int(blockIdx.x) * 16 + i % 22 - 3, y = int(blockIdx.y) * 16 + i / 22 - 3;
        tile[i / 22][i % 22] = a[min(max(y, 0), n - 1) * n + min(max(x, 0), n - 1)];
    }
    __syncthreads();
    float sum = 0;
    for (int dy = 0; dy < 7; dy++)
        for (int dx = 0; dx < 7; dx++) sum += tile[threadIdx.y + dy][threadIdx.x + dx] * WEIGHTS[dy][dx];
    b[Y * n + X] = sum;
}

template <bool IS_FAST, class T> __device__ void gravity(const T *bodies, T *pulls, int n) {
    T x = bodies[3 * X], y = bodies[3 * X + 1], z = bodies[3 * X + 2], px = 0, py = 0, pz = 0;
    for (int j = 0; j < n; j++) {
        T dx = bodies[3 * j] - x, dy = bodies[3 * j + 1] - y, dz = bodies[3 * j + 2] - z;
        T square = dx * dx + dy * dy + dz * dz + T(0.01), near = IS_FAST ? rsqrt(square) : 1 / sqrt(square);
        near *= near * near;
        px += dx * near, py += dy * near, pz += dz * near;
    }
    pulls[3 * X] = px, pulls[3 * X + 1] = py, pulls[3 * X + 2] = pz;
}
KERNEL gravity_fast(const float *bodies, float *pulls, int n) { gravity<true>(bodies, pulls, n); }
KERNEL gravity_f32(const float *bodies, float *pulls, int n) { gravity<false>(bodies, pulls, n); }
KERNEL gravity_f64(const double *bodies, double *pulls, int n) { gravity<false>(bodies, pulls, n); }

// The grid's y cuts the rows into slices.
KERNEL vector_matrix(const float *x, const float *a, float *y, int n) {
    float sum = 0;
    int rows = n / gridDim.y;
    for (int i = blockIdx.y * rows; i < (blockIdx.y + 1) * rows; i++) sum += x[i] * a[i * n + X];
    atomicAdd(&y[X], sum);
}

KERNEL scatter(const float *a, const unsigned *places, float *b) { b[places[X]] = a[X]; }

KERNEL sparse_thread(const float *values, const unsigned *columns, const float *x, float *y, int each) {
    float sum = 0;
    for (int k = X * each; k < (X + 1) * each; k++) sum += values[k] * x[columns[k]];
    y[X] = sum;
}

KERNEL sparse_warp(const float *values, const unsigned *columns, const float *x, float *y, int each) {
    float sum = 0;
    for (int k = X / 32 * each + X % 32; k < (X / 32 + 1) * each; k += 32) sum += values[k] * x[columns[k]];
    sum = warp_sum(sum);
    if (X % 32 == 0) y[X / 32] = sum;
}

KERNEL normalise_warp(const float *a, float *b, int cols) {
    const float *row = a + X / 32 * cols;
    float mean = 0, variance = 0;
    for (int j = X % 32; j < cols; j += 32) mean += row[j];
    mean = warp_sum(mean) / cols;
    for (int j = X % 32; j < cols; j += 32) variance += (row[j] - mean) * (row[j] - mean);
    float scale = rsqrtf(warp_sum(variance) / cols + 1e-5f);
    for (int j = X % 32; j < cols; j += 32) b[X / 32 * cols + j] = (row[j] - mean) * scale;
}

KERNEL normalise_block(const float *a, float *b, int cols) {
    float x = a[X], mean = block_sum(x) / cols;
    b[X] = (x - mean) * rsqrtf(block_sum((x - mean) * (x - mean)) / cols + 1e-5f);
}

KERNEL scan_doubling(const float *a, float *b) {
    __shared__ float part[1024];
    float x = a[X];
    for (unsigned d = 1; d < blockDim.x; d *= 2) {
        part[threadIdx.x] = x;
        __syncthreads();
        if (threadIdx.x >= d) x += part[threadIdx.x - d];
        __syncthreads();
    }
    b[X] = x;
}

KERNEL scan_serial(const float *a, float *b, int run) {
    float x = 0;
    for (int i = X * run; i < (X + 1) * run; i++) b[i] = x += a[i];
}

KERNEL bitonic(const float *a, float *b) {
    __shared__ float keys[1024];
    unsigned t = threadIdx.x;
    keys[t] = a[X];
    __syncthreads();
    for (unsigned run = 2; run <= blockDim.x; run *= 2)
        for (unsigned d = run / 2; d > 0; d /= 2) {
            if ((t ^ d) > t && (keys[t] > keys[t ^ d]) == !(t & run)) {
                float other = keys[t ^ d];
                keys[t ^ d] = keys[t];
                keys[t] = other;
            }
            __syncthreads();
        }
    b[X] = keys[t];
}

// The points have 16 coordinates each, which lie `apart` elements apart.
KERNEL nearest(const float *points, const float *centres, int *labels, int count, int pitch, int apart) {
    float least = 1e30f;
    int label = 0;
    for (int c = 0; c < count; c++) {
        float distance = 0;
        for (int k = 0; k < 16; k++) {
            float d = points[X * pitch + k * apart] - centres[c * 16 + k];
            distance += d * d;
        }
        if (distance < least) least = distance, label = c;
    }
    labels[X] = label;
}

// One query of 8 numbers for each thread.
template <class Exp> __device__ void attend(const float *q, const float *k, const float *v, float *out, int n, Exp exp) {
    float sum = 0, weights = 0;
    for (int j = 0; j < n; j++) {
        float score = 0;
        for (int d = 0; d < 8; d++) score += q[8 * X + d] * k[8 * j + d];
        float weight = exp(score);
        sum += weight * v[j];
        weights += weight;
    }
    out[X] = sum / weights;
}
KERNEL attention(const float *q, const float *k, const float *v, float *out, int n) {
    attend(q, k, v, out, n, [](float x) { return expf(x); });
}
KERNEL attention_fast(const float *q, const float *k, const float *v, float *out, int n) {
    attend(q, k, v, out, n, [](float x) { return __expf(x); });
}
