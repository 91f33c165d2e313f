#!/bin/sh
# Packs a tree that runs from any folder of a GPU host with no build tools: pack.sh SOURCE COMMAND MODULE PLUG-IN CUDA-MAJOR TREE
set -eu
source=$1 command=$2 module=$3 plugin=$4 major=$5 tree=$6

if [ -e "$tree" ] && [ ! -x "$tree/bin/secant" ]; then
    echo "pack.sh: $tree is there, and is not a bundle" >&2
    exit 2
fi
rm -rf "${tree:?}/bin" "${tree:?}/lib" "${tree:?}/share"
mkdir -p "$tree/bin" "$tree/lib/secant" "$tree/share/secant/suites"
strip -o "$tree/bin/secant" "$command"
strip -o "$tree/lib/secant/secant-cuda.so" "$module"
strip -o "$tree/lib/secant/plugin.so" "$plugin"
echo "$major" >"$tree/share/secant/cuda-major"
cp "$source"/checks/suites/*.ini "$tree/share/secant/suites"
cp "$source/checks/gpu/run.sh" "$tree/run"
chmod +x "$tree/run"

# The C and C++ libraries are the host's, since its driver is built against them.
ldd "$command" "$module" | awk '$2 == "=>" { print $1, $3 }' | sort -u |
    grep -Ev '^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so' |
    while read -r name path; do cp -L "$path" "$tree/lib/$name"; done

tar -czf "$tree.tar.gz" -C "$(dirname "$tree")" "$(basename "$tree")/run" "$(basename "$tree")/bin" \
    "$(basename "$tree")/lib" "$(basename "$tree")/share"
echo "packed $tree ($(du -smc "$tree/bin" "$tree/lib" "$tree/share" | awk 'END { print $1 }') MiB) and $tree.tar.gz; on the GPU host, start its run"
