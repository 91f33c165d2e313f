#!/usr/bin/env python3
"""gradcheck beyond first gradients of packed tensors: strides, overwriting, second gradients, forward mode and vmap."""

from unittest import mock

from harness import main, need
from python_helpers import BRIEFLY, identity_with_gradient, raised, with_backward, with_torch


def cube(torch, second=6.0, tangent=3.0):
    """Returns x**3, with factors on its second gradient and on its forward mode that are right by default."""

    class Slope(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, upstream):
            ctx.save_for_backward(x, upstream)
            return 3 * x * x * upstream

        @staticmethod
        def backward(ctx, outer):
            x, upstream = ctx.saved_tensors
            return second * x * upstream * outer, 3 * x * x * outer

    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            ctx.save_for_forward(x)
            return x**3

        backward = staticmethod(lambda ctx, upstream: Slope.apply(*ctx.saved_tensors, upstream))
        jvp = staticmethod(lambda ctx, t: tangent * ctx.saved_tensors[0] ** 2 * t)

    return Cube.apply


def test_upstream_gradients_come_strided():
    secant, torch = with_torch()
    x = torch.randn(4, 9, requires_grad=True)

    def ignores_strides(x, upstream):
        has_room = 0 not in upstream.stride()
        return x.cos() * (upstream.as_strided(x.shape, x.stride()) if has_room else upstream)

    for reference in (None, torch.sin):
        result = secant.gradcheck(with_backward(torch, torch.sin, ignores_strides), x, False, reference=reference)
        assert result.diagnosis == "stride"

    result = secant.gradcheck(with_backward(torch, torch.sin, lambda x, g: x.cos() * g.view(-1).view(x.shape)), x)
    assert result.unsupported > 0 and "backward raised RuntimeError" in result.message


def test_overwriting_is_a_finding_unless_it_is_declared():
    secant, torch = with_torch()
    x = torch.randn(4, 9, requires_grad=True)
    before = x.clone()
    reuses_upstream = with_backward(torch, torch.sin, lambda x, g: g.mul_(x.cos()))
    reuses_input = with_backward(torch, torch.sin, lambda x, g: x.data.copy_(g * x.cos()).clone())

    for function, mutates in ((reuses_upstream, "grad"), (reuses_input, "x"), (reuses_input, [0])):
        assert secant.gradcheck(function, x, False).diagnosis == "input-modified"
        assert secant.gradcheck(function, x, mutates=mutates)

    assert secant.gradcheck(lambda x: x.sin_(), x, mutates="x", reference=torch.sin)
    assert torch.equal(x, before)


def test_second_gradients():
    secant, torch = with_torch()
    x = torch.randn(3, 7, requires_grad=True)
    assert secant.gradcheck(cube(torch, second=5.9), x)

    for reference in (None, lambda x: x**3):
        assert secant.gradgradcheck(cube(torch), x, reference=reference)
        wrong = secant.gradgradcheck(cube(torch, second=5.9), x, reference=reference, raise_exception=False)
        assert (wrong.tensor, wrong.diagnosis) == ("input0", "scale")

    assert secant.gradgradcheck(torch.sin, x, torch.randn(3, 7), check_fwd_over_rev=True, check_batched_grad=True)
    assert secant.gradgradcheck(torch.nn.LayerNorm(7), x, reference=torch.nn.LayerNorm(7))

    only_once = with_backward(torch, torch.sin, lambda x, g: (x.cos() * g).detach())
    assert secant.gradgradcheck(only_once, x, raise_exception=False).diagnosis == "zero"


def test_forward_mode():
    secant, torch = with_torch()
    x = torch.randn(3, 7, requires_grad=True)
    modes = {"check_forward_ad": True, "check_batched_forward_grad": True}

    for reference in (None, lambda x: x**3):
        assert secant.gradcheck(cube(torch), x, reference=reference, **modes)
        wrong = secant.gradcheck(cube(torch, tangent=3.03), x, False, reference=reference, **modes)
        assert wrong.diagnosis == "scale" and "forward mode" in wrong.message.splitlines()[0]

    assert secant.gradcheck(torch.nn.Linear(7, 2), x, **modes)
    without = secant.gradcheck(identity_with_gradient(torch, lambda g: g), x, False, check_forward_ad=True)
    assert without.verdict == "fail" and "NotImplementedError" in without.message


def test_batched_gradients():
    secant, torch = with_torch()
    x = torch.randn(3, 7, requires_grad=True)
    assert secant.gradcheck(lambda x: x.softmax(1), x, check_batched_grad=True)

    leaves_vmap = identity_with_gradient(torch, lambda g: torch.tensor(g.tolist()))
    assert secant.gradcheck(leaves_vmap, x)
    assert secant.gradcheck(leaves_vmap, x, False, check_batched_grad=True).verdict == "fail"


def test_the_modes_in_jax():
    secant = need("secant")
    jax = need("jax")
    x = jax.numpy.linspace(-1, 2, 7)

    def slope(x):
        return jax.lax.stop_gradient(jax.numpy.cos(x))

    sine = jax.custom_jvp(jax.numpy.sin)
    sine.defjvp(lambda primals, tangents: (sine(*primals), slope(*primals) * tangents[0]))

    assert secant.gradcheck(sine, x, check_forward_ad=True, check_batched_grad=True)
    assert secant.gradgradcheck(jax.numpy.sin, x)
    assert secant.gradgradcheck(sine, x, raise_exception=False).diagnosis == "zero"


def test_keyword_arguments():
    secant, torch = with_torch()
    x, weight = torch.randn(2, 5, requires_grad=True), torch.randn(5, requires_grad=True)
    doubled = identity_with_gradient(torch, lambda g: 2 * g)

    def scaled(x, *, weight, power, change=torch.clone):
        return (x * change(weight)) ** power

    assert secant.gradcheck(scaled, x, kwargs={"weight": weight, "power": 2}, reference=scaled)
    assert (
        secant.gradcheck(scaled, x, False, kwargs={"weight": weight, "power": 2, "change": doubled}).tensor == "weight"
    )
    assert secant.assert_close((x * weight) ** 3, scaled, x, kwargs={"weight": weight, "power": 3})


def test_sixteen_bits_with_no_reference_are_resolved_through_a_wider_dtype():
    secant, torch = with_torch()
    x = torch.randn(8, 33).bfloat16().requires_grad_()
    layer = torch.nn.Linear(33, 5).bfloat16()

    for function in (torch.tanh, layer):
        result = secant.gradcheck(function, x)
        assert result.resolution < 0.05 and "in a wider dtype" in result.message
    assert layer.weight.dtype == torch.bfloat16

    always_wrong = identity_with_gradient(torch, lambda g: 1.01 * g)
    wrong_in_bf16 = identity_with_gradient(torch, lambda g: g * (1.1 if g.dtype == torch.bfloat16 else 1))
    for fault in (always_wrong, wrong_in_bf16):
        assert secant.gradcheck(lambda x, fault=fault: fault(x).tanh(), x, False).diagnosis == "scale"

    keeps_16_bits = secant.gradcheck(lambda x: x.bfloat16().tanh().to(x.dtype), x, False)
    assert keeps_16_bits.verdict == "inconclusive"


def test_fp8():
    secant, torch = with_torch()
    x = torch.randn(4, 16)
    for dtype in (torch.float8_e4m3fn, torch.float8_e5m2):
        assert secant.assert_close(x.to(dtype), lambda x: x, x)
        raised(secant.CheckError, secant.assert_close, (1.5 * x).to(dtype), lambda x: x, x)

        quantised = x.to(dtype)
        assert secant.assert_close(quantised.float() * 2, lambda q: q * 2, quantised)
        assert secant.gradcheck(lambda s, q: s * q.to(s.dtype), (torch.randn(16, requires_grad=True), quantised))


def test_what_used_to_raise():
    secant, torch = with_torch()
    nn = torch.nn
    x = torch.randn(4, 8, requires_grad=True)

    model = nn.Sequential(nn.Embedding(100, 16), nn.Linear(16, 4))
    ids = torch.arange(10)
    assert secant.assert_close(model(ids), model, ids)
    assert secant.gradcheck(model, ids, reference=model)

    assert secant.gradcheck(nn.Sequential(nn.Linear(8, 4)), x, reference=nn.Linear(8, 4))
    assert "must be a module" in str(raised(TypeError, secant.gradcheck, nn.Linear(8, 4), x, reference=torch.tanh))

    def backward_of_cube(x):
        return torch.autograd.grad(x.pow(3).sum(), x, create_graph=True)[0]

    assert secant.gradcheck(backward_of_cube, x, reference=backward_of_cube)


def test_a_reentrant_checkpoint_is_checked_and_no_grad_is_written():
    secant, torch = with_torch()
    checkpoint = need("torch.utils.checkpoint").checkpoint
    x = torch.randn(4, 8, requires_grad=True)
    hidden = torch.nn.Linear(8, 8)
    hidden.bias.grad = kept = torch.ones(8)

    assert secant.gradcheck(lambda x: checkpoint(hidden, x, use_reentrant=True), x)
    assert x.grad is None and hidden.weight.grad is None
    assert hidden.bias.grad is kept and torch.equal(kept, torch.ones(8))

    doubled = identity_with_gradient(torch, lambda g: 2 * g)
    assert secant.gradcheck(lambda x: checkpoint(doubled, x, use_reentrant=True), x, False).diagnosis == "scale"


def test_tf32_is_off_during_a_check_on_a_machine_with_a_gpu():
    secant, torch = with_torch()
    convolutions = torch.backends.cudnn.conv
    seen = set()

    def tanh(x, factor):
        seen.add(convolutions.fp32_precision)
        return factor * x.tanh()

    # With this switch set apart, PyTorch refuses to read the older allow_tf32.
    with mock.patch("torch.cuda.is_available", return_value=True), mock.patch.object(torch.cuda, "synchronize"):
        torch.backends.cudnn.rnn.fp32_precision = "ieee"
        assert secant.check(lambda x: tanh(x, 1), "tanh", **BRIEFLY)
        assert not secant.check(lambda x: tanh(x, 1.001), "tanh", **BRIEFLY)

    assert "ieee" in seen
    assert convolutions.fp32_precision == "tf32"


main()
