// Each mode plants one fault or one cost. `correct` has the same kernels with neither.
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <string>

extern "C" {
__global__ void scale(float *out, const float *in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 2 * in[i];
}

__global__ void count(int *total, bool is_atomic) {
  if (threadIdx.x > 0) return;
  if (is_atomic) atomicAdd(total, 1); else *total += 1;
}

// What it loads beyond `n` changes nothing.
__global__ void masked(int *out, const int *in, int n) {
  int value = in[threadIdx.x];
  out[threadIdx.x] = value * (int)(threadIdx.x < n);
}

__global__ void gather(float *out, const int *rows) {
  __shared__ float table[1024];
  for (int i = threadIdx.x; i < 1024; i += 32) table[i] = i;
  __syncthreads();
  out[threadIdx.x] = table[rows[threadIdx.x]];
}

__global__ void transpose(float *out, const float *in) {
  __shared__ float tile[32][32];
  tile[threadIdx.y][threadIdx.x] = in[threadIdx.y * 32 + threadIdx.x];
  __syncthreads();
  out[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

__global__ void fetch(float *out, const float *in, const int *index) { *out = in[*index]; }

__global__ void print(const float *in) { printf("%g\n", *in); }

__global__ void free_twice() {
  void *volatile pointer = malloc(4);
  free(pointer);
  free(pointer);
}

struct Fields { unsigned low : 3, high : 29; };
__global__ void set_field(Fields *fields) { fields->low = 5; }

// Three bytes of each pair are padding, which a copy may carry along but a sum may not use.
struct __align__(8) Pair { char tag; int value; };
__global__ void set_pairs(volatile Pair *pairs) { pairs[threadIdx.x].tag = 1, pairs[threadIdx.x].value = 2; }
__global__ void reverse(Pair *out, const Pair *in) {
  __shared__ Pair staged[4];
  staged[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = staged[3 - threadIdx.x];
}
__global__ void reverse_sums(int *out, const int2 *in) {
  __shared__ int staged[4];
  int2 words = in[threadIdx.x];
  staged[threadIdx.x] = words.x + words.y;
  __syncthreads();
  out[threadIdx.x] = staged[3 - threadIdx.x];
}

// It is long enough for its repeats to run without the sanitizer.
__global__ void stir(int *out, const int *in, const int *index) {
  int value = in[*index];
  for (int i = 0; i < 5000; i++) value = value * value + i;
  out[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

// Each block moves its element down to that of the block before, once that one has read it.
__global__ void shift(int *data, volatile int *flags) {
  __shared__ int kept;
  kept = data[blockIdx.x];
  __syncthreads();
  flags[blockIdx.x] = 1;
  if (blockIdx.x == 0) return;
  while (!flags[blockIdx.x - 1]) {}
  data[blockIdx.x - 1] = kept;
}

// A branch on the unwritten key decides nothing.
__global__ void look_ahead(int *out, const int *keys, int n) {
  __shared__ volatile int scratch;
  if (keys[n] < 0) scratch = 1; else __syncwarp();
  *out = n;
}
}

void run_other_kernels(const std::string &mode, float *out, float *in) {
  int *fresh, *index;
  cudaMalloc(&fresh, 40);
  cudaMalloc(&index, 4);
  auto set_index = [&](int value) { cudaMemcpy(index, &value, 4, cudaMemcpyHostToDevice); };
  if (mode == "wrap") set_index(INT_MIN), fetch<<<1, 1>>>(out, (float *)fresh, index);
  if (mode == "print") print<<<1, 1>>>((float *)fresh);
  if (mode == "copy") cudaMemcpy(in, fresh, 4, cudaMemcpyDeviceToDevice), set_index(0), fetch<<<1, 1>>>(out, in, index);
  if (mode == "free") free_twice<<<1, 1>>>();
  if (mode == "field") set_field<<<1, 1>>>((Fields *)fresh);
  if (mode == "padding" || mode == "sums") set_pairs<<<1, 4>>>((Pair *)fresh);
  if (mode == "padding") reverse<<<1, 4>>>((Pair *)out, (Pair *)fresh);
  if (mode == "sums") reverse_sums<<<1, 4>>>((int *)out, (int2 *)fresh);
  if (mode == "ahead") look_ahead<<<1, 1>>>(index, fresh, 0);
  if (mode == "shift" || mode == "late") cudaMemset(fresh, 0, 40);
  if (mode == "shift") shift<<<10, 1>>>((int *)in, fresh);
  if (mode == "late") {
    int *results;
    cudaMalloc(&results, 4 << 15);
    for (int i = 5; i <= 10; i++) set_index(i), stir<<<128, 256>>>(results, fresh, index);
    cudaFree(results);
  }
  cudaFree(fresh);
  cudaFree(index);
}

int main(int, char **arguments) {
  const std::string mode = arguments[1];
  const int n = 1024;
  float *in, *out, host[n];
  int *numbers, rows[32];
  for (int i = 0; i < n; i++) host[i] = i;
  for (int i = 0; i < 32; i++) rows[i] = mode == "conflict" ? 32 * i : i;
  cudaMalloc(&in, sizeof host);
  cudaMalloc(&out, sizeof host - 4 * (mode == "overrun"));
  cudaMalloc(&numbers, 2 * sizeof rows);
  cudaMemcpy(in, host, sizeof host - 4 * (mode == "unwritten"), cudaMemcpyHostToDevice);
  cudaMemcpy(numbers, rows, sizeof rows, cudaMemcpyHostToDevice);
  if (mode == "freed") cudaFree(in);

  for (int i = 0; i < (mode == "repeat" ? 10 : 1); i++) scale<<<n / 128, 128>>>(out, mode == "host" ? host : in, n);
  gather<<<1, 32>>>(out, numbers);
  masked<<<1, 64>>>((int *)out, numbers, 32);
  for (int i = 0; i < 3; i++) count<<<5, 32>>>(numbers, mode != "race");
  cudaMemcpy(rows, numbers, sizeof rows, cudaMemcpyDeviceToHost);
  printf("counted %d\n", rows[0]);
  if (mode == "transpose") {
    transpose<<<1, dim3(32, 32)>>>(out, in);
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    printf("transposed %g\n", host[1]);
  }
  run_other_kernels(mode, out, in);
  printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
  if (mode != "leak") cudaFree(out);
  cudaFree(in);
  cudaFree(numbers);
  return mode == "fail" ? 7 : 0;
}
