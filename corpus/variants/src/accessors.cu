// `generic_helper` with templates and accessors, which `-G` leaves as weak functions that take and return pointers.
template <class T> __device__ T* row(T* matrix, int index) { return matrix + 32 * index; }
template <class T> __device__ T fold(const T* values, int count) {
  T sum = 0;
  for (int i = 0; i < count; i++) sum = sum * 3 + values[i];
  return sum;
}
__device__ unsigned fold_row(unsigned* matrix, int count) { return fold(row(matrix, threadIdx.x), count); }
extern "C" __global__ void k(unsigned* out, unsigned* in, int n) {
  __shared__ unsigned tile[32 * 32];
  for (int j = 0; j < 32; j++) row(tile, j)[threadIdx.x] = row(in, j)[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = fold_row(tile, n) + fold_row(in, n);
}
