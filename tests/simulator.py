"""Running the GPU module in the simulator, and building variants of it."""

import os
import shlex
import subprocess
from pathlib import Path

from harness import BUILD, ROOT, Skip

SIM = BUILD / "tests" / "sim"


def simulated(**settings):
    """The environment of a run in the simulator; `gpus=1` sets SECANT_SIM_GPUS."""
    if not (SIM / "secant-cuda.so").exists():
        raise Skip("the simulator needs the CUDA Toolkit's headers")
    compiler = (SIM / "compiler").read_text().splitlines()[0]
    return {
        "SECANT_CUDA_MODULE": str(SIM / "secant-cuda.so"),
        "SECANT_SIM_CXX": compiler,
        "NVCC": f"{ROOT}/tests/sim/nvcc -Wl,--no-as-needed {SIM}/libsecant-sim.so",
        **{f"SECANT_SIM_{name.upper()}": str(value) for name, value in settings.items()},
    }


def with_cudnn(**settings):
    if "#define HAVE_CUDNN" not in (BUILD / "config.h").read_text():
        raise Skip("cuDNN is not installed")
    return simulated(**settings)


def with_nccl(**settings):
    if "#define HAVE_NCCL" not in (BUILD / "config.h").read_text():
        raise Skip("NCCL is not installed")
    return simulated(**settings)


def planted(file, right, wrong, unit=None):
    """The environment of a module with one text of cuda/`file` replaced. If that is a header, `unit` includes it."""
    env = simulated()
    source = (ROOT / "cuda" / file).read_text()
    assert right in source, f"cuda/{file} no longer has {right}"
    folder = Path(f"planted{len(os.listdir())}").resolve()
    (folder / "cuda").mkdir(parents=True)
    unit = unit or file
    (folder / "cuda" / unit).write_text((ROOT / "cuda" / unit).read_text())
    (folder / "cuda" / file).write_text(source.replace(right, wrong, 1))
    compiler, flags = map(shlex.split, (SIM / "compiler").read_text().splitlines())
    others = [o for o in SIM.glob("module-*.o") if o.stem != f"module-{Path(unit).stem}"]
    own = [compiler[0], f"-I{folder}", *compiler[1:], "-O1", "-w", *flags, folder / "cuda" / unit, "-x", "none"]
    subprocess.run([*own, "-shared", *others, SIM / "libsecant-sim.so", "-o", folder / "module.so"], check=True)
    return {**env, "SECANT_CUDA_MODULE": str(folder / "module.so")}
