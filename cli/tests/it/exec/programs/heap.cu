// Each mode plants one fault in memory that kernels allocate. `correct` has none.
#include <string>

struct Node {
  Node *next;
  char tag;
  __device__ Node(Node *next) : next(next), tag(1) {}
};

__device__ int *rows[64];

extern "C" {
__global__ void make(int length, int first, int past) {
  int *row = rows[32 * blockIdx.x + threadIdx.x] = (int *)malloc(length * sizeof(int));
#pragma unroll 1
  for (int i = first; i < past; i++) row[i] = i;
}

__global__ void sum(int *out, int length) {
  int thread = 32 * blockIdx.x + threadIdx.x, total = 0;
#pragma unroll 1
  for (int i = 0; i < length; i++) total += rows[63 - thread][i];
  out[thread] = total;
}

__global__ void grow(int length) {
  int *&row = rows[32 * blockIdx.x + threadIdx.x], *longer = new int[2 * length];
  memcpy(longer, row, length * sizeof(int));
  free(row);
  row = longer;
}

__global__ void release() { free(rows[32 * blockIdx.x + threadIdx.x]); }

__global__ void list(int *out, int length, bool deletes_first) {
  Node *head = nullptr;
  for (int i = 0; i < length; i++) head = new Node(head);
  int total = 0;
  while (head) {
    volatile Node *node = head;
    total += node->tag;
    head = node->next;
    delete node;
    if (deletes_first) total += node->tag;
  }
  out[threadIdx.x] = total;
}
}

int main(int, char **arguments) {
  const std::string mode = arguments[1];
  int *out, host[64];
  cudaMalloc(&out, sizeof host);
  // The first round spends so many addresses that the second gets them again, in other sizes.
  for (int length : {23, 5}) {
    int is_last = length == 5;
    int first = is_last * ((mode == "unwritten") - (mode == "before"));
    if (!is_last) for (int i = 0; i < 2; i++) make<<<2, 32>>>(16376, 0, 0), release<<<2, 32>>>();
    make<<<2, 32>>>(length + (mode == "copied"), first, length + (is_last && mode == "store"));
    if (mode == "copied") grow<<<2, 32>>>(length + 1);
    if (is_last && mode == "freed") release<<<2, 32>>>(), list<<<1, 32>>>(out, 9, false);
    sum<<<2, 32>>>(out, length + (is_last && mode == "load"));
    if (!is_last || mode == "correct") release<<<2, 32>>>();
  }
  cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
  if (mode == "correct" || mode == "deleted") list<<<1, 32>>>(out, 3, mode == "deleted");
  cudaFree(out);
  return host[0] != 10;
}
