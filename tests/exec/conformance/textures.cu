// Samples textures of many kinds, and prints a hash of the bits. textures.txt is what an H100 printed, from
// `nvcc -arch=sm_90 textures.cu && ./a.out` with CUDA 13.0. With DUMP=FOLDER it keeps more samples there, whole.
#include <cuda_fp16.h>
#include <cmath>
#include <string>
#include <vector>
#include "parts.h"

enum Shape { LINE, PLANE, VOLUME, LAYERS, CUBE, GATHER, PITCHED, LINEAR };
enum Values { F32, F16, U8, S8, U16, S16, CORNERS_NEAR, CORNERS_FAR, SPREAD, ODD, ODD_F16 };
const char *dump = getenv("DUMP");
unsigned state = 1;
unsigned draw() { state = state * 1664525 + 1013904223; return state >> 8; }
float fraction() { return draw() / 16777216.0f; }

__global__ void sample(cudaTextureObject_t texture, Shape shape, const float4 *places, float4 *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 at = places[i];
    switch (shape) {
        case LINE: out[i] = tex1D<float4>(texture, at.x); break;
        case VOLUME: out[i] = tex3D<float4>(texture, at.x, at.y, at.z); break;
        case LAYERS: out[i] = tex2DLayered<float4>(texture, at.x, at.y, i % 5); break;
        case CUBE: out[i] = texCubemap<float4>(texture, at.x, at.y, at.z); break;
        case GATHER: out[i] = tex2Dgather<float4>(texture, at.x, at.y, 1); break;
        case LINEAR: out[i] = tex1Dfetch<float4>(texture, i % 16 - 2); break;
        default: out[i] = tex2D<float4>(texture, at.x, at.y);
    }
}

void ask(Shape shape, Values values, int mode, int is_linear, int is_normalised, int width = 11) {
    const int count = dump ? 4096 : 256, height = shape == LINE || shape == LINEAR ? 1 : shape == CUBE ? 11 : 6;
    const int depth = shape == CUBE ? 6 : shape == VOLUME || shape == LAYERS ? 4 : 1, texels = width * height * depth;
    bool is_float = values <= F16 || values >= CORNERS_NEAR;
    int bits = values == U8 || values == S8 ? 8 : values == F16 || values == ODD_F16 || !is_float ? 16 : 32, row = width * bits / 2;
    auto format = cudaCreateChannelDesc(bits, bits, bits, bits, is_float ? cudaChannelFormatKindFloat : values == S8 || values == S16 ? cudaChannelFormatKindSigned : cudaChannelFormatKindUnsigned);
    state = 1 + shape + 8 * values;
    std::vector<unsigned char> bytes(texels * bits / 2);
    for (int i = 0; i < 4 * texels; i++) {
        // Each channel is 1 at one corner of every cell, so that a sample shows the filter's weights.
        int x = i / 4 % width, y = i / 4 / width % height, z = i / 4 / width / height;
        float value = values == CORNERS_NEAR || values == CORNERS_FAR ? x % 2 + y % 2 * 2 == i % 4 && z % 2 == values - CORNERS_NEAR : (fraction() - 0.25f) * 3.7f;
        if (values == SPREAD) value *= 1 << draw() % 20;
        const float odd[] = {0.0f, -0.0f, INFINITY, -INFINITY, NAN, 1e-40f, -2e-38f, 3e38f, 3e-6f, -1e-7f, 1, -0.0f};
        if (values >= ODD) value = odd[draw() % 12];
        __half half = value; unsigned whole = draw();
        memcpy(&bytes[i * bits / 8], !is_float ? (void *)&whole : bits == 16 ? (void *)&half : &value, bits / 8);
    }
    cudaResourceDesc resource = {}; cudaArray_t array = nullptr; void *memory = nullptr; size_t pitch;
    if (shape >= PITCHED) {
        cudaMallocPitch(&memory, &pitch, row, height); cudaMemcpy2D(memory, pitch, bytes.data(), row, row, height, cudaMemcpyHostToDevice);
        resource.resType = shape == LINEAR ? cudaResourceTypeLinear : cudaResourceTypePitch2D;
        if (shape == LINEAR) resource.res.linear = {memory, format, size_t(row)}; else resource.res.pitch2D = {memory, format, size_t(width), size_t(height), pitch};
    } else {
        int flags = shape == LAYERS ? cudaArrayLayered : shape == CUBE ? cudaArrayCubemap : shape == GATHER ? cudaArrayTextureGather : 0;
        cudaMalloc3DArray(&array, &format, make_cudaExtent(width, height > 1 ? height : 0, depth > 1 ? depth : 0), flags);
        cudaMemcpy3DParms copy = {}; copy.srcPtr = make_cudaPitchedPtr(bytes.data(), row, width, height);
        copy.dstArray = array; copy.extent = make_cudaExtent(width, height, depth); copy.kind = cudaMemcpyHostToDevice; cudaMemcpy3D(&copy);
        resource.res.array.array = array;
    }
    cudaTextureDesc how = {}; cudaTextureObject_t texture = 0;
    for (auto &each : how.addressMode) each = (cudaTextureAddressMode)mode;
    for (int i = 0; i < 4; i++) how.borderColor[i] = 0.25f * i;
    how.filterMode = (cudaTextureFilterMode)is_linear; how.normalizedCoords = is_normalised; how.readMode = (cudaTextureReadMode)!is_float;
    int status = cudaCreateTextureObject(&texture, &resource, &how, nullptr);
    float4 *places, *out; cudaMallocManaged(&places, 16 * count); cudaMallocManaged(&out, 16 * count);
    // Half of the places are on the edges of texels or of the filter's steps, where rounding shows.
    auto place = [&](int i, int side) {
        float texel = i % 4 == 0 ? int(draw() % (6 * side)) / 2.0f : i % 4 == 1 ? int(draw() % (1536 * side)) / 512.0f : 3 * side * fraction();
        texel = values == CORNERS_NEAR || values == CORNERS_FAR ? texel / 3 : texel - side;
        return shape == CUBE ? texel / side - 0.5f : is_normalised ? texel / side : texel;
    };
    for (int i = 0; i < count; i++) places[i] = {place(i, width), place(i, height), place(i, depth), 0};
    if (!status) sample<<<count / 64, 64>>>(texture, shape, places, out);
    int outcome = cudaDeviceSynchronize(); unsigned hash = 0; char name[40];
    for (int i = 0; i < 4 * count && !status; i++) hash = hash * 31 + ((unsigned *)out)[i];
    sprintf(name, "%d-%d-%d-%d-%d-%d", shape, values, mode, is_linear, is_normalised, width);
    printf("  %s -> %d %d, %08x\n", name, status, outcome, hash);
    if (FILE *file = dump ? fopen((std::string(dump) + "/" + name).c_str(), "wb") : nullptr) {
        fwrite(places, 16, count, file); fwrite(out, 16, count, file); fwrite(bytes.data(), 1, bytes.size(), file); fclose(file);
    }
    if (!status) cudaDestroyTextureObject(texture);
    cudaFreeArray(array); cudaFree(memory); cudaFree(places); cudaFree(out);
}

void addressing() { for (Shape shape : {LINE, PLANE}) for (int mode = 0; mode < 4; mode++) for (int flags = 0; flags < 4; flags++) ask(shape, F32, mode, flags / 2, flags % 2); }
void weights() { for (int normalised : {0, 1}) for (Shape shape : {LINE, PLANE, VOLUME}) ask(shape, CORNERS_NEAR, 1, 1, normalised); ask(VOLUME, CORNERS_FAR, 1, 1, 0); }
void formats() { for (Values values : {F16, U8, S8, U16, S16, SPREAD}) { ask(PLANE, values, 1, 0, 0); for (Shape shape : {LINE, PLANE, VOLUME}) ask(shape, values, 1, 1, 0); } }
void shapes() { for (Shape shape : {VOLUME, LAYERS, CUBE, GATHER, PITCHED, LINEAR}) for (int linear : {0, 1}) for (int mode : {0, 1}) ask(shape, F32, mode, linear, shape != LINEAR); }
void widths() { for (int width : {100, 512, 1000, 3000, 5000, 10000, 20000, 100000}) for (int linear : {0, 1}) ask(PLANE, linear ? CORNERS_NEAR : F32, 1, linear, 1, width); }
void oddities() { for (int linear : {0, 1}) { for (Values values : {ODD, ODD_F16}) ask(PLANE, values, 1, linear, 0); for (Values values : {F16, U8, S8, U16, S16}) ask(PLANE, values, 3, linear, 0); } }

__global__ void poke(cudaSurfaceObject_t surface, int x, int y, cudaSurfaceBoundaryMode mode, int *out) {
    if (mode == cudaBoundaryModeZero) { surf2Dwrite(x + 10 * y, surface, x, y, cudaBoundaryModeZero); *out = surf2Dread<int>(surface, x, y, cudaBoundaryModeZero); }
    if (mode == cudaBoundaryModeClamp) { surf2Dwrite(x + 10 * y, surface, x, y, cudaBoundaryModeClamp); *out = surf2Dread<int>(surface, x, y, cudaBoundaryModeClamp); }
    if (mode == cudaBoundaryModeTrap) *out = surf2Dread<int>(surface, x, y);
}

void surfaces() {
    auto format = cudaCreateChannelDesc<int>(), three = cudaCreateChannelDesc(8, 8, 8, 0, cudaChannelFormatKindUnsigned);
    cudaArray_t array; cudaResourceDesc resource = {}; cudaSurfaceObject_t surface; cudaTextureObject_t texture; cudaTextureDesc how = {};
    int *out, cells[6] = {1, 2, 3, 4, 5, 6}; cudaMallocManaged(&out, 4);
    ASK(cudaMallocArray(&array, &three, 3, 2)); ASK(cudaMallocArray(&array, &format, 0, 2)); ASK(cudaMallocArray(&array, &format, 1 << 20, 2));
    ASK(cudaMallocArray(&array, &format, 3, 2)); resource.res.array.array = array;
    ASK(cudaCreateSurfaceObject(&surface, &resource));
    how.filterMode = cudaFilterModeLinear; ASK(cudaCreateTextureObject(&texture, &resource, &how, nullptr));
    how.readMode = cudaReadModeNormalizedFloat; ASK(cudaCreateTextureObject(&texture, &resource, &how, nullptr));
    ASK(cudaMallocArray(&array, &format, 3, 2, cudaArraySurfaceLoadStore)); resource.res.array.array = array;
    ASK(cudaMemcpy2DToArray(array, 4, 0, cells, 12, 12, 2, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy2DToArray(array, 0, 0, cells, 12, 12, 2, cudaMemcpyHostToDevice));
    ASK(cudaCreateSurfaceObject(&surface, &resource));
    for (auto mode : {cudaBoundaryModeZero, cudaBoundaryModeClamp}) for (int x : {-4, 4, 12}) for (int y : {1, 2}) { poke<<<1, 1>>>(surface, x, y, mode, out); cudaDeviceSynchronize(); SHOW(*out); }
    cudaMemcpy2DFromArray(cells, 12, array, 0, 0, 12, 2, cudaMemcpyDeviceToHost);
    for (int cell : cells) SHOW(cell);
    poke<<<1, 1>>>(surface, 12, 0, cudaBoundaryModeTrap, out); ASK(cudaDeviceSynchronize());
}

int main(int argc, char **argv) { return run(argc, argv, {PART(addressing), PART(weights), PART(formats), PART(shapes), PART(widths), PART(oddities), PART(surfaces)}); }
