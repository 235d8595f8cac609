#!/bin/sh
# Runs Windows' Python under Wine, with these arguments. The first run sets it up in .venv-windows.
# It needs micromamba, and Debian's wine, wine64 and binutils-mingw-w64-x86-64.
set -eu
project=$(cd "$(dirname "$0")/../.." && pwd)
home=$project/.venv-windows
python=$home/python
windows_path() { printf 'Z:%s' "$1" | tr / '\\'; }

export WINEPREFIX="$home/wine" WINEDEBUG=-all MPLBACKEND=agg
export WINEDLLOVERRIDES="ucrtbase=n,b;mscoree=;mshtml="
WINEPATH="$(windows_path "$python");$(windows_path "$python/Library/bin")"
export WINEPATH
unset HF_HUB_ETAG_TIMEOUT  # Windows' sockets refuse a very long one

if [ ! "$home/installed" -nt "$project/requirements-dev.lock" ]; then
    rm -rf "$home"
    mkdir -p "$home"
    wine winecfg -v win10
    CONDA_OVERRIDE_WIN=10 micromamba create --quiet --yes --prefix "$python" --platform win-64 \
        --channel conda-forge python=3.12
    packages=$python/Lib/site-packages
    "$project/.venv/bin/uv" pip install --quiet --target "$packages" --python-version 3.12 \
        --python-platform x86_64-pc-windows-msvc --constraint "$project/requirements-dev.lock" \
        --requirements "$project/pyproject.toml" --extra test
    "$project/.venv/bin/uv" pip install --quiet --target "$packages" --no-deps --editable "$project"
    windows_path "$project" > "$packages/embedscore.pth"

    # Wine 8 lacks the library from which Rust takes random numbers.
    printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' > "$home/random.def"
    x86_64-w64-mingw32-ld --shared --entry 0 -o "$python/bcryptprimitives.dll" "$home/random.def"
    cp "$project/tests/platforms/wine_site.py" "$packages/sitecustomize.py"
    touch "$home/installed"
fi

# Python's standard streams must be pipes there. The status travels past the pipe in a file.
status=$(mktemp)
trap 'rm -f "$status"' EXIT
: | { wine "$python/python.exe" "$@" 2>&1 && echo 0 > "$status" || echo $? > "$status"; } | cat
exit "$(cat "$status")"
