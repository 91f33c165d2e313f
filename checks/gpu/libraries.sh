# shellcheck shell=sh
# Finds NVIDIA's libraries for the bundle in the folder $bundle.
: "${bundle:?}"

# Prints the folders that may hold NVIDIA's libraries: those of a toolkit, then those that PyTorch brings.
candidate_folders() {
    for root in "${CUDA_HOME:-}" "${CUDA_PATH:-}" "${CONDA_PREFIX:-}" /usr/local/cuda* /opt/cuda; do
        if [ -n "$root" ]; then printf '%s\n' "$root/lib64" "$root/lib"; fi
    done

    for python in python3 python; do
        command -v $python >/dev/null || continue
        $python -c 'import glob, sys
for top in filter(None, sys.path):
    print(*glob.glob(top + "/nvidia/*/lib"), *glob.glob(top + "/torch/lib"), sep="\n")'
    done

    printf '%s\n' /usr/local/nvidia/lib64 /usr/local/nvidia/lib
}

# folders_with PATTERN: prints the candidate folders that hold such a file, each after a colon.
folders_with() {
    candidate_folders | while read -r folder; do
        for library in "$folder"/$1; do
            [ -e "$library" ] || continue
            printf ':%s' "$folder"
            break
        done
    done
}

# Folders with the cuBLAS of this build's CUDA go first, since cuDNN and NCCL have one name under every CUDA.
library_path() {
    printf '%s' "$bundle/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    cuda_major=$(cat "$bundle/share/secant/cuda-major")
    for pattern in "libcublas.so.$cuda_major" 'libcudnn.so.*' 'libnccl.so.*' 'libcuda.so.*'; do
        folders_with "$pattern"
    done
}
