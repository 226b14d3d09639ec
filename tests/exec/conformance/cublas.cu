// cuBLAS's products, on small whole numbers so that no order of adding rounds. cublas.txt is what an H100
// printed, from `nvcc -arch=sm_90 cublas.cu -lcublas && ./a.out` with CUDA 13.0, less the lines that cuBLAS itself prints.
#include <cublas_v2.h>
#include <cmath>
#include "parts.h"

const int M = 3, N = 2, K = 4, LD = 5, EACH = 20;
const cublasOperation_t PLAIN = CUBLAS_OP_N, TURNED = CUBLAS_OP_T;
cublasHandle_t handle;

template <class T> T *filled(int seed) {
    T *values;
    cudaMallocManaged(&values, 2 * EACH * sizeof(T));
    for (int i = 0; i < 2 * EACH; i++) values[i] = T(float((i * seed + 3) % 7 - 3));
    return values;
}
template <class T> void show(T *values) {
    cudaDeviceSynchronize();
    for (int i = 0; i < 2 * EACH; i++) printf(" %g", double(float(values[i])) + 0.0);
    puts("");
}

void products() {
    ASK(cublasCreate(&handle));
    float alpha = 2, beta = -1, zero = 0, *a = filled<float>(1), *b = filled<float>(2), *c = filled<float>(3);
    for (auto left : {PLAIN, TURNED}) for (auto right : {PLAIN, TURNED}) { cublasSgemm(handle, left, right, M, N, K, &alpha, a, LD, b, LD, &beta, c, LD); show(c); }
    c[0] = NAN; ASK(cublasSgemm(handle, PLAIN, PLAIN, M, N, K, &alpha, a, LD, b, LD, &zero, c, LD)); show(c);
    ASK(cublasSgemm(handle, PLAIN, PLAIN, M, N, 0, &alpha, a, LD, b, LD, &beta, c, LD)); show(c);
    ASK(cublasSgemmStridedBatched(handle, TURNED, PLAIN, M, N, K, &alpha, a, LD, EACH, b, LD, 0, &beta, c, LD, EACH, 2)); show(c);
    float **lists; cudaMallocManaged(&lists, 48);
    lists[0] = a; lists[1] = a + EACH; lists[2] = b + EACH; lists[3] = b; lists[4] = c; lists[5] = c + EACH;
    ASK(cublasSgemmBatched(handle, PLAIN, TURNED, M, N, K, &alpha, lists, LD, lists + 2, LD, &beta, lists + 4, LD, 2)); show(c);
    ASK(cublasSgemv(handle, PLAIN, M, K, &alpha, a, LD, b, 2, &beta, c, 1)); show(c);
    ASK(cublasSgemv(handle, TURNED, M, K, &alpha, a, LD, b, 1, &beta, c, 3)); show(c);
    double one = 1, *d = filled<double>(3);
    ASK(cublasDgemm(handle, PLAIN, PLAIN, M, N, K, &one, filled<double>(1), LD, filled<double>(2), LD, &one, d, LD)); show(d);
    __half half = 0.5f, *h = filled<__half>(3); __nv_bfloat16 *brain = filled<__nv_bfloat16>(3);
    ASK(cublasHgemm(handle, PLAIN, PLAIN, M, N, K, &half, filled<__half>(1), LD, filled<__half>(2), LD, &half, h, LD)); show(h);
    ASK(cublasGemmEx(handle, PLAIN, PLAIN, M, N, K, &alpha, h, CUDA_R_16F, LD, h, CUDA_R_16F, LD, &beta, c, CUDA_R_32F, LD, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT)); show(c);
    ASK(cublasGemmStridedBatchedEx(handle, PLAIN, PLAIN, M, N, K, &alpha, filled<__nv_bfloat16>(1), CUDA_R_16BF, LD, EACH, filled<__nv_bfloat16>(2), CUDA_R_16BF, LD, EACH, &beta, brain, CUDA_R_16BF, LD, EACH, 2, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT)); show(brain);
    ASK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    ASK(cublasSgemm(handle, PLAIN, PLAIN, M, N, K, a + 1, a, LD, b, LD, a + 2, c, LD)); show(c);
    ASK(cublasDestroy(handle));
}

void refusals() {
    cublasCreate(&handle);
    float one = 1, *a = filled<float>(1), *c = filled<float>(3);
    ASK(cublasSgemm(nullptr, PLAIN, PLAIN, M, N, K, &one, a, LD, a, LD, &one, c, LD));
    ASK(cublasSgemm(handle, PLAIN, PLAIN, -1, N, K, &one, a, LD, a, LD, &one, c, LD));
    ASK(cublasSgemm(handle, PLAIN, PLAIN, 0, N, K, &one, a, LD, a, LD, &one, c, LD));
    ASK(cublasSgemm(handle, PLAIN, PLAIN, M, N, K, &one, a, M - 1, a, LD, &one, c, LD));
    ASK(cublasSgemm(handle, TURNED, PLAIN, M, N, K, &one, a, M, a, LD, &one, c, LD));
    ASK(cublasSgemm(handle, PLAIN, PLAIN, M, N, K, &one, a, LD, a, LD, &one, c, M - 1));
    ASK(cublasSgemm(handle, (cublasOperation_t)7, PLAIN, M, N, K, &one, a, LD, a, LD, &one, c, LD));
    ASK(cublasGemmEx(handle, PLAIN, PLAIN, M, N, K, &one, a, CUDA_R_16F, LD, a, CUDA_R_32F, LD, &one, c, CUDA_R_32F, LD, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    for (int code : {0, 1, 3, 7, 8, 11, 13, 14, 15, 16}) printf("  %s: %s\n", cublasGetStatusName((cublasStatus_t)code), cublasGetStatusString((cublasStatus_t)code));
}

int main(int argc, char **argv) { return run(argc, argv, {PART(products), PART(refusals)}); }
