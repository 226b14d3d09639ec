// A kernel from NVRTC fills a matrix, and cuBLAS squares it. Virtual memory is here too, as it needs -lcuda.
#include <cublas_v2.h>
#include <cuda.h>
#include <dlfcn.h>
#include <nvrtc.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

const char *mistake;
bool is(const char *name) { return !strcmp(mistake, name); }

// A cubin has no PTX in it, unless NVRTC is asked for lines.
CUfunction compile(decltype(nvrtcCompileProgram) *translate) {
    const char *option = "-arch=sm_90", *source = "extern \"C\" __global__ void fill(float *to, float x) { to[threadIdx.x] = x; }";
    nvrtcProgram program; size_t size; CUmodule module; CUfunction function;
    nvrtcCreateProgram(&program, source, "fill.cu", 0, nullptr, nullptr);
    translate(program, 1, &option);
    nvrtcGetCUBINSize(program, &size);
    std::vector<char> cubin(size);
    nvrtcGetCUBIN(program, cubin.data());
    cuModuleLoadData(&module, cubin.data());
    cuModuleGetFunction(&function, module, "fill");
    return function;
}

// Physical memory keeps its bytes when it is mapped somewhere else.
void move_a_mapping() {
    const size_t SIZE = 2 << 20;
    CUmemAllocationProp kind{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle physical; CUdeviceptr range; int value = 0;
    cuMemCreate(&physical, SIZE, &kind, 0);
    cuMemAddressReserve(&range, 2 * SIZE, 0, 0, 0);
    for (CUdeviceptr at : {range, range + SIZE}) {
        cuMemMap(at, SIZE, 0, physical, 0);
        if (!is("no-access")) cuMemSetAccess(at, SIZE, &access, 1);
        at == range ? cuMemsetD32(at, 7, 1) : cuMemcpyDtoH(&value, at, 4);  // no-access: out-of-bounds
        if (cuCtxSynchronize()) exit(0);
        cuMemUnmap(at, SIZE);
    }
    if (value != 7 || cuMemRelease(physical) || cuMemAddressFree(range, 2 * SIZE)) abort();
}

int main(int, char **arguments) {
    mistake = arguments[1];
    float *a, *c, one = 1, beta = is("reads-c"), result[4];
    cudaMalloc(&a, 16);
    cudaMalloc(&c, 16);
    move_a_mapping();
    cudaStream_t apart;
    cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
    compile(nvrtcCompileProgram);
    void *opened = dlopen(CUDA_VERSION < 13000 ? "libnvrtc.so.12" : "libnvrtc.so.13", RTLD_NOW);
    CUfunction fill = compile((decltype(nvrtcCompileProgram) *)dlsym(opened, "nvrtcCompileProgram"));
    if (is("double")) {
        double wide = 2.5;
        void *wrong[] = {&a, &wide};
        return cuLaunchKernel(fill, 1, 1, 1, 4, 1, 1, 0, 0, wrong, nullptr);  // double: wrong-arguments
    }
    float value = 3;
    void *given[] = {&a, &value};
    cuLaunchKernel(fill, 1, 1, 1, 4, 1, 1, 0, is("other-stream") ? apart : 0, given, nullptr);

    cublasHandle_t handle;
    cublasCreate(&handle);
    int depth = is("too-deep") ? 3 : 2, leading = is("short-columns") ? 1 : depth;
    auto plain = CUBLAS_OP_N;
    cublasSgemm(handle, plain, plain, 2, 2, depth, &one, a, 2, a, leading, &beta, c, 2);  // other-stream: stream-race, too-deep: out-of-bounds, short-columns: invalid-call, reads-c: uninitialised
    cublasGetMatrix(2, 2, sizeof(float), c, 2, result, 2);
    cublasDestroy(handle);
    cudaFree(a);
    cudaFree(c);
    puts(result[3] == 18 ? "right" : "wrong");
}
