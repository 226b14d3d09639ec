// Kernels with one flaw each, and their cures. kernels.ptx is from nvcc 13.0:
//   nvcc -arch=sm_80 -lineinfo -ptx kernels.cu && sed -i "s|$PWD/||; s|\"/.*/include/|\"/include/crt/|" kernels.ptx
#define KERNEL extern "C" __global__ void
#define X (blockIdx.x * blockDim.x + threadIdx.x)

// Each thread has 4 x 4 sums. If `side` is no constant, they fall into local memory.
__device__ __forceinline__ void outer_products(const float *a, float *c, int steps, int side) {
    float sums[4][4] = {};
#pragma unroll 1
    for (int k = 0; k < steps; k++)
        for (int i = 0; i < side; i++)
#pragma unroll 4
            for (int j = 0; j < side; j++) sums[i][j] += a[k + i] * a[k + j + 4];
    float all = 0;
    for (int i = 0; i < 16; i++) all += sums[i / 4][i % 4];
    c[X] = all;
}
KERNEL sums_in_registers(const float *a, float *c, int steps) { outer_products(a, c, steps, 4); }
KERNEL sums_in_memory(const float *a, float *c, int steps, int side) { outer_products(a, c, steps, side); }

KERNEL histogram(const unsigned char *a, unsigned *bins, int n) {
    for (int i = X; i < n; i += gridDim.x * blockDim.x) atomicAdd(&bins[a[i]], 1);
}

KERNEL histogram_private(const unsigned char *a, unsigned *bins, int n) {
    __shared__ unsigned own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int i = X; i < n; i += gridDim.x * blockDim.x) atomicAdd(&own[a[i]], 1);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

__device__ float fetch(const float *a, int i) { return a[i]; }

KERNEL wrapped(const float *a, float *c) {
    float near = fetch(a, X);
    float far = fetch(a, 8 * X + 7);
    c[X] = near + far;
}

// A triangle of passes, with a barrier in the outer loop.
KERNEL triangle(float *c, int n) {
    float x = X;
    for (int i = 0; i < n; i++) {
        for (int j = threadIdx.x; j < i; j += blockDim.x) x = x * 0.5f + j;
        __syncthreads();
    }
    c[X] = x;
}

// Each block waits for the one before it.
KERNEL chained(unsigned *done) {
    if (blockIdx.x > 0)
        while (atomicAdd(&done[blockIdx.x - 1], 0) == 0) {}
    atomicExch(&done[blockIdx.x], 1);
}

KERNEL decay(float *x) {
    float y = x[X];
#pragma unroll 4
    for (int i = 0; i < 256; i++) y = expf(-y);
    x[X] = y;
}

KERNEL decay_quickly(float *x) {
    float y = x[X];
#pragma unroll 4
    for (int i = 0; i < 256; i++) y = __expf(-y);
    x[X] = y;
}

// Neighbouring threads go down a column.
KERNEL mark_columns(float *x, int rows, int columns) { x[X % rows * columns + X / rows] = 1; }

// Each thread walks along a row.
KERNEL mark_rows(float *x, int columns) {
    for (int i = 0; i < columns; i++) x[X * columns + i] = 1;
}
