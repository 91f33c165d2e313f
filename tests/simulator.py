"""Running the GPU module in the simulator, and building variants of it with a planted fault."""

import os
import shlex
import subprocess
from pathlib import Path

from harness import BUILD, ROOT, Skip

SIM = BUILD / "tests" / "sim"


def build_settings():
    """What make built the simulated module with, as three lines: the compiler, its further flags, and the sources."""
    return (SIM / "compiler").read_text().splitlines()


def simulated(**settings):
    """The environment of a run in the simulator; `gpus=1` sets SECANT_SIM_GPUS."""
    if not (SIM / "secant-cuda.so").exists():
        raise Skip("the simulator needs the CUDA Toolkit's headers")

    return {
        "SECANT_CUDA_MODULE": str(SIM / "secant-cuda.so"),
        "SECANT_SIM_CXX": build_settings()[0],
        "NVCC": f"{ROOT}/tests/sim/nvcc -Wl,--no-as-needed {SIM}/libsecant-sim.so",
        **{f"SECANT_SIM_{name.upper()}": str(value) for name, value in settings.items()},
    }


def need_library(macro, title):
    if f"#define {macro}" not in (BUILD / "config.h").read_text():
        raise Skip(f"{title} is not installed")


def with_cudnn(**settings):
    """Like simulated(), for a test that needs the module to have been built with cuDNN."""
    need_library("HAVE_CUDNN", "cuDNN")
    return simulated(**settings)


def with_nccl(**settings):
    """Like simulated(), for a test that needs the module to have been built with NCCL."""
    need_library("HAVE_NCCL", "NCCL")
    return simulated(**settings)


def build_module(folder, unit):
    """Links a module in which cuda/`unit` is compiled anew, with the files under `folder` in place of the real ones."""
    (compiler, *compiler_flags), module_flags, sources = map(shlex.split, build_settings())
    other_units = [Path(source).relative_to("cuda") for source in sources if source != f"cuda/{unit}"]
    other_objects = [SIM / "module" / other.with_suffix(".o") for other in other_units]
    module = folder / "module.so"

    compile_unit = [compiler, f"-I{folder}", *compiler_flags, "-O1", "-w", *module_flags, folder / "cuda" / unit]
    link = ["-x", "none", "-shared", *other_objects, SIM / "libsecant-sim.so", "-o", module]
    subprocess.run([*compile_unit, *link], check=True)
    return module


def planted(file, right, wrong, unit=None):
    """The environment of a module in which the text `right` of cuda/`file` is replaced by `wrong`.

    If the file is a header, `unit` names the source that is to be compiled with the fault.
    """
    env = simulated()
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
