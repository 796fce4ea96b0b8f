// A whole program, for `ptxlens exec`. The kernel lacks `if (i < n)`, and the last block overruns.
#include <cstdio>

__global__ void scale(float* data, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = 2.0f * i / n;
}

int main() {
    const int n = 1000;
    float *data, last;
    cudaMalloc(&data, n * sizeof(float));
    scale<<<(n + 255) / 256, 256>>>(data, n);
    cudaMemcpy(&last, data + n - 1, sizeof(float), cudaMemcpyDeviceToHost);
    printf("%g\n", last);
    return cudaFree(data);
}
