#!/bin/bash
# Compiles the kernels of this folder into target/timed. Needs nvcc 13.0 and rust-src, and no GPU.
set -euo pipefail
cd "$(dirname "$0")"
out=../../../target/timed
mkdir -p $out
nvcc -ptx -arch=sm_90a -o $out/micro.ptx micro.cu
nvcc -ptx -arch=sm_90 -o $out/judged.ptx unseen.cu
cargo run --quiet --package host --manifest-path ../../../Cargo.toml -- build rust --out $out/rust.ptx
