#!/bin/sh
# usage: pack.sh SOURCE-TREE CUDA-MAJOR BUNDLE
# Packs the folder BUNDLE and BUNDLE.tar.gz, which run from anywhere on a GPU host that has no build tools. It runs in
# the build folder.
set -eu
source_tree=$1
cuda_major=$2
bundle=$3

if [ -e "$bundle" ] && [ ! -d "$bundle/lib/secant" ]; then
    echo "pack.sh: $bundle is there, and is not a bundle" >&2
    exit 2
fi

# copy_libraries FOLDER PROGRAM...: copies the shared libraries, but for those of C and C++. They are the host's, since
# its driver is built against them.
copy_libraries() {
    folder=$1
    shift
    ldd "$@" | awk '$2 == "=>" { print $1, $3 }' | sort -u |
        grep -Ev '^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so' |
        while read -r library path; do cp -L "$path" "$folder/$library"; done
}

pack_command() {
    mkdir -p "$bundle/bin" "$bundle/lib/secant"
    strip -o "$bundle/bin/secant" checks/gpu/secant
    for module in cuda/secant-cuda.so .libs/secant-emu.so checks/gpu/plugin.so; do
        strip -o "$bundle/lib/secant/$(basename $module)" $module
    done
    copy_libraries "$bundle/lib" checks/gpu/secant cuda/secant-cuda.so
}

# Its library has a folder of its own, so that Python is not given the bundle's HDF5 or zlib.
pack_python() {
    mkdir -p "$bundle/lib/binding" "$bundle/lib/python"
    strip -o "$bundle/lib/binding/libsecant.so" .libs/libsecant.so
    ln -s ../secant/secant-emu.so "$bundle/lib/binding"
    copy_libraries "$bundle/lib/binding" .libs/libsecant.so
    cp -R "$source_tree/src/python/secant" "$bundle/lib/python"
}

pack_checks() {
    scripts=$bundle/share/secant/gpu
    mkdir -p "$scripts" "$bundle/share/secant/suites"
    echo "$cuda_major" >"$bundle/share/secant/cuda-major"
    cp "$source_tree"/checks/suites/*.ini "$bundle/share/secant/suites"

    for file in libraries.sh steps.sh parts instructions binding.py torch_lstm.py; do
        cp -R "$source_tree/checks/gpu/$file" "$scripts"
    done
    cp -R "$source_tree/checks/zoo/cuda" "$scripts/zoo"
    cp "$source_tree"/tests/triton_*.py "$scripts"
    cp "$source_tree/checks/gpu/run.sh" "$bundle/run"
    chmod -R u+w "$bundle/share" "$bundle/lib"
    chmod +x "$bundle/run"
}

rm -rf "${bundle:?}/bin" "${bundle:?}/lib" "${bundle:?}/share"
pack_command
pack_python
pack_checks

name=$(basename "$bundle")
tar -czf "$bundle.tar.gz" -C "$(dirname "$bundle")" "$name/run" "$name/bin" "$name/lib" "$name/share"

mebibytes=$(du -smc "$bundle/bin" "$bundle/lib" "$bundle/share" | awk 'END { print $1 }')
echo "packed $bundle ($mebibytes MiB) and $bundle.tar.gz; on the GPU host, start its run"
