// What the device says of itself, and of its errors. device.txt is what an H100 printed, from
// `nvcc -arch=sm_90 device.cu && ./a.out` with CUDA 13.0.
#include "parts.h"

__global__ void nothing() {}

void attributes() {
    for (int number = 0; number < 150; number++) {
        // Where the card is plugged in differs from machine to machine.
        if (number == 33 || number == 34 || number == 50 || number == 134) continue;
        int value = -1, status = cudaDeviceGetAttribute(&value, (cudaDeviceAttr)number, 0);
        printf("  %d -> %d, %d\n", number, status, value);
    }
}

void properties() {
    cudaDeviceProp p;
    cudaGetDeviceProperties(&p, 0);
    p.pciBusID = p.pciDeviceID = p.pciDomainID = p.hostNumaId = 0;
    for (int *word = (int *)&p.sharedMemPerBlock; word < p.reserved; word++) printf(" %d", *word);
    puts("");
}

void errors() {
    for (int code = 0; code < 1000; code++) {
        const char *name = "-", *runtime = cudaGetErrorName((cudaError_t)code);
        bool is_drivers = !DRIVER(cuGetErrorName)((CUresult)code, &name);
        if (is_drivers || *runtime == 'c') printf("  %d %s %s: %s\n", code, is_drivers ? name : "-", runtime, cudaGetErrorString((cudaError_t)code));
    }
}

void peers() {
    CUcontext first, second; int value = -1;
    ASK(cudaDeviceEnablePeerAccess(0, 0)); ASK(cudaDeviceEnablePeerAccess(1, 0));
    ASK(cudaDeviceDisablePeerAccess(0)); ASK(cudaDeviceDisablePeerAccess(1));
    ASK(cudaDeviceGetP2PAttribute(&value, cudaDevP2PAttrAccessSupported, 0, 0));
    DRIVER(cuCtxGetCurrent)(&first);
    ASK_DRIVER(cuCtxEnablePeerAccess, first, 0); ASK_DRIVER(cuCtxDisablePeerAccess, first);
    DRIVER(cuCtxCreate)(&second, nullptr, 0, 0);
    ASK_DRIVER(cuCtxEnablePeerAccess, first, 0); ASK_DRIVER(cuCtxDisablePeerAccess, first);
}

void limits() {
    size_t value; int count; cudaStream_t stream; cudaStreamAttrValue setting = {};
    ASK(cudaDeviceSetLimit(cudaLimitStackSize, 1 << 20)); ASK(cudaDeviceSetLimit(cudaLimitStackSize, 1000));
    cudaDeviceGetLimit(&value, cudaLimitStackSize); SHOW(value);
    ASK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1000)); cudaDeviceGetLimit(&value, cudaLimitMallocHeapSize); SHOW(value);
    ASK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 9000001)); cudaDeviceGetLimit(&value, cudaLimitMallocHeapSize); SHOW(value);
    ASK(cudaCtxResetPersistingL2Cache());
    cudaStreamCreate(&stream); setting.syncPolicy = cudaSyncPolicySpin;
    ASK(cudaStreamSetAttribute(stream, cudaStreamAttributeSynchronizationPolicy, &setting)); setting = {};
    ASK(cudaStreamGetAttribute(stream, cudaStreamAttributeSynchronizationPolicy, &setting)); SHOW(setting.syncPolicy);
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension}; cluster.val.clusterDim = {16, 1, 1};
    cudaLaunchConfig_t config = {16, 32, 0, 0, &cluster, 1};
    ASK(cudaLaunchKernelEx(&config, nothing));
    config.numAttrs = 0; ASK(cudaOccupancyMaxPotentialClusterSize(&count, nothing, &config)); SHOW(count);
}

int main(int argc, char **argv) { return run(argc, argv, {PART(attributes), PART(properties), PART(errors), PART(peers), PART(limits)}); }
