#!/usr/bin/env bash
# Run rtilab on Windows Python under Wine: tests/windows/run.sh WORK_FOLDER [STEP...]
# Needs Debian's wine, wine64 and gcc-mingw-w64-x86-64-win32, and micromamba and uv on the PATH.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1" && cd "$1" && shift
export WINEPREFIX=$PWD/prefix WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml="
unset PYTHONPATH

if [ ! -e ready ]; then
  [ -e win/python.exe ] || micromamba create -qy -p "$PWD/win" --platform win-64 -c conda-forge python=3.11
  WINEDLLOVERRIDES="mscoree,mshtml=" winecfg -v win10
  # Wine 8 lacks this library, which pydantic's core loads.
  x86_64-w64-mingw32-gcc -shared -o win/bcryptprimitives.dll -x c - -ladvapi32 <<'C'
unsigned char __stdcall SystemFunction036(void *, unsigned long);
__declspec(dllexport) int __stdcall ProcessPrng(void *data, unsigned long long size) {
  return SystemFunction036(data, size);
}
C
  touch ready
fi
rm -rf source out && mkdir source out
git -C "$here/../.." ls-files -z | tar -C "$here/../.." --null -T - -c | tar -C source -x
uv build -q --wheel -o source/dist source
uv pip install -q --python-platform x86_64-pc-windows-msvc --python-version 3.11 --target win/Lib/site-packages \
  --reinstall-package rtilab source/dist/*.whl
cd out
python3 "$here/steps.py" ../win/python.exe "$@"
