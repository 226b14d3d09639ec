// Kernels that stand in for none of ours. kernels.ptx is from nvcc 12.9:
//   nvcc -arch=sm_80 -ptx kernels.cu
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void
#define T threadIdx.x

KERNEL scale(float *y, float by) { y[T] *= by; }

KERNEL small(double *out, unsigned char a, signed char b, unsigned short c, short d, __half e,
             __nv_bfloat16 f, bool g) {
    double all[] = {1.0 * a, 1.0 * b, 1.0 * c, 1.0 * d, __half2float(e), __bfloat162float(f), 1.0 * g};
    for (int i = 0; i < 7; i++) out[i] = all[i];
}

// Padding after `tag`, and at the end.
struct Mixed { unsigned char tag; double wide; float *out; short last; };
KERNEL mixed(Mixed it) { it.out[0] = it.tag, it.out[1] = it.wide, it.out[2] = it.last; }

struct __align__(16) Aligned { unsigned rows, cols; float by; };
KERNEL aligned(Aligned it, float *out) { *out = (it.rows * 10 + it.cols) * it.by; }

struct Long { float values[40]; };
KERNEL last_of(Long it, float *out) { *out = it.values[39]; }

namespace filters { __constant__ float WEIGHTS[4] = {9, 9, 9, 100}; }
namespace unused { __constant__ float WEIGHTS[4]; }
__device__ int offset;
KERNEL weigh(float *y) { y[T] = y[T] * filters::WEIGHTS[T] + offset; }

// A block of 8 x 4 threads covers 48 rows and 80 columns. The broken one forgets the grid's columns.
template <bool IS_BROKEN>
__device__ void product(const float *a, const float *b, float *c, size_t rows, size_t inner, size_t cols) {
    for (size_t i = blockIdx.y * 48 + threadIdx.y; i < min(rows, blockIdx.y * 48ul + 48); i += 4)
        for (size_t j = blockIdx.x * 80 + T; j < min(cols, blockIdx.x * 80ul + 80); j += 8) {
            float sum = 0;
#pragma unroll 1
            for (size_t r = 0; r < inner; r++) sum += a[i * inner + r] * b[r * cols + (IS_BROKEN ? j % 80 : j)];
            c[i * cols + j] = sum;
        }
}
#define PRODUCT const float *a, size_t, const float *b, size_t, float *c, size_t rows, size_t inner, size_t cols
KERNEL wide_tiles(PRODUCT) { product<false>(a, b, c, rows, inner, cols); }
KERNEL first_tile_only(PRODUCT) { product<true>(a, b, c, rows, inner, cols); }

// Each of these reads 32 or more values of `a`, and writes `b`.

KERNEL staged(const float *a, float *b, int stride) {
    __shared__ float tile[32 * 32];
    tile[T * stride] = a[T];
    __syncthreads();
    b[T] = 2 * tile[(31 - T) * stride];
}
KERNEL reverse(const float *a, float *b) { b[T] = a[31 - T]; }
KERNEL logarithm(const float *a, float *b) { b[T] = logf(a[T]); }
KERNEL exponential(const double *a, double *b) { b[T] = exp(a[T]); }
KERNEL increment(const int *a, int *b) { b[T] = a[T] + 1; }
KERNEL sum_fours(const int4 *a, int *b) { int4 v = a[T % 8]; b[T] = v.x + v.y + v.z + v.w; }
KERNEL widen(const __nv_bfloat16 *a, float *b) { b[T] = 2 * __bfloat162float(a[T]); }
KERNEL halve(const float *a, __half *b) { b[T] = __float2half(a[T]); }
KERNEL total(const float *a, float *b) { atomicAdd(b, a[T]); }
KERNEL copy_bytes(const char *a, char *b) { for (int i = T; i < 128; i += 32) b[i] = a[i]; }
KERNEL copy_fours(const float4 *a, float4 *b) { if (T < 4) b[T] = a[T]; }
KERNEL narrow(const long long *a, int *b) { b[T] = (int)a[T] + 1; }
KERNEL green(const unsigned *a, int *b) { b[T] = 3 * ((a[T] >> 8) & 255); }
KERNEL round_by_hand(const float *a, unsigned short *b) { b[T] = (__float_as_uint(a[T]) + 0x8000) >> 16; }
KERNEL greatest(const float *a, float *b) { atomicMax((int *)b, __float_as_int(a[T])); }
struct Record { int count; float weight; };
KERNEL records(const Record *a, float *b) { b[T] = (a[T % 16].count + 1) * a[T % 16].weight; }
