// A kernel and a host thread both count in managed or registered memory: in one word, or in neighbours.
#include <atomic>
#include <cstdio>
#include <thread>

__global__ void count(int *total) {
  for (int i = 0; i < 2000; i++) atomicAdd_system(total, 1);
}

int main(int, char **arguments) {
  static int registered[2];
  int *totals = registered;
  bool is_managed = *arguments[2] == 'm';
  if (is_managed) cudaMallocManaged(&totals, sizeof registered);
  else cudaHostRegister(totals, sizeof registered, cudaHostRegisterMapped);
  totals[0] = totals[1] = 0;
  int *own = totals + atoi(arguments[1]), added = 0;
  std::atomic<bool> is_done{false};
  std::thread host([&] {
    for (; !is_done; added++) __atomic_fetch_add(own, 1, __ATOMIC_RELAXED);
  });
  for (int i = 0; i < 5; i++) count<<<1, 32>>>(totals);
  cudaDeviceSynchronize();
  is_done = true;
  host.join();
  printf("lost %d\n", 5 * 32 * 2000 + added - totals[0] - totals[1]);
  is_managed ? cudaFree(totals) : cudaHostUnregister(totals);
}
