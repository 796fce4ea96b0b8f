"""Prints the PTX of a row softmax written in Triton. Needs no GPU."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def k(out, rows, n, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + columns
    row = tl.load(rows + at, mask=columns < n, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, axis=0))
    tl.store(out + at, weights / tl.sum(weights, axis=0), mask=columns < n)


signature = {"out": "*fp32", "rows": "*fp32", "n": "i32", "BLOCK": "constexpr"}
source = triton.compiler.ASTSource(k, signature, constexprs={"BLOCK": 512})
print(triton.compile(source, target=GPUTarget("cuda", 80, 32)).asm["ptx"], end="")
