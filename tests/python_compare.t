#!/usr/bin/env python3
"""secant.compare finds the first wrong module of a PyTorch model, and raises no alarm for a correct one."""

import copy
from pathlib import Path

from harness import main, need
from python_helpers import identity_with_gradient, raised, with_torch

QUIETLY = {"print_table": False, "raise_exception": False, "save": "call.pt"}


def with_decoder():
    secant, torch = with_torch()
    models = need("small_models")
    return secant, torch, models, *models.decoder()


def test_other_dtypes_and_autocast_pass():
    secant, torch, _, model, x = with_decoder()

    for dtype in (torch.float64, torch.bfloat16, torch.float16):
        result = secant.compare(model, copy.deepcopy(model).to(dtype), x, **QUIETLY)
        assert result and "forward and backward" in result.message, result.message

    assert secant.compare(model, model, x, autocast=torch.bfloat16, **QUIETLY)


def test_tied_weights_that_carry_attributes_have_each_uses_own_gradient():
    """The transformers package marks the parameters that it has loaded."""
    secant, torch = with_torch()
    model = torch.nn.Sequential(torch.nn.Embedding(20, 8), torch.nn.Linear(8, 20))
    model[1].weight = model[0].weight
    model[0].weight.is_loaded = True

    assert secant.compare(model, model, torch.randint(20, (6,)), **QUIETLY)


def test_five_percent_in_one_bf16_layer_is_found_there_and_replayed():
    secant, torch, models, model, x = with_decoder()
    candidate = models.with_fault(model, "blocks.1.mlp.0", lambda y: y * 1.05, torch.bfloat16)

    result = secant.compare(model, candidate, x, **QUIETLY)
    assert (result.module, result.direction, result.tensor) == ("blocks.1.mlp.0", "forward", "output")
    assert result.diagnosis == "scale" and not result.further

    error = raised(secant.CheckError, eval, result.replay, {"secant": secant, "model": model, "candidate": candidate})
    assert "looks like: scale" in str(error)

    mended = copy.deepcopy(model).bfloat16()
    assert eval(result.replay, {"secant": secant, "model": model, "candidate": mended})


def test_a_fault_in_a_parents_own_code_is_the_parents():
    secant, _, _, model, x = with_decoder()
    candidate = copy.deepcopy(model)
    candidate.blocks[0].attention.scale *= 1.01

    result = secant.compare(model, candidate, x, **QUIETLY)
    assert result.module == "blocks.0.attention" and not result.further


def test_a_wrong_backward_pass_is_found_in_a_module_that_is_called_twice():
    secant, torch, models, model, x = with_decoder()
    candidate = models.with_fault(model, "blocks.0.norm", identity_with_gradient(torch, lambda g: g * 1.01))

    result = secant.compare(model, candidate, x, **QUIETLY)
    assert (result.module, result.direction) == ("blocks.0.norm", "backward")
    assert {each.module for each in result.further} == {"blocks.0.norm"}

    assert "forward only" in secant.compare(model, candidate, x, backward=False, **QUIETLY).message


def test_the_first_of_two_faults_is_named_and_an_overflow_blames_no_later_module():
    secant, torch, models, model, x = with_decoder()
    candidate = models.with_fault(model, "blocks.1.norm", lambda y: y * 6e4 / 6e4, torch.float16)

    result = secant.compare(model, candidate, x, **QUIETLY)
    assert result.module == "blocks.1.norm" and not result.further

    models.change_output(candidate.blocks[0].mlp[3], lambda y: y + 0.01)
    result = secant.compare(model, candidate, x, **QUIETLY)
    assert [each.module for each in (result, *result.further)] == ["blocks.0.mlp.3", "blocks.1.norm"]


def test_other_weights_are_a_finding_of_their_own():
    secant, torch, _, model, x = with_decoder()
    candidate = copy.deepcopy(model).bfloat16()
    with torch.no_grad():
        candidate.head.bias[3] *= 1.1

    result = secant.compare(model, candidate, x, **QUIETLY)
    assert (result.module, result.tensor, result.diagnosis) == ("head", "bias", "weights")
    assert not result.further


def test_other_paths_take_a_mapping_and_a_fused_module_is_judged_whole():
    secant, torch, _, _, x = with_decoder()
    nn = torch.nn

    class Fused(nn.Module):
        def __init__(self, pair, slope):
            super().__init__()
            self.inner = copy.deepcopy(pair[0])
            self.slope = slope

        def forward(self, x):
            return nn.functional.leaky_relu(nn.functional.linear(x, self.inner.weight, self.inner.bias), self.slope)

    trusted = nn.Sequential(nn.Sequential(nn.Linear(32, 8), nn.ReLU()), nn.Linear(8, 4))
    for slope, verdict in ((0, "pass"), (0.01, "fail")):
        candidate = nn.Sequential()
        candidate.add_module("fused", Fused(trusted[0], slope))
        candidate.add_module("last", copy.deepcopy(trusted[1]))

        mapping = {"fused": "0", "fused.inner": "0.0", "last": "1"}
        result = secant.compare(trusted, candidate, x, mapping=mapping, **QUIETLY)
        assert result.verdict == verdict, result.message
    assert result.module == "fused"


def test_a_compiled_part_is_judged_whole_and_named():
    secant, torch, _, model, x = with_decoder()
    candidate = copy.deepcopy(model)
    candidate.blocks[1] = torch.compile(candidate.blocks[1], backend="aot_eager")

    result = secant.compare(model, candidate, x, **QUIETLY)
    assert result and "could not look into what is compiled: blocks.1" in result.message

    candidate.blocks[1].attention.scale *= 1.01
    assert secant.compare(model, candidate, x, **QUIETLY).module == "blocks.1"


def test_training_with_dropout_and_checkpointing_leaves_both_models_as_they_were():
    secant, torch, _, decoder, x = with_decoder()
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(9), decoder).train()
    candidate = copy.deepcopy(model)
    candidate[1].checkpoints = True
    before = copy.deepcopy(model.state_dict())
    random_state = torch.get_rng_state()

    result = secant.compare(model, candidate, x, **QUIETLY)
    assert result and "dropout was turned off" in result.message

    assert torch.get_rng_state().equal(random_state)
    for each in (model, candidate):
        assert all(tensor.equal(before[name]) for name, tensor in each.state_dict().items())
        assert all(module.training and "forward" not in vars(module) for module in each.modules())
        assert all(type(tensor) is torch.nn.Parameter and tensor.grad is None for tensor in each.parameters())


def test_a_module_that_draws_random_numbers_is_inconclusive():
    secant, torch, models, model, x = with_decoder()
    candidate = models.with_fault(model, "head", lambda y: y + torch.rand_like(y))

    result = secant.compare(model, candidate, x, **QUIETLY)
    assert (result.verdict, result.module) == ("inconclusive", "head")


def test_a_wrapper_a_lost_output_and_another_mode_do_not_pass():
    secant, torch, models, model, x = with_decoder()
    wrapper = torch.nn.Sequential(copy.deepcopy(model))
    assert secant.compare(model, wrapper, x, **QUIETLY)

    models.change_output(wrapper, lambda y: 2 * y)
    assert "changes its inputs or outputs" in secant.compare(model, wrapper, x, **QUIETLY).message
    assert "has dropout" in secant.compare(model, copy.deepcopy(model).train(), x, **QUIETLY).message

    attention = model.blocks[0].attention
    result = secant.compare(attention, models.with_fault(attention, "", lambda y: {"mixed": y["mixed"]}), x, **QUIETLY)
    assert (result.verdict, result.tensor) == ("fail", "output.weights.0")


def test_running_statistics_are_judged():
    secant, torch = with_torch()
    trusted = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.BatchNorm2d(16), torch.nn.BatchNorm2d(16))
    x = torch.randn(8, 3, 12, 12)

    for dtype in (torch.float32, torch.bfloat16):
        candidate = copy.deepcopy(trusted).to(dtype)
        result = secant.compare(trusted, candidate, x, backward=False, **QUIETLY)
        assert result, result.message

        candidate[1].momentum = 0.12
        result = secant.compare(trusted, candidate, x, backward=False, **QUIETLY)
        assert (result.verdict, result.module) == ("fail", "1") and "afterwards" in result.tensor


def test_a_number_that_a_parent_passes_wrongly_is_the_parents_fault():
    secant, torch = with_torch()

    class Scale(torch.nn.Module):
        def forward(self, x, factor):
            return x * factor

    class Parent(torch.nn.Module):
        def __init__(self, factor):
            super().__init__()
            self.scale = Scale()
            self.factor = factor

        def forward(self, x):
            return self.scale(x, self.factor)

    result = secant.compare(Parent(2.0), Parent(2.1), torch.randn(4, 8), **QUIETLY)
    assert (result.verdict, result.module) == ("fail", "")


def test_a_16_bit_sum_is_a_warning_only_where_it_is_pytorchs_own():
    secant, torch = with_torch()
    trusted = torch.nn.LayerNorm(64)
    x = torch.randn(512, 64)

    candidate = copy.deepcopy(trusted).bfloat16()
    result = secant.compare(trusted, candidate, x, **QUIETLY)
    assert result and "sum in 16 bits" in result.message

    slightly_wrong = identity_with_gradient(torch, lambda g: g * 1.02)
    candidate.forward = lambda x: torch.layer_norm(x, (64,), candidate.weight, slightly_wrong(candidate.bias))
    assert secant.compare(trusted, candidate, x, **QUIETLY).tensor == "grad/bias"


def test_the_table_and_the_page_follow_the_run_and_keep_names_as_text():
    secant, torch, models, _, x = with_decoder()
    model = torch.nn.Sequential()
    model.add_module("z<script>", torch.nn.Linear(32, 8))
    model.add_module("a\x1b[2J", torch.nn.Tanh())
    candidate = models.with_fault(model, "a\x1b[2J", lambda y: y * 2)

    result = secant.compare(model, candidate, x, html="page.html", **QUIETLY)
    rows = [line.split()[:2] for line in result.table.splitlines()[1:]]
    assert rows == [["ok", "z<script>"], ["FAIL", "a?[2J"], ["ok", "(the"]]
    assert "\x1b" not in result.message

    page = Path("page.html").read_text()
    assert "<script>" not in page and "z&lt;script&gt;" in page and '<circle class="fail"' in page


def test_a_language_model_passes_with_sdpa_in_bf16_and_a_wrong_rotation_is_found():
    secant, torch = with_torch()
    transformers = need("transformers")
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.MixtralConfig(vocab_size=50, num_key_value_heads=1, initializer_range=0.2, **sizes)
    model = transformers.MixtralForCausalLM(config).eval()
    model.set_attn_implementation("eager")
    inputs = {"input_ids": torch.randint(50, (2, 12)), "use_cache": True}

    candidate = copy.deepcopy(model).bfloat16()
    candidate.set_attn_implementation("sdpa")
    assert secant.compare(model, candidate, inputs, **QUIETLY)

    # Padding on the left leaves rows of attention all masked, which the two back ends fill differently.
    padded = inputs | {"attention_mask": (torch.arange(12) >= torch.tensor([[0], [4]])).long()}
    assert secant.compare(model, candidate, padded, **QUIETLY)

    def spoil_cache(module, args, kwargs, output):
        kwargs["cache"].layers[0].keys = 1.1 * kwargs["cache"].layers[0].keys

    with candidate.model.layers[0].self_attn.register_forward_hook(spoil_cache, with_kwargs=True):
        assert secant.compare(model, candidate, inputs, **QUIETLY).tensor == "cache.layers.0.keys afterwards"

    attention = candidate.model.layers[1].self_attn
    forward = attention.forward

    def with_cos_and_sin_swapped(position_embeddings, **more):
        return forward(position_embeddings=position_embeddings[::-1], **more)

    attention.forward = with_cos_and_sin_swapped
    result = secant.compare(model, candidate, inputs, **QUIETLY)
    assert result.module == "model.layers.1.self_attn" and not result.further


main()
