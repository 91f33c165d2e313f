"""Running CUDA code on the emulator: plug-ins on the device emu, and the GPU module, with or without a planted fault.

The module runs from nvcc's own output. Only cuBLAS, cuDNN and NCCL are replaced, by the stand-ins in tests/sim.
"""

import os
import shlex
import subprocess
from pathlib import Path

from harness import BUILD, ROOT, Skip

SIM = BUILD / "tests" / "sim"

# The variable behind each setting. Those of the emulator are in secant-gpu(7), and the others are the stand-ins'.
VARIABLES = {
    "gpus": "SECANT_EMU_GPUS",
    "memory": "SECANT_EMU_MEMORY",
    "seed": "SECANT_EMU_SEED",
    "hide": "SECANT_SIM_HIDE",
    "nccl_fails": "SECANT_SIM_NCCL_FAILS",
}


def need_toolkit():
    if not (SIM / "secant-cuda.so").exists():
        raise Skip("the CUDA Toolkit is not installed")


def build_commands():
    """Returns how make compiled and linked the module, and its sources, each as a list of words."""
    need_toolkit()
    return [shlex.split(line) for line in (SIM / "commands").read_text().splitlines()]


def nvcc():
    return build_commands()[0][0]


def with_nvcc(**settings):
    """The environment of a run on the device emu; `gpus=2` sets SECANT_EMU_GPUS."""
    return {"NVCC": nvcc(), **{VARIABLES[name]: str(value) for name, value in settings.items()}}


def emulated(gpus=3, **settings):
    """The environment of a run in which the devices cuda and cudnn are the GPU module on the emulator."""
    return {"SECANT_CUDA_MODULE": str(SIM / "secant-cuda.so"), **with_nvcc(gpus=gpus, **settings)}


def need_library(macro, title):
    if f"#define {macro}" not in (BUILD / "config.h").read_text():
        raise Skip(f"{title} is not installed")


def with_cudnn(**settings):
    """Like emulated(), for a test that needs the module to have been built with cuDNN."""
    need_library("HAVE_CUDNN", "cuDNN")
    return emulated(**settings)


def with_nccl(**settings):
    """Like emulated(), for a test that needs the module to have been built with NCCL."""
    need_library("HAVE_NCCL", "NCCL")
    return emulated(**settings)


def build_module(folder, unit):
    """Links a module in which cuda/`unit` is compiled anew, with the files under `folder` in place of the real ones."""
    (compiler, *compiler_flags), (linker, *linker_flags), sources = build_commands()
    planted_object = folder / "unit.o"
    compile_unit = [compiler, f"-I{folder}", *compiler_flags, "-w", "-Xcompiler", "-fPIC"]
    subprocess.run([*compile_unit, "-c", folder / "cuda" / unit, "-o", planted_object], check=True)

    other_objects = [(BUILD / source).with_suffix(".o") for source in sources if source != f"cuda/{unit}"]
    module = folder / "module.so"
    subprocess.run([linker, planted_object, *other_objects, *linker_flags, "-o", module], check=True)
    return module


def planted(file, right, wrong, unit=None):
    """The environment of a module in which the text `right` of cuda/`file` is replaced by `wrong`.

    If the file is a header, `unit` names the source that is to be compiled with the fault.
    """
    env = emulated()
    unit = unit or file
    texts = {name: (ROOT / "cuda" / name).read_text() for name in (file, unit)}
    assert texts[file].count(right) == 1, f"cuda/{file} must have this exactly once: {right}"
    texts[file] = texts[file].replace(right, wrong)

    folder = Path(f"planted{len(os.listdir())}").resolve()
    for name, text in texts.items():
        path = folder / "cuda" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    return {**env, "SECANT_CUDA_MODULE": str(build_module(folder, unit))}
