#!/usr/bin/env python3
"""Gradients and indices at tied elements, beside a reference: any way to break a tie passes, and a wrong sum fails."""

import re

from harness import main
from python_helpers import closeness, with_torch


def maximum_with_backward(torch, shares_of):
    """Returns the maximum of each row, whose gradient goes to the largest elements by a function of their mask."""

    class Maximum(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.mask = (x == x.amax(-1, keepdim=True)).to(x.dtype)
            return x.amax(-1)

        @staticmethod
        def backward(context, upstream):
            return shares_of(context.mask) * upstream[:, None]

    return Maximum.apply


def test_tied_elements_may_share_a_gradient_in_any_way_that_adds_up():
    secant, torch = with_torch()
    equally = maximum_with_backward(torch, lambda mask: mask / mask.sum(-1, keepdim=True))
    to_the_last = maximum_with_backward(torch, lambda mask: mask * (mask.cumsum(-1) == mask.sum(-1, keepdim=True)))
    to_each = maximum_with_backward(torch, lambda mask: mask)

    for x in (torch.randn(500, 64).bfloat16(), torch.randn(200, 4).relu(), torch.randn(40, 300).clamp(max=0.5)):
        x.requires_grad_()
        for reference in (lambda x: x.amax(-1), lambda x: x.max(-1).values):
            assert secant.gradcheck(equally, x, reference=reference)
            assert secant.gradcheck(to_the_last, x, reference=reference)
            assert "do not add up" in secant.gradcheck(to_each, x, False, reference=reference).message


def test_ties_are_not_blamed_where_there_is_no_gradient_to_share():
    secant, torch = with_torch()

    def standardised(x):
        return (x - x.mean()) / x.std()

    class Leak(torch.autograd.Function):
        """Adds nothing, but leaks a constant upstream gradient, for which the true gradient cancels to zero."""

        @staticmethod
        def forward(context, x):
            return torch.zeros_like(x)

        @staticmethod
        def backward(context, upstream):
            return upstream * (0.01 if 0 in upstream.stride() else 0)

    for rows in range(200, 206):
        x = torch.randint(1, 4, (rows, 3)).float().requires_grad_()
        message = secant.gradcheck(lambda x: standardised(x) + Leak.apply(x), x, False, reference=standardised).message
        assert f"is wrong in {3 * rows} of {3 * rows} elements" in message, message


def test_a_wrong_tie_is_reported_with_its_sums():
    secant, torch = with_torch()
    to_each = maximum_with_backward(torch, lambda mask: mask)

    for top in (2.0, -2.0):
        x = torch.tensor([[top, -3, top, top, -4]] * 6, requires_grad=True)
        message = secant.gradcheck(to_each, x, False, reference=lambda x: x.amax(-1)).message
        assert "summed over 3 tied elements" in message, message

        got, expected = map(float, re.search(r"worst at .*: got (\S+), expected (\S+)", message).groups())
        assert abs(got / expected - 3) < 0.01, message


def with_gradient_of(wrong, right):
    """Returns a function with the values of `right` and the gradient of `wrong`."""
    return lambda x: right(x).detach() + (wrong(x) - wrong(x).detach())


def test_the_tie_that_is_reported_is_the_worst_for_its_noise():
    secant, torch = with_torch()
    x = torch.randint(1, 4, (8, 12)).float().requires_grad_()
    weights = torch.tensor([1000.0, 1, 1, 1, 1, 1, 1, 1])[:, None] * 0.37
    errors = torch.tensor([1, 1, 1, 1, 1, 1.00002, 1, 1])[:, None]

    def weighted_sort(x):
        return x.sort(-1).values * weights.to(x.dtype)

    wrong_in_row_5 = with_gradient_of(lambda x: weighted_sort(x.flip(-1)) * errors, weighted_sort)
    assert "worst at [5, " in secant.gradcheck(wrong_in_row_5, x, False, reference=weighted_sort).message


def test_a_maximum_may_not_share_its_gradient_with_the_opposite_value():
    secant, torch = with_torch()

    def maximum(x):
        return x.amax(-1)

    by_magnitude = with_gradient_of(lambda x: x.abs().amax(-1), maximum)
    for dtype in (torch.float32, torch.bfloat16):
        x = torch.randn(64, 128).clamp(-1, 1).to(dtype).requires_grad_()
        assert secant.gradcheck(by_magnitude, x, False, reference=maximum).verdict == "fail"


def test_one_negative_element_among_many_may_share_a_largest_magnitude():
    secant, torch = with_torch()
    x = torch.ones(1, 3000)
    x[0, -1] = -1
    x.requires_grad_()

    def from_the_first(x):
        return x.abs().max(-1).values

    assert secant.gradcheck(lambda x: from_the_first(x.flip(-1)), x, reference=from_the_first)


def test_a_tie_may_not_take_the_gradient_of_another_row():
    secant, torch = with_torch()
    x = torch.randn(64, 256).clamp(max=1).requires_grad_()

    def rolled_upstream(x):
        y = x.amax(-1)
        return y.detach() + (y - y.detach()).roll(1)

    assert secant.gradcheck(rolled_upstream, x, False, reference=lambda x: x.amax(-1)).verdict == "fail"


def test_a_sort_and_a_largest_magnitude_may_break_ties_in_any_way():
    secant, torch = with_torch()
    x = torch.randn(64, 256).bfloat16().requires_grad_()
    twins = [
        (lambda x: x.sort(descending=True, stable=True).values.flip(1), lambda x: x.sort(stable=True).values),
        (lambda x: x.abs().max(1).values, lambda x: x.abs().amax(1)),
    ]
    for kernel, reference in twins:
        assert secant.gradcheck(kernel, x, reference=reference)


def test_zeros_tie_for_an_index_but_not_for_a_mask():
    _, torch = with_torch()
    x = torch.randn(32, 4).relu()
    assert closeness(3 - x.flip(1).argmax(1), lambda x: x.argmax(1), x)
    assert closeness(x >= 0, lambda x: x > 0, x).verdict == "fail"


def test_routing_among_many_ties_is_judged():
    secant, torch = with_torch()
    logits = torch.randn(512, 64).bfloat16().requires_grad_()

    def route(logits):
        return logits.topk(8).values.softmax(-1)

    assert secant.gradcheck(route, logits, reference=route).resolution < 0.05


def test_an_index_at_a_tie_must_be_one_of_the_tied():
    _, torch = with_torch()
    x = torch.randn(512, 64).bfloat16()
    first = x.argmax(1)
    last = 63 - x.flip(1).argmax(1)

    assert "lie at ties" in closeness(last, lambda x: x.argmax(1), x).message
    assert closeness(last, lambda x: x.argmax(1), x)
    assert not closeness(first.where(first == last, -1), lambda x: x.argmax(1), x)


def test_equal_inputs_that_do_not_compete_keep_their_own_gradients():
    secant, torch = with_torch()
    x = torch.ones(64, requires_grad=True)

    def misplaced(x):
        return (x.detach() + x.flip(0) - x.flip(0).detach()).exp()

    assert secant.gradcheck(misplaced, x, False, reference=torch.exp).verdict == "fail"


main()
