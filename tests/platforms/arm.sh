#!/bin/sh
# Runs ARM64's Python under qemu, with these arguments. The first run sets it up in .venv-arm.
# It needs micromamba, and Debian's qemu-user-static and libc6-arm64-cross.
# QEMU_CPU chooses the processor: neoverse-n1 has the dot product, and max has i8mm too.
set -eu
project=$(cd "$(dirname "$0")/../.." && pwd)
home=$project/.venv-arm

if [ ! "$home/installed" -nt "$project/requirements-dev.lock" ]; then
    rm -rf "$home"
    CONDA_OVERRIDE_GLIBC=2.36 micromamba create --quiet --yes --prefix "$home" --no-pyc \
        --platform linux-aarch64 --channel conda-forge python=3.12 libstdcxx libgomp
    packages=$home/lib/python3.12/site-packages
    "$project/.venv/bin/uv" pip install --quiet --target "$packages" --python-version 3.12 \
        --python-platform aarch64-manylinux_2_28 --constraint "$project/requirements-dev.lock" \
        --requirements "$project/pyproject.toml" --extra test
    echo "$project" > "$packages/embedscore.pth"
    touch "$home/installed"
fi

# qemu looks for each file here first. ONNX Runtime crashes on an x86's /proc/cpuinfo.
if [ ! -d "$home/root" ]; then
    mkdir -p "$home/root/proc"
    ln -s /usr/aarch64-linux-gnu/lib "$home/root/lib"
    for core in $(seq 0 $(($(nproc --all) - 1))); do
        printf 'processor\t: %s\nFeatures\t: fp asimd asimddp\nCPU implementer\t: 0x41\n' "$core"
        printf 'CPU architecture: 8\nCPU variant\t: 0x3\nCPU part\t: 0xd0c\nCPU revision\t: 1\n\n'
    done > "$home/root/proc/cpuinfo"
fi

export QEMU_LD_PREFIX="$home/root" QEMU_CPU="${QEMU_CPU:-max,sve=off,pauth=off}"
# The script stands in for the interpreter, so that the processes which a test starts run too.
export PYTHONEXECUTABLE="$project/tests/platforms/arm.sh" PYTHONHOME="$home"
exec qemu-aarch64-static -E LD_LIBRARY_PATH="$home/lib" "$home/bin/python3.12" "$@"
