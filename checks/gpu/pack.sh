#!/bin/sh
# usage: pack.sh SOURCE-TREE COMMAND MODULE PLUG-IN CUDA-MAJOR BUNDLE
# Packs the folder BUNDLE and BUNDLE.tar.gz, which run from anywhere on a GPU host that has no build tools.
set -eu
source_tree=$1
command=$2
module=$3
plugin=$4
cuda_major=$5
bundle=$6

if [ -e "$bundle" ] && [ ! -x "$bundle/bin/secant" ]; then
    echo "pack.sh: $bundle is there, and is not a bundle" >&2
    exit 2
fi
rm -rf "${bundle:?}/bin" "${bundle:?}/lib" "${bundle:?}/share"
mkdir -p "$bundle/bin" "$bundle/lib/secant" "$bundle/share/secant/suites"

strip -o "$bundle/bin/secant" "$command"
strip -o "$bundle/lib/secant/secant-cuda.so" "$module"
strip -o "$bundle/lib/secant/plugin.so" "$plugin"

echo "$cuda_major" >"$bundle/share/secant/cuda-major"
cp "$source_tree"/checks/suites/*.ini "$bundle/share/secant/suites"
cp "$source_tree/checks/gpu/run.sh" "$bundle/run"
chmod +x "$bundle/run"

# Copies the shared libraries, but for those of C and C++. They are the host's, since its driver is built against them.
ldd "$command" "$module" | awk '$2 == "=>" { print $1, $3 }' | sort -u |
    grep -Ev '^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so' |
    while read -r library path; do cp -L "$path" "$bundle/lib/$library"; done

name=$(basename "$bundle")
tar -czf "$bundle.tar.gz" -C "$(dirname "$bundle")" "$name/run" "$name/bin" "$name/lib" "$name/share"

mebibytes=$(du -smc "$bundle/bin" "$bundle/lib" "$bundle/share" | awk 'END { print $1 }')
echo "packed $bundle ($mebibytes MiB) and $bundle.tar.gz; on the GPU host, start its run"
