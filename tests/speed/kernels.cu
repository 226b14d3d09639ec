// The kernels of CUDA C that `cargo xtask bench-checker` times. kernels.ptx is made by
//   nvcc -ptx -arch=sm_90 kernels.cu

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

// Arithmetic in f32, on tiles in shared memory.
KERNEL bodies(const float4* places, float4* pulls, int count) {
    __shared__ float4 tile[128];
    float4 own = places[INDEX], pull = {0, 0, 0, 0};
    for (int first = 0; first < count; first += 128) {
        tile[threadIdx.x] = places[first + threadIdx.x];
        __syncthreads();
        for (int k = 0; k < 128; k++) {
            float x = tile[k].x - own.x, y = tile[k].y - own.y, z = tile[k].z - own.z;
            float inverse = rsqrtf(x * x + y * y + z * z + 1e-3f);
            float scale = tile[k].w * inverse * inverse * inverse;
            pull.x += x * scale, pull.y += y * scale, pull.z += z * scale;
        }
        __syncthreads();
    }
    pulls[INDEX] = pull;
}

// Arithmetic in f64, in a loop that each lane leaves at a time of its own.
KERNEL mandelbrot(int* passes, int side) {
    double cx = INDEX % side * 3.0 / side - 2.0, cy = INDEX / side * 2.4 / side - 1.2, x = 0, y = 0;
    int pass = 0;
    for (; pass < 200 && x * x + y * y < 4.0; pass++) {
        double next = x * x - y * y + cx;
        y = 2 * x * y + cy, x = next;
    }
    passes[INDEX] = pass;
}

// Special functions: the price of an option, after Black and Scholes.
KERNEL options(const float* draws, float* prices) {
    float draw = draws[INDEX], spot = 5 + 25 * draw, years = 0.25f + 9 * fabsf(sinf(100 * draw));
    float spread = 0.3f * sqrtf(years), d = (logf(spot / 20) + 0.065f * years) / spread;
    prices[INDEX] = spot * normcdff(d) - 20 * expf(-0.02f * years) * normcdff(d - spread);
}

// A stencil of five points, on blocks of 16 by 16.
KERNEL heat(const float* before, float* after, int side) {
    int x = INDEX, y = blockIdx.y * blockDim.y + threadIdx.y;
    float around = before[y * side + max(x - 1, 0)] + before[y * side + min(x + 1, side - 1)] +
                   before[max(y - 1, 0) * side + x] + before[min(y + 1, side - 1) * side + x];
    after[y * side + x] = 0.6f * before[y * side + x] + 0.1f * around;
}

// Divergence and barriers, with reads and writes of one shared array between them. In place.
KERNEL bitonic(float* values) {
    __shared__ float keys[256];
    keys[threadIdx.x] = values[INDEX];
    __syncthreads();
    for (unsigned run = 2; run <= 256; run *= 2) {
        for (unsigned gap = run / 2; gap > 0; gap /= 2) {
            unsigned own = threadIdx.x, other = own ^ gap;
            if (other > own && (keys[own] > keys[other]) == ((own & run) == 0)) {
                float held = keys[own];
                keys[own] = keys[other], keys[other] = held;
            }
            __syncthreads();
        }
    }
    values[INDEX] = keys[threadIdx.x];
}

// Loads of 16 bytes, and a reduction by shuffles. A warp takes a row.
KERNEL gemv(const float4* matrix, const float4* vector, float* product, int quads) {
    float sum = 0;
    for (int k = threadIdx.x % 32; k < quads; k += 32) {
        float4 a = matrix[INDEX / 32 * quads + k], b = vector[k];
        sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
    }
    for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_xor_sync(~0u, sum, gap);
    if (threadIdx.x % 32 == 0) product[INDEX / 32] = sum;
}

__device__ __noinline__ unsigned mix(unsigned state) {
    state = (state ^ state >> 16) * 0x45d9f3bu;
    return state ^ state >> 13;
}

// Integers, calls and an array in local memory.
KERNEL dice(unsigned* commonest, int throws) {
    unsigned counts[12] = {}, state = INDEX + 1, most = 0;
    for (int n = 0; n < throws; n++) counts[(state = mix(state + n)) % 12]++;
    for (int side = 0; side < 12; side++) most = max(most, counts[side]);
    commonest[INDEX] = most;
}
