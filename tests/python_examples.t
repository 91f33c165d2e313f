#!/usr/bin/env python3
"""secant.check on example inputs: the signature that it infers, and the parameters of modules."""

import copy

from harness import main
from python_helpers import BRIEFLY, raised, with_torch


def inferred(secant, function, examples, **more):
    """Returns the signature that is inferred for a correct function, which must pass."""
    result = secant.check(function, examples, reference=function, values="ordinary", layout="packed", **BRIEFLY, **more)
    assert result, result
    return result.message.partition("inferred: ")[2].splitlines()[0]


def test_dimensions_and_extents():
    secant, torch = with_torch()
    nn = torch.nn
    rand = torch.rand

    def pairs(x):
        return x.unflatten(-1, (-1, 4)).sum(-1)

    cases = [
        (torch.matmul, (rand(6, 9), rand(9, 4)), "input0[m,n], input1[n,k] -> output[m,k]"),
        (lambda x, y: torch.cat([x, y]).flatten(), (rand(3, 5), rand(3, 5)), "x[m,n], y[m,n] -> output[2*m*n]"),
        (pairs, (rand(3, 16),), "x[m,n] -> output[m,n/4], with n%4"),
        (nn.Linear(6, 3), (rand(6, 6),), "input[m,6] -> output[m,3]"),
        (nn.Conv1d(2, 3, 5, stride=2), (rand(1, 2, 20),), "input[m,2,n] -> output[m,3,(n+1)/2-2], with n>=5"),
        (lambda x, width: x.view(-1, width), (rand(3, 8), 8), "x[m,8] -> output[m,8]"),
    ]
    for function, examples, signature in cases:
        assert inferred(secant, function, examples) == signature


def test_domains():
    secant, torch = with_torch()
    targets = torch.tensor([3, -100, 0, 2, 0])
    loss = torch.nn.functional.cross_entropy

    assert inferred(secant, torch.log, torch.rand(7)) == "input0[m]>0 -> output[m]"
    assert "target[m]:i64<n:ignores(-100)" in inferred(
        secant, loss, (torch.rand(5, 11), targets), kwargs={"reduction": "sum"}
    )

    def segments(x, offsets):
        assert offsets.tolist() == [0, 2, 5]
        return x.cumsum(0)[offsets[1:] - 1]

    assert inferred(secant, segments, (torch.rand(5, 9), torch.tensor([0, 2, 5]))) == "x[5,m] -> output[2,m]"


def test_no_relu_fails_though_the_example_is_positive():
    secant, torch = with_torch()
    for dtype in (torch.float32, torch.bfloat16):
        assert (
            secant.check(torch.clone, (torch.rand(4, 8).to(dtype),), reference=torch.relu, **BRIEFLY).verdict == "fail"
        )


def test_a_missing_output_fails():
    secant, torch = with_torch()
    result = secant.check(lambda x: x * 2, (torch.rand(3, 5),), reference=lambda x: (x * 2, x + 1), **BRIEFLY)
    assert result.verdict == "fail" and "output1" in result.message


def test_what_the_reference_overwrites_too_is_compared():
    secant, torch = with_torch()

    def with_decay(decay):
        def update(x, state):
            state.mul_(decay).add_(x)
            return x + 1

        return update

    def check(function, reference):
        examples = (torch.rand(7, requires_grad=True), torch.rand(7))
        return secant.check(function, examples, reference=reference, mutates="state", **BRIEFLY)

    assert check(with_decay(0.9), with_decay(0.9))
    assert check(with_decay(0.5), with_decay(0.9)).tensor == "the new state"
    assert check(lambda x, state: (x + 1, 0.9 * state + x), with_decay(0.9)).tensor == "the new state"
    assert "not checked: what it writes to state" in check(with_decay(0.5), lambda x, state: x + 1).message


def test_a_cached_table_is_not_left_in_float64():
    secant, torch = with_torch()

    class Scaled(torch.nn.Module):
        table = None

        def forward(self, x):
            if self.table is None or len(self.table) < len(x):
                self.table = torch.arange(len(x), dtype=x.dtype).cos()
            return x * self.table[: len(x)]

    module = Scaled()
    assert secant.check(module, (torch.rand(5),), reference=module, **BRIEFLY)
    assert module.table is None


def test_a_norm_that_ignores_its_weights_fails_and_the_module_is_restored():
    secant, torch = with_torch()
    nn = torch.nn

    class IgnoresWeights(nn.LayerNorm):
        def forward(self, x):
            return nn.functional.layer_norm(x, self.normalized_shape)

    class IgnoresStatistics(nn.BatchNorm1d):
        def forward(self, x):
            return x / (1 + self.eps) ** 0.5 * self.weight + self.bias

    x = torch.rand(4, 8)
    for wrong, reference in (
        (IgnoresWeights(8), nn.LayerNorm(8)),
        (nn.LayerNorm(8, elementwise_affine=False), nn.LayerNorm(8)),
        (IgnoresStatistics(8).eval(), nn.BatchNorm1d(8).eval()),
    ):
        assert torch.allclose(wrong(x), reference(x), atol=1e-6)
        assert secant.check(wrong, (x,), reference=reference, **BRIEFLY).verdict == "fail"

    module = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8))
    before = copy.deepcopy(module.state_dict())
    address = module[0].weight.data_ptr()
    assert secant.check(module, (x,), reference=module, dtype=[torch.float32, torch.float64], shape={"m": 9}, **BRIEFLY)

    assert module[0].weight.data_ptr() == address and module[0].weight.grad is None
    for name, tensor in module.state_dict().items():
        assert tensor.dtype == before[name].dtype and torch.equal(tensor, before[name])


def test_parameters_are_paired_though_their_names_differ():
    secant, torch = with_torch()
    nn = torch.nn

    class Renamed(nn.Module):
        def __init__(self, factor):
            super().__init__()
            self.factor = factor
            self.w = nn.Parameter(torch.zeros(3, 8))
            self.b = nn.Parameter(torch.zeros(1, 3))

        def forward(self, x):
            return x @ self.w.T + self.factor * self.b

    assert secant.check(Renamed(1), (torch.rand(4, 8),), reference=nn.Linear(8, 3), **BRIEFLY)

    wrong = secant.check(Renamed(2), (torch.rand(4, 8),), reference=nn.Linear(8, 3), **BRIEFLY)
    assert wrong.verdict == "fail" and "w for weight, b for bias" in wrong.message


def test_a_module_of_integer_inputs():
    secant, torch = with_torch()
    model = torch.nn.Sequential(torch.nn.Embedding(30, 6, padding_idx=0), torch.nn.Linear(6, 4))
    assert secant.check(model, (torch.randint(30, (3, 7)),), reference=model, **BRIEFLY)


def test_gradients_follow_requires_grad_if_any_example_has_it():
    secant, torch = with_torch()
    x, w = torch.rand(3, 5), torch.rand(5)

    def detaches_w(x, w):
        return x * w.detach()

    result = secant.check(detaches_w, (x, w), reference=torch.mul, **BRIEFLY)
    assert result.verdict == "inconclusive" and "no gradient to w" in result.message
    assert secant.check(detaches_w, (x.clone().requires_grad_(), w), reference=torch.mul, **BRIEFLY)

    tracked = (x.clone().requires_grad_(), w.clone().requires_grad_())
    assert secant.check(detaches_w, tracked, reference=torch.mul, **BRIEFLY).tensor == "w"


def test_dropout_is_inconclusive_and_an_exception_on_the_example_is_raised():
    secant, torch = with_torch()
    result = secant.check(torch.nn.Dropout(), (torch.rand(4, 8),), **BRIEFLY)
    assert result.verdict == "inconclusive" and "eval()" in result.message

    raised(RuntimeError, secant.check, torch.matmul, (torch.rand(2, 3), torch.rand(4, 5)))
    assert "mutates names 'y'" in str(raised(ValueError, secant.check, lambda x: x, torch.rand(3), mutates="y"))


def test_a_compiled_function_stays_compiled_at_every_shape():
    secant, torch = with_torch()

    def wrong_from_the_tenth_graph(graph, inputs):
        graphs.append(graph)
        factor = 2 if len(graphs) >= 10 else 1
        return lambda *arguments: [factor * output for output in graph(*arguments)]

    graphs = []
    compiled = torch.compile(lambda x: x.tanh(), backend=wrong_from_the_tenth_graph, dynamic=False)
    assert secant.check(compiled, "tanh", **BRIEFLY).verdict == "fail"


main()
