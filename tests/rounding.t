#!/usr/bin/env python3
"""References in PyTorch, JAX and NumPy: how they imitate a kernel's rounding, and how their autograd is used."""

from harness import main, need
from python_helpers import closeness, with_torch


def rounder(seed=1, storage=0.0, underflow=0.0):
    eps = 2.0**-23
    need("numpy")
    rounding = need("secant._library").Rounding(seed, eps, eps, storage, underflow, 1.0)
    return need("secant._rounding").Rounder(rounding)


def term_by_term(terms):
    """Adds float32 numbers along their last axis, one after the other."""
    return need("numpy").cumsum(terms, axis=-1)[..., -1]


def test_the_grid_errs_as_rounding_does():
    numpy = need("numpy")
    values = numpy.sort(numpy.random.default_rng(0).normal(size=10000))
    eps = 2.0**-7
    first = rounder(1, eps)
    rounded = first.stored(values)

    assert 0.19 < numpy.std(rounded / values - 1) / eps < 0.23
    assert (numpy.diff(rounded[rounded != values]) >= 0).all()
    assert (first.stored(rounded) == rounded).all()
    assert (rounder(2, eps).stored(values) != rounded).mean() > 0.99

    exact = numpy.array([0.0, 1.5, -96.0, numpy.inf])
    assert (first.stored(exact) == exact).all() and (first.computed(exact) == exact).all()
    assert rounder(1, 2.0**-10, underflow=2.0**-24).stored(numpy.array([1e-9]))[0] == 0


def test_the_error_of_sums_is_that_of_real_ones():
    numpy = need("numpy")
    random = numpy.random.default_rng(0)
    for terms in (random.normal(size=(200, 4000)), random.random((200, 4000)), numpy.full((200, 4000), 0.1)):
        narrow = terms.astype("f4")
        real = term_by_term(narrow) - narrow.sum(axis=1, dtype="f8")
        ratio = numpy.linalg.norm(rounder().errors_of_row_sums(terms)) / numpy.linalg.norm(real)
        assert 0.6 < ratio < 1.8


def test_long_sums_in_every_framework():
    numpy = need("numpy")
    terms = numpy.random.default_rng(0).random((16, 50000), dtype="f4")
    for to_tensor in (numpy.asarray, need("torch").from_numpy, need("jax").numpy.asarray):
        x = to_tensor(terms)
        assert closeness(to_tensor(term_by_term(terms).copy()), lambda x: x.sum(1), x)
        assert closeness(x[:, :-16].sum(1), lambda x: x.sum(1), x).verdict == "fail"


def test_the_sums_inside_a_fused_operation_are_seen():
    _, torch = with_torch()
    logits = torch.randn(4, 50000)
    exponentials = (logits - logits.amax(1, keepdim=True)).exp()
    slow = exponentials / torch.from_numpy(term_by_term(exponentials.numpy()).copy())[:, None]

    assert closeness(slow, lambda z: z.softmax(1), logits)
    assert closeness(slow * 1.0002, lambda z: z.softmax(1), logits).verdict == "fail"


def test_constants_are_not_rounded_to_sixteen_bits_until_they_meet_data():
    def rotated(library, x, dtype):
        return x * library.cos(library.arange(len(x), dtype=dtype) * 0.37)

    _, torch = with_torch()
    x = torch.randn(4096).bfloat16()
    correct = rotated(torch, x, torch.float32).bfloat16()
    assert closeness(correct, lambda x: rotated(torch, x, x.dtype), x).resolution < 0.02
    assert closeness(rotated(torch, x, x.dtype), lambda x: rotated(torch, x, x.dtype), x).verdict == "fail"

    jnp = need("jax").numpy
    x = jnp.asarray(x.float().numpy(), "bfloat16")
    correct = rotated(jnp, x, "float32").astype(x.dtype)
    assert closeness(correct, lambda x: rotated(jnp, x, x.dtype), x).resolution < 0.02


def test_a_reference_may_write_in_place_and_leave_the_range_of_f32():
    _, torch = with_torch()
    x = torch.randn(8, 64) + 200

    def naive_softmax(x):
        result = torch.empty_like(x)
        for row in range(len(x)):
            torch.exp(x[row], out=result[row])
        return result.div_(result.sum(1, keepdim=True))

    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert closeness(x.softmax(1), naive_softmax, x).resolution < 1e-3
            assert closeness(x.softmax(1) * 1.01, naive_softmax, x).verdict == "fail"


def test_a_reference_that_leaves_pytorch_is_measured_from_outside():
    secant, torch = with_torch()
    x = torch.rand(8, 20000)

    def in_numpy(x):
        return torch.from_numpy(x.numpy().sum(1))

    assert closeness(torch.from_numpy(term_by_term(x.numpy()).copy()), in_numpy, x)
    assert secant.gradcheck(lambda x: x.sum(1), x[:, :50].requires_grad_(), reference=in_numpy)


def test_the_check_leaves_pytorchs_random_numbers_and_settings_alone():
    secant, torch = with_torch()
    x = torch.randn(4, 40, requires_grad=True)
    state = torch.get_rng_state()

    secant.gradcheck(lambda x: x @ x.T, x, reference=lambda x: x @ x.T)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.backends.mha.get_fastpath_enabled() and torch.backends.cuda.flash_sdp_enabled()


def test_a_wrong_gradient_that_the_reference_shares_fails():
    secant, torch = with_torch()

    class WrongSine(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.sin()

        @staticmethod
        def backward(ctx, upstream):
            return 1.1 * upstream * ctx.saved_tensors[0].cos()

    for dtype in (torch.float32, torch.bfloat16):
        x = torch.randn(8, 33).to(dtype).requires_grad_()
        assert secant.gradcheck(WrongSine.apply, x, False, reference=WrongSine.apply).verdict == "fail"
        assert secant.gradcheck(torch.sin, x, reference=WrongSine.apply)


def test_a_gradient_of_jax_is_compared_element_by_element():
    jax = need("jax")
    secant = need("secant")
    x = jax.random.normal(jax.random.key(0), (16, 64)).astype("bfloat16")

    slightly_wrong = jax.custom_vjp(jax.numpy.sin)
    slightly_wrong.defvjp(
        lambda x: (jax.numpy.sin(x), x.astype("float32")),
        lambda x, g: ((1.01 * jax.numpy.cos(x) * g).astype(g.dtype),),
    )
    assert secant.gradcheck(jax.numpy.sin, x, reference=jax.numpy.sin)
    assert secant.gradcheck(slightly_wrong, x, False, reference=jax.numpy.sin).diagnosis == "scale"


def test_integers():
    _, torch = with_torch()
    x = torch.randn(6, 50)
    assert "integers match" in closeness(x.argmax(1), lambda x: x.argmax(1), x).message
    assert closeness(x > 0.1, lambda x: x > 0, x).verdict == "fail"

    long = torch.arange(5) << 40
    assert closeness(long + 1, lambda n: n + 1, long)
    assert closeness(long * 2, lambda n: n, long).verdict == "fail"

    tied = torch.ones(6, 50)
    last = torch.full((6,), 49)
    assert "tie" in closeness(last, lambda x: x.argmax(1), tied).message


def test_a_few_terms_may_be_added_in_16_bits_but_many_may_not():
    secant, torch = with_torch()
    table = torch.randn(64, 16).bfloat16().requires_grad_()

    class Lookup(torch.autograd.Function):
        @staticmethod
        def forward(context, table, indices):
            context.indices = indices
            return table[indices]

        @staticmethod
        def backward(context, upstream):
            gradient = torch.zeros_like(table)
            for index, row in zip(context.indices, upstream, strict=True):
                gradient[index] += row
            return gradient, None

    for indices, verdict in ((torch.randint(64, (200,)), "pass"), (torch.randint(2, (2000,)), "fail")):
        result = secant.gradcheck(Lookup.apply, (table, indices), False, reference=lambda table, rows: table[rows])
        assert result.verdict == verdict, result


def test_a_16_bit_kernel_may_round_its_constants_as_float32_does():
    _, torch = with_torch()
    x = torch.randn(64, 32).half()

    def rotated(x, frequencies):
        positions = torch.arange(100_000, 100_064, dtype=x.dtype)
        return x * (positions[:, None] * frequencies).cos()

    def reference(x):
        return rotated(x, 1.1 ** -torch.arange(32, dtype=x.dtype))

    by_exp = (-torch.arange(32.0) * torch.tensor(1.1).log()).exp()
    assert closeness(rotated(x.float(), by_exp).half(), reference, x)


def test_a_16_bit_kernel_may_round_a_quotient_before_it_cuts_it():
    _, torch = with_torch()
    x, y = (9 * torch.randn(2, 600, 100)).bfloat16()

    def quotient(x, y):
        return torch.div(x, y, rounding_mode="trunc")

    assert closeness((x / y).trunc(), quotient, (x, y))
    assert closeness((x / y).floor(), quotient, (x, y)).verdict == "fail"


def test_labels_that_are_floats_are_read_exactly():
    _, torch = with_torch()
    x = torch.randn(5000)
    labels = torch.randn(5000).sign()

    def hinge(x, labels):
        return torch.where(labels == 1, x, (1 - x).relu())

    assert closeness(hinge(x, labels), hinge, (x, labels)).resolution < 1e-5
    assert closeness(hinge(x, labels) * 1.001, hinge, (x, labels)).verdict == "fail"


def test_a_single_number_is_judged_sharply():
    _, torch = with_torch()
    x = (1 + torch.randn(5000)).bfloat16()
    assert closeness(x.mean(), torch.mean, x)
    assert closeness(x.mean() * 1.025, torch.mean, x).verdict == "fail"


def test_a_precision_may_be_a_dtype_or_a_number():
    _, torch = with_torch()
    x = torch.randn(8, 64)
    coarse = x.bfloat16().float().sin()

    assert closeness(coarse, torch.sin, x).verdict == "fail"
    assert "declared precision bf16" in closeness(coarse, torch.sin, x, precision=torch.bfloat16).message
    assert "declared precision 0.01" in closeness(coarse, torch.sin, x, precision=1e-2).message
    assert closeness(coarse, torch.sin, x, precision="1e-5").message.startswith(
        "FAIL  sin  f32 at the declared precision"
    )


main()
