// Kernels for the published error. None of the estimate's constants comes from these.

// For the macros and the sums, and so that there is one module.
#include "judged.cu"

KERNEL blend_rows(const float *a, const float *b, float *c, int n) { c[Y * n + X] = (a[Y * n + X] + b[Y * n + X]) / 2; }
KERNEL blend_columns(const float *a, const float *b, float *c, int n) { c[X * n + Y] = (a[X * n + Y] + b[X * n + Y]) / 2; }

KERNEL reverse_bits(const float2 *a, float2 *b, int bits) { b[__brev(X) >> 32 - bits] = a[X]; }

KERNEL swap_axes(const float *a, float *b, int n) { b[(X * n + Y) * n + Z] = a[(Z * n + Y) * n + X]; }

KERNEL smooth_rows(const float *a, float *b, int length) {
    float mean = 0;
    for (int k = X * length; k < (X + 1) * length; k++) b[k] = mean = 0.9f * mean + 0.1f * a[k];
}

KERNEL smooth_columns(const float *a, float *b, int length) {
    float mean = 0;
    for (int k = 0, n = gridDim.x * blockDim.x; k < length; k++) b[k * n + X] = mean = 0.9f * mean + 0.1f * a[k * n + X];
}

struct Particle { float place[3], speed[3], rest[10]; };
KERNEL drift_structs(Particle *all) {
    for (int d = 0; d < 3; d++) all[X].place[d] += 0.1f * all[X].speed[d];
}

KERNEL drift_arrays(float *places, const float *speeds) {
    for (int d = 0, n = gridDim.x * blockDim.x; d < 3; d++) places[d * n + X] += 0.1f * speeds[d * n + X];
}

KERNEL exchange(const unsigned *places, const float *a, float *b) { b[places[X]] = 2 * a[places[X]]; }

KERNEL embed(const unsigned *tokens, const float *table, float *out, int width) {
    for (int k = threadIdx.x; k < width; k += blockDim.x) out[blockIdx.x * width + k] = table[tokens[blockIdx.x] * width + k];
}

KERNEL rank_pages(const unsigned *links, const float *ranks, float *next, int each) {
    float sum = 0;
    for (int k = 0; k < each; k++) sum += ranks[links[X * each + k]];
    next[X] = 0.15f + 0.85f * sum / each;
}

KERNEL rank_pages_by_columns(const unsigned *links, const float *ranks, float *next, int each) {
    float sum = 0;
    for (int k = 0; k < each; k++) sum += ranks[links[k * gridDim.x * blockDim.x + X]];
    next[X] = 0.15f + 0.85f * sum / each;
}

KERNEL pool(const float *a, float *b, int n) {
    const float *at = a + 2 * Y * 2 * n + 2 * X;
    b[Y * n + X] = fmaxf(fmaxf(at[0], at[1]), fmaxf(at[2 * n], at[2 * n + 1]));
}

KERNEL life(const unsigned char *a, unsigned char *b, int n) {
    int around = 0;
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++) around += a[(Y + y & n - 1) * n + (X + x & n - 1)];
    b[Y * n + X] = around == 3 || around == 4 && a[Y * n + X];
}

KERNEL butterflies(float2 *a, int span) {
    int k = X % span, i = (X - k) * 2 + k;
    float s, c;
    sincospif(-float(k) / span, &s, &c);
    float2 p = a[i], q = a[i + span], t = {c * q.x - s * q.y, s * q.x + c * q.y};
    a[i] = {p.x + t.x, p.y + t.y};
    a[i + span] = {p.x - t.x, p.y - t.y};
}

KERNEL distances(const double *latitudes, const double *longitudes, double *out) {
    double north = sin((latitudes[X] - 0.9) / 2), east = sin(longitudes[X] / 2);
    out[X] = 2 * asin(sqrt(north * north + cos(latitudes[X]) * 0.62 * east * east));
}

KERNEL shorten_paths(float *lengths, int n, int via) {
    float other = lengths[Y * n + via] + lengths[via * n + X];
    if (other < lengths[Y * n + X] && X != via && Y != via) lengths[Y * n + X] = other;
}

KERNEL root_mean_square(const __half2 *a, __half2 *b, int pairs) {
    float sum = 0;
    for (int k = threadIdx.x; k < pairs; k += blockDim.x) {
        float2 x = __half22float2(a[blockIdx.x * pairs + k]);
        sum += x.x * x.x + x.y * x.y;
    }
    __half2 scale = __float2half2_rn(rsqrtf(block_sum(sum) / (2 * pairs)));
    for (int k = threadIdx.x; k < pairs; k += blockDim.x) b[blockIdx.x * pairs + k] = a[blockIdx.x * pairs + k] * scale;
}

KERNEL keep_large(const float *a, float *kept, unsigned *count, float least) {
    if (a[X] > least) kept[atomicAdd(count, 1) % (1 << 24)] = a[X];
}
