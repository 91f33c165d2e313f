"""Models from the transformers package, with inputs for them. Two have published weights, and the others are small."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers

TOKENS = 16
WORDS = 300


class Subject(NamedTuple):
    model: Any
    inputs: dict[str, torch.Tensor]


def _text(words: int = WORDS, rows: int = 2, tokens: int = TOKENS) -> dict[str, torch.Tensor]:
    """The last row is padded at its end."""
    mask = torch.ones(rows, tokens, dtype=torch.long)
    mask[-1, tokens - 3 :] = rows == 1
    return {"input_ids": torch.randint(1, words, (rows, tokens)), "attention_mask": mask}


def _as_if_trained(model: Any) -> Any:
    """A new model's biases are 0 and its norms' weights 1, which would hide faults in their use."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.2 if parameter.ndim == 1 else 0.08)
    return model.eval()


SIZES: dict[str, Any] = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4}


def llama() -> Subject:
    config = transformers.LlamaConfig(vocab_size=WORDS, num_key_value_heads=2, **SIZES)
    return Subject(_as_if_trained(transformers.LlamaForCausalLM(config)), _text())


def bert() -> Subject:
    return Subject(
        _as_if_trained(transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=WORDS, **SIZES))), _text()
    )


def bart() -> Subject:
    sizes: dict[str, Any] = {
        f"{side}_{key}": value
        for side in ("encoder", "decoder")
        for key, value in {"layers": 1, "attention_heads": 4, "ffn_dim": 96}.items()
    }
    config = transformers.BartConfig(vocab_size=WORDS, d_model=64, max_position_embeddings=64, **sizes)
    inputs = _text() | {"decoder_input_ids": _text(tokens=9)["input_ids"]}
    return Subject(_as_if_trained(transformers.BartForConditionalGeneration(config)), inputs)


def mixtral() -> Subject:
    config = transformers.MixtralConfig(vocab_size=WORDS, num_key_value_heads=2, num_local_experts=4, **SIZES)
    return Subject(_as_if_trained(transformers.MixtralForCausalLM(config)), _text())


def vit() -> Subject:
    config = transformers.ViTConfig(image_size=32, patch_size=8, id2label={k: str(k) for k in range(10)}, **SIZES)
    return Subject(
        _as_if_trained(transformers.ViTForImageClassification(config)), {"pixel_values": torch.randn(2, 3, 32, 32)}
    )


def resnet18() -> Subject:
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-18")
    return Subject(model.eval(), {"pixel_values": torch.randn(2, 3, 64, 64)})


def smollm2() -> Subject:
    model = transformers.AutoModelForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M", dtype=torch.float32)
    return Subject(model.eval(), _text(words=49152, rows=1, tokens=64))  # type: ignore[no-untyped-call]


MAKERS: dict[str, Callable[[], Subject]] = {
    "Llama": llama,
    "BERT": bert,
    "BART": bart,
    "Mixtral": mixtral,
    "ViT": vit,
    "ResNet-18": resnet18,
    "SmolLM2-135M": smollm2,
}


def make(name: str) -> Subject:
    """Returns a model with eager attention."""
    torch.manual_seed(0)
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]

    subject = MAKERS[name]()
    subject.model.set_attn_implementation("eager")
    return subject
