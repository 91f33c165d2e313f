"""The cases of verdicts.py that are plug-ins in C, from checks/verdicts."""

from __future__ import annotations

import json
import subprocess
from typing import NamedTuple

from common import ROOT, SECANT
from verdict_answer import Answer, Answers, fails, passes, says

PLUGINS = ROOT / "checks" / "verdicts"
EXIT_STATUS_OF_AN_ERROR = 2


class Checked(NamedTuple):
    verdict: str
    message: str
    diagnosis: str


def run_check(plugin: str, *flags: str) -> subprocess.CompletedProcess[str]:
    command = [SECANT, "check", str(PLUGINS / f"{plugin}.c"), *flags]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def check(plugin: str, kernel: str, *flags: str) -> Checked:
    done = run_check(plugin, "--format=json", f"--kernel={kernel}", *flags)
    if done.returncode == EXIT_STATUS_OF_AN_ERROR:
        return Checked("error", done.stdout + done.stderr, "")

    (result,) = json.loads(done.stdout)["results"]
    return Checked(result["verdict"], result.get("message") or json.dumps(result), result.get("diagnosis") or "")


def is_not_called(name: str, checked: Checked, *diagnoses: str) -> Answer:
    is_right = checked.verdict == "fail" and checked.diagnosis not in diagnoses
    return Answer(f"{name} must fail, and not as {' or '.join(diagnoses)}", is_right, checked.message)


def long_product() -> Answers:
    yield passes("the plain product", check("product", "product_plain"))
    yield passes("the plain product of 65,536", check("product", "product_plain", "--shape=n=65536"))
    yield fails("1% at 65,536", check("product", "product_one_percent", "--shape=n=65536"))
    yield fails("f16's bits from 2,048 on", check("product", "product_f16_bits"))


def vocabulary_tail() -> Answers:
    shape = "--shape=n=4,v=50257"
    yield passes("a sum of 50,257 terms", check("vocabulary", "loss_term_by_term", shape))
    yield fails("that sum without its last 81", check("vocabulary", "loss_tail_lost", shape))


def rounded_intermediates() -> Answers:
    yield passes("RoPE", check("rope", "rope_plain"))
    yield passes("GEGLU", check("fused", "geglu"))
    yield passes("a linear layer with its loss", check("fused", "linear_loss"))
    yield passes("a residual before a norm", check("layer_norm", "norm_after_residual"))
    for seed in (1, 2):
        yield passes(f"a layer norm at seed {seed}", check("layer_norm", "norm_own_reference", f"--seed={seed}"))


def lstm_in_f16() -> Answers:
    yield passes("the LSTM", check("lstm_f16", "lstm_f16", "--shape=h=33"))


def constant_input() -> Answers:
    yield passes("a product with a frozen factor", check("frozen_matmul", "frozen_matmul"))


def missing_sanitizer_runtime() -> Answers:
    """A plug-in with AddressSanitizer ends any process that loads it and was built without."""
    done = run_check("product", "--kernel=product_plain", "--", "-fsanitize=address")
    is_error = done.returncode == EXIT_STATUS_OF_AN_ERROR
    yield Answer(f"the exit status must be 2, and is {done.returncode}", is_error, done.stdout + done.stderr)


def not_a_timestep() -> Answers:
    yield is_not_called("RoPE with the wrong pairs", check("rope", "rope_pairs_neighbours"), "timestep")
    yield is_not_called("attention that does not rescale", check("attention", "attention_no_rescale"), "timestep")
    yield passes("attention that does", check("attention", "attention_tiled"))


def wrong_norm_formulas() -> Answers:
    eps = "--attr=eps=1e-5"
    yield passes("the right formula", check("layer_norm", "norm_built_in", eps))

    causes = {"norm_wrong_eps": r"\beps\b", "norm_eps_outside_root": r"\beps\b", "norm_sample_variance": r"\w ?- ?1\b"}
    for kernel, cause in causes.items():
        checked = check("layer_norm", kernel, eps)
        yield is_not_called(kernel, checked, "precision", "unknown")
        yield says(kernel, checked, f"looks like: .*{cause}")
