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

// An update in place, by a loop that strides over the grid.
KERNEL saxpy(const float* x, float* y, int count) {
    for (int i = INDEX; i < count; i += gridDim.x * blockDim.x) y[i] += 2.5f * x[i];
}

__device__ unsigned halves(float low, float high) {
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
    return pair;
}

__device__ void multiply_add(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

#define LOAD_MATRICES(modifier, into, from)                                               \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0,%1,%2,%3}, [%4];" \
                 : "=r"(into[0]), "=r"(into[1]), "=r"(into[2]), "=r"(into[3])             \
                 : "r"((unsigned)__cvta_generic_to_shared(from)) : "memory")

// Self-attention on the tensor cores, with an online softmax. A token has 64 values, and a warp
// takes 16 tokens.
KERNEL attention(const float2* tokens, float2* mixed, int count) {
    __shared__ __align__(16) unsigned tile[32][36];
    int lane = threadIdx.x % 32, row = INDEX / 32 * 16 + lane / 4;
    unsigned queries[4][4], b[4];
    float sums[8][4] = {}, peaks[2] = {-1e30f, -1e30f}, totals[2] = {};
    for (int n = 0; n < 16; n++) {
        float2 pair = tokens[(row + n % 2 * 8) * 32 + n / 2 * 4 + lane % 4];
        queries[n / 4][n % 4] = halves(pair.x, pair.y);
    }
    for (int first = 0; first < count; first += 32) {
        for (int n = threadIdx.x; n < 1024; n += blockDim.x) {
            float2 pair = tokens[first * 32 + n];
            tile[n / 32][n % 32] = halves(pair.x, pair.y);
        }
        __syncthreads();
        float scores[4][4] = {};
        for (int n = 0; n < 4; n++) {
            for (int k = 0; k < 4; k += 2) {
                LOAD_MATRICES("", b, &tile[8 * n + lane % 8][8 * k + lane / 8 * 4]);
                multiply_add(scores[n], queries[k], b[0], b[1]);
                multiply_add(scores[n], queries[k + 1], b[2], b[3]);
            }
        }
        for (int half = 0; half < 2; half++) {
            float peak = peaks[half], total = 0;
            for (int n = 0; n < 8; n++) peak = fmaxf(peak, scores[n / 2][2 * half + n % 2]);
            for (int gap = 1; gap < 4; gap *= 2) peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, gap));
            for (int n = 0; n < 8; n++) {
                float& score = scores[n / 2][2 * half + n % 2];
                total += score = __expf(score - peak);
            }
            for (int gap = 1; gap < 4; gap *= 2) total += __shfl_xor_sync(~0u, total, gap);
            float fade = __expf(peaks[half] - peak);
            for (int n = 0; n < 16; n++) sums[n / 2][2 * half + n % 2] *= fade;
            peaks[half] = peak, totals[half] = totals[half] * fade + total;
        }
        for (int k = 0; k < 2; k++) {
            unsigned weights[4];
            for (int n = 0; n < 4; n++) {
                float* pair = &scores[2 * k + n / 2][n % 2 * 2];
                weights[n] = halves(pair[0], pair[1]);
            }
            for (int n = 0; n < 8; n += 2) {
                LOAD_MATRICES(".trans", b, &tile[16 * k + lane % 16][4 * n + lane / 16 * 4]);
                multiply_add(sums[n], weights, b[0], b[1]);
                multiply_add(sums[n + 1], weights, b[2], b[3]);
            }
        }
        __syncthreads();
    }
    for (int n = 0; n < 16; n++) {
        float* pair = &sums[n / 2][n % 2 * 2];
        mixed[(row + n % 2 * 8) * 32 + n / 2 * 4 + lane % 4] = {pair[0] / totals[n % 2], pair[1] / totals[n % 2]};
    }
}
