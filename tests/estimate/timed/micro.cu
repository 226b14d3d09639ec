// Each kernel leans on one part of the GPU, so that its time gives one figure of the hardware.
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void
typedef unsigned u32;
typedef unsigned long long u64;

__device__ u32 global_id() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ u32 mix(u32 x) {
    x *= 0x9e3779b1;
    x ^= x >> 15;
    x *= 0x85ebca6b;
    return x ^ x >> 13;
}

// A store that never happens, so that the work before it cannot be dropped.
template <class T> __device__ void keep(T *out, T value) {
    if (value == T(123456789)) *out = value;
}

KERNEL empty() {}

// ---- Arithmetic: four independent chains, or one. `c` is unknown to the compiler.

template <int CHAINS, class T, class Step> __device__ void chains(T *out, u32 passes, T c, Step step) {
    T x[CHAINS], sum = 0;
    for (int k = 0; k < CHAINS; k++) x[k] = T(threadIdx.x + k + 2);
#pragma unroll 1
    for (u32 pass = 0; pass < passes; pass++)
#pragma unroll
        for (int k = 0; k < 32; k++) x[k % CHAINS] = step(x[k % CHAINS], c);
    for (int k = 0; k < CHAINS; k++) sum += x[k];
    keep(out, sum);
}

#define RATE(name, T, step) \
    KERNEL name(T *out, u32 passes, T c) { chains<4>(out, passes, c, [](T x, T c) -> T { return step; }); }
#define BOTH(name, T, step) \
    RATE(name, T, step) \
    KERNEL name##_chain(T *out, u32 passes, T c) { chains<1>(out, passes, c, [](T x, T c) -> T { return step; }); }

__device__ u32 half_fma(u32 x, u32 c) {
    asm("fma.rn.f16x2 %0, %0, %1, %1;" : "+r"(x) : "r"(c));
    return x;
}

BOTH(fma_f32, float, x * c + c)
BOTH(fma_f64, double, x * c + c)
RATE(fma_f16, u32, half_fma(x, c))
RATE(unfused_f32, float, __fadd_rn(__fmul_rn(x, c), c))
RATE(max_f32, float, fmaxf(x * c, c))
RATE(select_f32, float, x > c ? x * c : c)
BOTH(mad_u32, u32, x * x + c)
BOTH(logic_u32, u32, (x >> 3) ^ c ^ x)
RATE(add_xor_u32, u32, (x + c) ^ c)
RATE(add_xor_u64, u64, (x + c) ^ c)
RATE(mad_u64, u64, x * x + c)
RATE(mulhi_u32, u32, __umulhi(x, c) ^ c)
RATE(popc_u32, u32, __popc(x) ^ c)
BOTH(div_u32, u32, c / (x | 1))
RATE(rem_by_one_u32, u32, ~x % c)
BOTH(div_u64, u64, c / (x | 1))
BOTH(div_f32, float, c / x)
BOTH(sqrt_f32, float, sqrtf(x) + c)
BOTH(div_f64, double, c / x)
BOTH(sqrt_f64, double, sqrt(x) + c)
BOTH(log2_f32, float, __log2f(x) + c)
RATE(sin_f32, float, __sinf(x))
BOTH(to_int_f32, float, __int_as_float(int(x) | 0x40000000))
RATE(from_int_f32, float, float(__float_as_int(x)))
RATE(widen_f32, float, float(double(x) + 0.1))
RATE(narrow_f32, float, __half2float(__float2half(x)) + c)
BOTH(shuffle, u32, __shfl_xor_sync(~0u, x, 1) + c)
BOTH(ballot, u32, __ballot_sync(~0u, x > c) + threadIdx.x)
BOTH(redux, u32, __reduce_add_sync(~0u, x) + threadIdx.x)

KERNEL tight_loop(float *out, u32 passes, float c) {
    float x = threadIdx.x;
#pragma unroll 1
    for (u32 pass = 0; pass < passes; pass++) x = x * c + c;
    keep(out, x);
}

KERNEL barriers(u32 passes) {
#pragma unroll 4
    for (u32 pass = 0; pass < passes; pass++) __syncthreads();
}

// ---- Shared, constant and local memory. Neighbouring lanes are `stride` elements apart.

__device__ float total(float x) { return x; }
__device__ float total(float2 x) { return x.x + x.y; }
__device__ float total(float4 x) { return x.x + x.y + x.z + x.w; }

template <class T> __device__ void shared_loads(float *out, u32 passes, u32 stride) {
    __shared__ T values[1088];
    for (u32 i = threadIdx.x; i < 1088; i += blockDim.x) values[i] = T{};
    __syncthreads();
    float sum = 0;
#pragma unroll 1
    for (u32 pass = 0; pass < passes; pass++)
        for (int k = 0; k < 8; k++) sum += total(values[threadIdx.x % 32 * stride + pass % 8 + 3 * k]);
    keep(out, sum);
}
KERNEL shared_load4(float *out, u32 passes, u32 stride) { shared_loads<float>(out, passes, stride); }
KERNEL shared_load8(float *out, u32 passes, u32 stride) { shared_loads<float2>(out, passes, stride); }
KERNEL shared_load16(float *out, u32 passes, u32 stride) { shared_loads<float4>(out, passes, stride); }

KERNEL shared_chase(u32 *out, u32 passes) {
    __shared__ u32 next[32];
    u32 at = next[threadIdx.x] = threadIdx.x;
    __syncthreads();
    for (u32 pass = 0; pass < passes; pass++) at = next[at];
    keep(out, at);
}

KERNEL shared_exchange(float *out, u32 passes) {
    __shared__ float values[1024];
    float x = threadIdx.x;
    for (u32 pass = 0; pass < passes; pass++) {
        values[threadIdx.x] = x;
        __syncthreads();
        x += values[blockDim.x - 1 - threadIdx.x];
        __syncthreads();
    }
    keep(out, x);
}

__constant__ float TABLE[2048];
KERNEL constant_loads(float *out, u32 passes, u32 stride) {
    float sum = 0;
#pragma unroll 1
    for (u32 pass = 0; pass < passes; pass++)
        for (int k = 0; k < 8; k++) sum += TABLE[threadIdx.x % 32 * stride + pass % 8 + 3 * k];
    keep(out, sum);
}

template <int N> __device__ void local_updates(float *out, u32 passes, u32 stride) {
    float values[N];
#pragma unroll 1
    for (int i = 0; i < N; i++) values[i] = i;
    for (u32 pass = 0; pass < passes; pass++) values[(threadIdx.x * stride + pass) % N] += 1;
    keep(out, values[passes % N]);
}
KERNEL local16(float *out, u32 passes, u32 stride) { local_updates<16>(out, passes, stride); }
KERNEL local64(float *out, u32 passes, u32 stride) { local_updates<64>(out, passes, stride); }
KERNEL local256(float *out, u32 passes, u32 stride) { local_updates<256>(out, passes, stride); }

// ---- Global memory. Addresses wrap at `size` elements, a power of 2, which picks the cache.

// Every block reads the same few lines.
template <class T> __device__ void cached_loads(const T *in, float *out, u32 passes, u32 stride) {
    float sum = 0;
#pragma unroll 1
    for (u32 pass = 0; pass < passes; pass++)
        for (int k = 0; k < 8; k++) sum += total(in[threadIdx.x % 32 * stride + pass % 2 * 256 + 32 * k]);
    keep(out, sum);
}
KERNEL cached_load4(float *in, float *out, u32 passes, u32 stride) { cached_loads(in, out, passes, stride); }
KERNEL cached_load4_restrict(const float *__restrict__ in, float *__restrict__ out, u32 passes, u32 stride) {
    cached_loads(in, out, passes, stride);
}
KERNEL cached_load8(float2 *in, float *out, u32 passes, u32 stride) { cached_loads(in, out, passes, stride); }
KERNEL cached_load16(float4 *in, float *out, u32 passes, u32 stride) { cached_loads(in, out, passes, stride); }

// A block takes four rows of elements, one after the other.
__device__ u32 place(int row, u32 stride, u32 size) {
    return ((4 * blockIdx.x + row) * blockDim.x + threadIdx.x) * stride & size - 1;
}

template <class T> __device__ void loads(const T *in, float *out, u32 stride, u32 size) {
    float sum = 0;
    for (int row = 0; row < 4; row++) sum += total(in[place(row, stride, size)]);
    keep(out, sum);
}
KERNEL load4(float *in, float *out, u32 stride, u32 size) { loads(in, out, stride, size); }
KERNEL load16(float4 *in, float *out, u32 stride, u32 size) { loads(in, out, stride, size); }

template <class T> __device__ void stores(T *out, u32 stride, u32 size) {
    for (int row = 0; row < 4; row++) out[place(row, stride, size)] = T{1};
}
KERNEL store4(float *out, u32 stride, u32 size) { stores(out, stride, size); }
KERNEL store16(float4 *out, u32 stride, u32 size) { stores(out, stride, size); }

// Runs of `run` lanes stay together.
__device__ u32 anywhere(int row, u32 run, u32 size) {
    u32 i = place(row, 1, 0);
    return mix(i & -run) * run + (i & run - 1) & size - 1;
}

KERNEL random_load(float *in, float *out, u32 run, u32 size) {
    float sum = 0;
    for (int row = 0; row < 4; row++) sum += in[anywhere(row, run, size)];
    keep(out, sum);
}

KERNEL random_store(float *out, u32 run, u32 size) {
    for (int row = 0; row < 4; row++) out[anywhere(row, run, size)] = 1;
}

// Each block reads a part of its own, again and again.
KERNEL reread(float *in, float *out, u32 passes, u32 part) {
    float sum = 0;
#pragma unroll 1
    for (u32 pass = 0; pass < passes; pass++)
#pragma unroll 4
        for (u32 i = threadIdx.x; i < part; i += blockDim.x) sum += in[blockIdx.x * part + i];
    keep(out, sum);
}

// Each thread walks along a row of its own.
KERNEL walk(float *in, float *out, u32 length, u32 pitch) {
    float sum = 0;
    for (u32 i = 0; i < length; i++) sum += in[u64(global_id()) * pitch + i];
    keep(out, sum);
}

KERNEL walk_store(float *out, u32 length, u32 pitch) {
    for (u32 i = 0; i < length; i++) out[u64(global_id()) * pitch + i] = 1;
}

KERNEL walk_copy(float *in, float *out, u32 length, u32 pitch) {
    for (u32 i = 0; i < length; i++) out[u64(global_id()) * pitch + i] = in[u64(global_id()) * pitch + i];
}

// The same, with a lookup in a small table for each element.
KERNEL walk_lookup(u32 *in, float *table, float *out, u32 length, u32 pitch) {
    float sum = 0;
    for (u32 i = 0; i < length; i++) sum += table[in[u64(global_id()) * pitch + i]];
    keep(out, sum);
}

// Neighbouring threads go down a column of a matrix, an element each.
__device__ u64 down(u32 rows, u32 pitch) { return u64(global_id() % rows) * pitch + global_id() / rows; }
KERNEL column_load(float *in, float *out, u32 rows, u32 pitch) { keep(out, in[down(rows, pitch)]); }
KERNEL column_store(float *out, u32 rows, u32 pitch) { out[down(rows, pitch)] = 1; }
KERNEL column_copy(float *in, float *out, u32 rows, u32 pitch) { out[down(rows, pitch)] = in[down(rows, pitch)]; }
KERNEL column_update(float *values, u32 rows, u32 pitch) { values[down(rows, pitch)] += 1; }

// Each element is taken once, and neighbouring threads are `stride` apart, which is odd.
__device__ u32 far(u32 stride, u32 size) { return global_id() * stride & size - 1; }
KERNEL far_load(float *in, float *out, u32 stride, u32 size) { keep(out, in[far(stride, size)]); }
KERNEL far_store(float *out, u32 stride, u32 size) { out[far(stride, size)] = 1; }
KERNEL far_copy(float *in, float *out, u32 stride, u32 size) { out[far(stride, size)] = in[far(stride, size)]; }
KERNEL far_update(float *values, u32 stride, u32 size) { values[far(stride, size)] += 1; }

// Each thread takes a run of elements, as in `walk`, but one launch takes only the first of each.
KERNEL field_copy(float *in, float *out, u32 pitch) { out[u64(global_id()) * pitch] = in[u64(global_id()) * pitch]; }
KERNEL field_update(float *values, u32 pitch) { values[u64(global_id()) * pitch] += 1; }

// Each load follows a store to its address, unless `offset` says otherwise.
KERNEL update(float *values, u32 passes, u32 offset) {
    for (u32 pass = 0; pass < passes; pass++) values[global_id()] = values[global_id() + offset * pass] + 1;
}

// The buffer holds zeros, but each load has to wait for the last to know it.
KERNEL chase(u32 *in, u32 *out, u32 passes, u32 size) {
    u32 at = 0;
    for (u32 pass = 0; pass < passes; pass++) at = in[at] + pass * 32 & size - 1;
    keep(out, at);
}

KERNEL move4(float *in, float *out) { out[global_id()] = in[global_id()]; }
KERNEL move16(float4 *in, float4 *out) { out[global_id()] = in[global_id()]; }
KERNEL move1(char *in, char *out) { out[global_id()] = in[global_id()]; }

// How many loads a thread has in flight depends on what the compilers may assume.
KERNEL move_loop(float *in, float *out, u32 n) {
    for (u32 i = global_id(); i < n; i += gridDim.x * blockDim.x) out[i] = in[i];
}
KERNEL move_loop_restrict(const float *__restrict__ in, float *__restrict__ out, u32 passes) {
    for (u32 pass = 0; pass < passes; pass++) {
        u32 i = pass * gridDim.x * blockDim.x + global_id();
        out[i] = in[i];
    }
}
KERNEL load_loop(float *in, float *out, u32 n) {
    float sum = 0;
    for (u32 i = global_id(); i < n; i += gridDim.x * blockDim.x) sum += in[i];
    keep(out, sum);
}
KERNEL load_loop_counted(float *in, float *out, int passes) {
    float sum = 0;
    for (int pass = 0; pass < passes; pass++) sum += in[pass * int(gridDim.x * blockDim.x) + int(global_id())];
    keep(out, sum);
}

// How far memory and arithmetic overlap.
KERNEL move_and_fma(float *in, float *out, u32 passes, float c) {
    float x = in[global_id()];
#pragma unroll 1
    for (u32 pass = 0; pass < passes; pass++)
        for (int k = 0; k < 16; k++) x = x * c + c;
    out[global_id()] = x;
}

KERNEL shared_and_fma(float *out, u32 passes, u32 steps, float c) {
    __shared__ float values[1024];
    for (u32 i = threadIdx.x; i < 1024; i += blockDim.x) values[i] = 0;
    __syncthreads();
    float x = 0;
#pragma unroll 1
    for (u32 pass = 0; pass < passes; pass++) {
        for (int k = 0; k < 16; k++) x += values[threadIdx.x + pass % 8 + 32 * k];
#pragma unroll 1
        for (u32 step = 0; step < steps; step++)
            for (int k = 0; k < 16; k++) x = x * c + c;
    }
    keep(out, x);
}

// A check in each pass keeps the compilers from moving loads up.
KERNEL load_loop_checked(float *in, float *out, u32 passes, u32 size) {
    float sum = 0;
    for (u32 pass = 0; pass < passes; pass++) {
        u32 i = pass * gridDim.x * blockDim.x + global_id();
        if (i >= size) __trap();
        sum += in[i];
    }
    keep(out, sum);
}

// ---- Atomics. Runs of `run` lanes share an address, and the addresses wrap at `size`.

#define ATOMICS(name, T, update) \
    KERNEL global_##name(T *at, u32 run, u32 stride, u32 size) { \
        [[maybe_unused]] T x = threadIdx.x, *p = at + (global_id() / run * stride & size - 1); \
        update; \
    } \
    KERNEL shared_##name(T *at, u32 passes, u32 run, u32 stride) { \
        __shared__ T values[1024]; \
        for (u32 i = threadIdx.x; i < 1024; i += blockDim.x) values[i] = 0; \
        __syncthreads(); \
        [[maybe_unused]] T x = threadIdx.x, *p = values + threadIdx.x / run * stride % 1024; \
        _Pragma("unroll 4") for (u32 pass = 0; pass < passes; pass++) update; \
        __syncthreads(); \
        keep(at, values[threadIdx.x]); \
    }
ATOMICS(count, u32, atomicAdd(p, 1))
ATOMICS(add_u32, u32, atomicAdd(p, x))
ATOMICS(add_u64, u64, atomicAdd(p, x))
ATOMICS(add_f32, float, atomicAdd(p, x))
ATOMICS(add_f64, double, atomicAdd(p, x))
ATOMICS(max_u32, u32, atomicMax(p, x))
ATOMICS(fetch_u32, u32, keep(at, atomicAdd(p, x & 2)))

// The compiler can see that all lanes have one address.
KERNEL one_count(u32 *at) { atomicAdd(at, 1); }
KERNEL one_add_u32(u32 *at) { atomicAdd(at, threadIdx.x); }
KERNEL one_add_f32(float *at) { atomicAdd(at, float(threadIdx.x)); }
KERNEL lane_add_f32(float *at) { if (threadIdx.x % 32 == 0) atomicAdd(at, 1.0f); }
KERNEL random_count(u32 *at, u32 size) { atomicAdd(at + (mix(global_id()) & size - 1), 1); }
KERNEL random_add_f32(float *at, u32 size) { atomicAdd(at + (mix(global_id()) & size - 1), 1.0f); }
KERNEL runs_add_f32(float *at, u32 run, u32 size) {
    for (int row = 0; row < 4; row++) atomicAdd(at + anywhere(row, run, size), 1.0f);
}

// Each warp of a block adds to the same tile, 4 rows of 8, in a matrix `cols` wide.
KERNEL tile_add_f32(float *at, u32 cols, u32 size) {
    u32 lane = threadIdx.x % 32, left = blockIdx.x * 8;
    atomicAdd(at + ((left / cols * 4 + lane / 8) * cols + left % cols + lane % 8 & size - 1), 1.0f);
}

// ---- Tensor cores and copies in the background.

#define MMA(name, CHAINS, shape) \
    KERNEL name(float *out, u32 passes, u32 c) { \
        float d[CHAINS][4] = {}, sum = 0; \
        _Pragma("unroll 1") for (u32 pass = 0; pass < passes; pass++) \
            _Pragma("unroll") for (int k = 0; k < 8; k++) { \
                float *s = d[k % CHAINS]; \
                asm volatile("mma.sync.aligned." shape " {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};" \
                             : "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3]) : "r"(c * (threadIdx.x + 1))); \
            } \
        for (int k = 0; k < CHAINS; k++) sum += d[k][0] + d[k][1] + d[k][2] + d[k][3]; \
        keep(out, sum); \
    }
MMA(mma_bf16, 8, "m16n8k16.row.col.f32.bf16.bf16.f32")
MMA(mma_bf16_chain, 1, "m16n8k16.row.col.f32.bf16.bf16.f32")
MMA(mma_tf32, 8, "m16n8k8.row.col.f32.tf32.tf32.f32")

__device__ u32 shared_address(const void *p) { return __cvta_generic_to_shared(p); }

#define EIGHT(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), "+f"(d[i + 7])
KERNEL wgmma_bf16(float *out, u32 passes) {
    __shared__ __align__(1024) u32 tiles[6144];
    for (u32 i = threadIdx.x; i < 6144; i += blockDim.x) tiles[i] = mix(i) & 0xbfffbfff | 0x3c003c00;
    asm volatile("fence.proxy.async;");
    __syncthreads();
    u64 a = 1ull << 62 | 64ull << 32 | 1 << 16 | (shared_address(tiles) & 0x3ffff) >> 4;
    float d[64] = {}, sum = 0;
#pragma unroll 1
    for (u32 pass = 0; pass < passes; pass++) {
        asm volatile("wgmma.fence.sync.aligned;");
#pragma unroll
        for (int k = 0; k < 4; k++)
            asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {"
                         "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,"
                         "%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,"
                         "%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
                         "}, %64, %65, 1, 1, 1, 0, 0;"
                         : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24), EIGHT(32), EIGHT(40), EIGHT(48), EIGHT(56)
                         : "l"(a + 2 * k), "l"(a + 512 + 2 * k));
        asm volatile("wgmma.commit_group.sync.aligned;");
        asm volatile("wgmma.wait_group.sync.aligned 0;" : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24), EIGHT(32), EIGHT(40), EIGHT(48), EIGHT(56));
    }
    for (int k = 0; k < 64; k++) sum += d[k];
    keep(out, sum);
}

// Keeps three copies of 16 bytes a thread in flight.
KERNEL async_copies(float4 *in, u32 passes, u32 size) {
    __shared__ float4 stages[4][256];
    for (u32 pass = 0; pass < passes; pass++) {
        float4 *from = in + (pass * gridDim.x * blockDim.x + global_id() & size - 1);
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(&stages[pass % 4][threadIdx.x])), "l"(from));
        asm volatile("cp.async.commit_group;");
        asm volatile("cp.async.wait_group 2;");
    }
    asm volatile("cp.async.wait_all;");
}

// One thread has TMA fetch `bytes` at a time, up to 16 KiB, and waits for each.
KERNEL bulk_copies(char *in, u32 passes, u32 bytes, u32 size) {
    __shared__ __align__(128) char stage[16384];
    __shared__ u64 landed;
    u32 bar = shared_address(&landed);
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(bar));
    asm volatile("fence.proxy.async;");
#pragma unroll 1
    for (u32 pass = 0; pass < passes; pass++) {
        char *from = in + ((pass * gridDim.x + blockIdx.x) * bytes & size - 1);
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(bar), "r"(bytes));
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                     ::"r"(shared_address(stage)), "l"(from), "r"(bytes), "r"(bar));
        for (u32 done = 0; !done;)
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                         : "=r"(done) : "r"(bar), "r"(pass & 1));
    }
}
