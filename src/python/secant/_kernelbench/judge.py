"""Judges an answer against its task."""

from __future__ import annotations

from typing import NamedTuple

from .. import _library as libsecant
from .._faults import CannotCheckError, described
from .._functions import as_arguments
from .._references import ReferenceChoice
from .._sweep.advice import advice_on
from .._sweep.choices import Choices
from .._sweep.examples import ExampleProblem
from .._sweep.inference import infer
from .._sweep.run import sweep
from .._sweep.subjects import Target, swept_subject
from .._torch_modules import borrowed
from .._triton import watching_interpreter
from .._triton_emulation import NOTHING_EMULATED, ignoring_faults
from .constant import ITS_TOLERANCE, constant_passes_own_test, is_constant
from .reports import Channel, Fields, fields_of
from .source import Source
from .task import Task

CONSTANT_TASK = "a constant would pass this task: its output depends on neither its inputs nor its parameters"
FALLBACK_ONLY = "the answer asks whether it is on a GPU, and there is none, so only its fallback ran, which passed"
WEAK_TEST = (
    f"a constant would pass this task's own test: on its own inputs, the output stays within {ITS_TOLERANCE} of one"
    " value"
)

# As ast.unparse writes them.
TESTS_FOR_GPU = ("is_cuda", "cuda.is_available", "== 'cuda'", "!= 'cuda'", "== 'cpu'", "!= 'cpu'")

VERDICTS = {
    libsecant.Verdict.PASS: "pass",
    libsecant.Verdict.FAIL: "fail",
    libsecant.Verdict.INCONCLUSIVE: "inconclusive",
}


class Judgement(NamedTuple):
    verdict: str
    fields: Fields


def _hides_code_from_autograd(answer: Source) -> bool:
    """Autograd goes around a kernel that has no backward pass, and gives a gradient that the answer never promised."""
    has_own_kernels = answer.mentions("triton.jit", "@jit", "cpp_extension", "CDLL", "cupy", "tilelang", ".numpy(")
    return has_own_kernels and not answer.mentions("backward", "register_autograd", "autograd::")


def _problem_of(task: Task) -> ExampleProblem:
    """Returns the problem that the task's own model and inputs give, with no call of the answer."""
    overwritten = tuple(map(str, task.overwritten_inputs()))
    problem = ExampleProblem(task.model, as_arguments(task.inputs), overwritten)

    # An answer may overwrite what the task's model does, but it need not.
    problem.mutated_inputs = []
    infer(problem, Target(task.model, "torch", task.device), task.model, task.names_of_sizes())
    return problem


def _failure_on_own_inputs(target: Target, problem: ExampleProblem, channel: Channel) -> Fields | None:
    """An answer may decline any other case, but it must run on the task's own inputs."""
    subject = swept_subject(target, problem)
    subject.describe_inputs(problem.values, [False] * len(problem.values))
    channel.start_own_inputs()
    try:
        with borrowed(subject.module, lambda tensor: tensor.dtype), watching_interpreter(), ignoring_faults():
            subject.forward(problem.values)
    except Exception as error:
        advice = advice_on(described(error), target.device)
        if advice:
            raise CannotCheckError(f"forward raised {described(error)}\n{advice}") from None

        return {
            "_detail": "the task's own inputs",
            "tensor": None,
            "index": [],
            "diagnosis": "error",
            "message": f"forward raised {described(error)}\nlooks like: error",
            "replay": channel.own_flags,
        }
    return None


def _sweep_answer(
    task: Task, answer: Source, dtype: str, choices: Choices, channel: Channel, warnings: list[str]
) -> Judgement:
    if task.is_random():
        raise CannotCheckError("the task draws random numbers in its forward pass, so no answer can be held to it")
    problem = _problem_of(task)

    channel.enter("loading")
    target = Target(task.load_answer(answer), "torch", task.device, observer=channel)
    channel.enter("checker")

    is_as_written = not task.variables and dtype == problem.dtype
    failure = _failure_on_own_inputs(target, problem, channel) if is_as_written else None
    if failure:
        return Judgement("fail", failure)

    if _hides_code_from_autograd(answer):
        choices = choices._replace(backward=False)
        warnings.append("gradients were not checked, since the answer has kernels of its own and no backward pass")
    outcome = sweep(target, problem, dtype, ReferenceChoice(task.model), choices)
    warnings += [*outcome.notes, libsecant.decoded(outcome.found.warnings)]

    has_path_for_gpu = task.device == "cpu" and answer.mentions(*TESTS_FOR_GPU)
    if has_path_for_gpu and outcome.found.verdict == libsecant.Verdict.PASS and not outcome.is_interpreted:
        raise CannotCheckError(FALLBACK_ONLY)

    if outcome.doubt == NOTHING_EMULATED and outcome.found.verdict == libsecant.Verdict.PASS:
        raise CannotCheckError(NOTHING_EMULATED)

    fields = fields_of(outcome, channel) | {"signature": problem.description()}
    return Judgement(VERDICTS[outcome.found.verdict], fields)


def _warnings_about(task: Task) -> list[str]:
    warnings = []
    if task.cut:
        sizes = ", ".join(f"{name}={value}" for name, value in task.cut.items())
        warnings.append(f"the task's sizes were cut to fit, and --attr sets others: {sizes}")
    if task.is_evaluating:
        warnings.append("both models are in eval(), since the task draws random numbers in training")
    return warnings


def judge(task: Task, answer: Source, dtype: str, choices: Choices, channel: Channel) -> Judgement:
    """Returns the verdict, which is no pass for a task that shows nothing."""
    warnings = _warnings_about(task)
    has_weak_test = constant_passes_own_test(task.model, task.get_inputs)
    shows_nothing = has_weak_test and is_constant(task.model, task.get_inputs)

    try:
        verdict, fields = _sweep_answer(task, answer, dtype, choices, channel, warnings)
    except CannotCheckError as error:
        verdict, fields = "inconclusive", {"message": str(error)}

    if shows_nothing and verdict != "fail":
        verdict = "inconclusive"
        fields = {key: value for key, value in fields.items() if not key.startswith("_")} | {"message": CONSTANT_TASK}
    elif has_weak_test:
        warnings.insert(0, WEAK_TEST)

    fields |= {"device": task.device, "constant_passes": has_weak_test, "warning": "\n".join(filter(None, warnings))}
    return Judgement(verdict, {key: value for key, value in fields.items() if value != ""})
