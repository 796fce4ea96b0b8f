#!/usr/bin/env bash
# Runs each pass alone over some PTX, assembles what changed, and compares the machine code.
# Needs ptxlens, ptxas and nvdisasm on PATH. Fails if ptxas refuses an output.
#
#   scripts/measure-passes.sh "dce rename" FILE...
set -euo pipefail
read -ra passes <<<"$1"
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# machine_code PTX: one instruction a line.
machine_code() {
  ptxas -arch="$(sed -nE 's/^\.target\s+(sm_\w+).*/\1/p' "$1")" "$1" -o "$scratch/k.cubin"
  nvdisasm -c "$scratch/k.cubin" | sed -nE '/NOP/d; s|^\s+/\*[0-9a-f]+\*/\s+||p'
}

count() {
  awk '/(^| )(LD|ST|ATOM)[. ]/ { generic++ } /(^| )(LDG|STG|LDS|STS)[. ]/ { spaced++ }
    END { printf "%d\t%d\t%d", NR, generic, spaced }' "$1"
}

printf 'pass\tfile\tmachine code\tbefore: all\tgeneric\tglobal or shared\tafter: all\tgeneric\tglobal or shared\n'
for file in "$@"; do
  rm -f "$scratch/before"
  for pass in "${passes[@]}"; do
    options=()
    [ "$pass" != vectorize ] || options=(--assume-aligned 16)
    [ "$pass" != broadcast ] || options=(--pin-block)
    ptxlens rewrite "$file" --passes "$pass" "${options[@]}" -o "$scratch/out.ptx" >/dev/null
    ! cmp -s "$file" "$scratch/out.ptx" || continue
    [ -f "$scratch/before" ] || machine_code "$file" >"$scratch/before"
    machine_code "$scratch/out.ptx" >"$scratch/after"
    cmp -s "$scratch/before" "$scratch/after" && verdict=same || verdict=different
    printf '%s\t%s\t%s\t%s\t%s\n' "$pass" "${file##*/}" "$verdict" \
      "$(count "$scratch/before")" "$(count "$scratch/after")"
  done
done
