// How often a kernel on a non-blocking stream overtakes a plain cudaMemcpy from pageable memory, by its size.
// uploads.txt is what an H100 printed, from `nvcc -arch=sm_90 uploads.cu && ./a.out` with CUDA 13.0.
#include <cstdio>
#include <vector>

__global__ void check(const int *last, int wanted, int *stale) { *stale += *last != wanted; }

int main() {
    const int TRIES = 2000;
    int *buffer, *stale;
    cudaStream_t stream;
    cudaMalloc(&buffer, 4 << 20);
    cudaMallocHost(&stale, 4);
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    for (int bytes : {4, 1 << 10, 4 << 10, 16 << 10, 32 << 10, 64 << 10, 65 << 10, 128 << 10, 256 << 10, 1 << 20, 4 << 20}) {
        std::vector<int> values(bytes / 4);
        *stale = 0;
        for (int turn = 1; turn <= TRIES; turn++) {
            values.back() = turn;
            cudaMemcpy(buffer, values.data(), bytes, cudaMemcpyHostToDevice);
            check<<<1, 1, 0, stream>>>(buffer + values.size() - 1, turn, stale);
            cudaDeviceSynchronize();
        }
        printf("%d bytes: %d of %d\n", bytes, *stale, TRIES);
    }
}
