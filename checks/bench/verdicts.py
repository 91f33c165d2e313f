"""Kinds of kernel on which a verdict easily goes wrong, each with its right answer. tests/verdicts.t asserts them."""

from __future__ import annotations

import argparse
import importlib
import textwrap
import time
from typing import NamedTuple

from common import describe_machine, print_table
from verdict_answer import Answer

# The packages that each module of cases imports.
PACKAGES = {
    "plugins": [],
    "values": ["torch"],
    "gradients": ["torch"],
    "upstream": ["torch"],
    "jax": ["jax"],
}


class Row(NamedTuple):
    title: str
    cases: str  # such as "values.rope", for the function rope of verdict_values.py, with spaces between them


WRONG_KERNELS = [
    Row("A gradient of garbage near 1e38", "gradients.garbage"),
    Row("A long elementwise result, 1% off or with the bits of f16", "plugins.long_product"),
    Row("A lost tail of a long sum or a vocabulary", "plugins.vocabulary_tail values.lost_tails"),
    Row("16-bit results a few percent off", "values.sixteen_bit_errors values.layer_with_an_outlying_token"),
    Row("A gradient slightly off, short of a column, or rounded", "gradients.small_errors"),
    Row("One of two outputs is detached", "gradients.detached_output"),
    Row("A zero gradient where forward is flat to rounding", "gradients.flat_forward"),
    Row("A gradient off by three times the resolution", "gradients.three_times_the_resolution"),
    Row("Wrong indices", "values.indices"),
    Row("PyTorch's own faults", "upstream.layer_norm_weight upstream.embedding upstream.batch_norm_channels_last"),
]

CORRECT_KERNELS = [
    Row("An intermediate value rounds", "plugins.rounded_intermediates values.rounded_intermediates"),
    Row("A result that is mathematically zero", "values.zero_results gradients.key_bias"),
    Row("A model whose only inputs are token ids", "values.model_of_token_ids"),
    Row("An f16 LSTM that stores its gate gradients in f16", "plugins.lstm_in_f16"),
    Row("A declared precision", "gradients.autocast values.lookup_table values.iterative_solver"),
    Row("A built-in op with a :const input", "plugins.constant_input"),
    Row("A plug-in that cannot be loaded is an error", "plugins.missing_sanitizer_runtime"),
]

MESSAGES = [
    Row(
        "A large gradient where the output does not move", "gradients.constant_output upstream.layer_norm_of_width_one"
    ),
    Row("A tie is named", "gradients.tie"),
    Row("A dimension named t is no evidence of a wrong time step", "plugins.not_a_timestep"),
    Row("A wrong eps or variance is named", "plugins.wrong_norm_formulas"),
    Row("The worst element is one that is wrong", "jax.zero_weight"),
    Row("A failure is cheap", "gradients.cost_of_a_failure"),
]

TABLES = {"Wrong kernels that must fail": WRONG_KERNELS, "Correct kernels": CORRECT_KERNELS, "Messages": MESSAGES}


def packages_of(case: str) -> list[str]:
    return PACKAGES[case.partition(".")[0]]


def answers_of(case: str) -> list[Answer]:
    module_name, _, function_name = case.partition(".")
    module = importlib.import_module(f"verdict_{module_name}")
    if "torch" in packages_of(case):
        module.torch.set_num_threads(1)
        module.torch.manual_seed(0)
    return list(getattr(module, function_name)())


def judge_row(row: Row) -> list[object]:
    """Prints the row's wrong answers, and returns its cells."""
    start = time.perf_counter()
    answers = []
    for case in row.cases.split():
        try:
            answers += answers_of(case)
        except Exception as error:
            answers.append(Answer(case, False, f"{type(error).__name__}: {error}"))

    wrong = [answer for answer in answers if not answer.is_right]
    for answer in wrong:
        print(f"{row.title}: {answer.question}\n{textwrap.indent(answer.report, '    ')}\n", flush=True)

    counts = f"{len(answers) - len(wrong)} of {len(answers)}"
    return [row.title, "wrong" if wrong else "right", counts, f"{time.perf_counter() - start:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only the rows that have this word in their title or their cases")
    options = parser.parse_args()

    print(f"Hard verdicts on {describe_machine()}\n")
    for heading, rows in TABLES.items():
        cells = [judge_row(row) for row in rows if options.only in row.title + row.cases]
        if cells:
            print_table([heading, "Verdict", "Right answers", "Seconds"], cells)


if __name__ == "__main__":
    main()
