#!/usr/bin/env python3
"""Published models, as transformers saves them and as the gguf package quantises them.

They are downloaded, about 1.2 GB in all, into the folder that SECANT_TEST_MODELS names.
"""

import os
from pathlib import Path

from files import assert_holds, write_gguf
from harness import Skip, main, need, report, results, slow


def published(name):
    slow()
    if not os.environ.get("SECANT_TEST_MODELS"):
        raise Skip("SECANT_TEST_MODELS is not set")

    hub = need("huggingface_hub")
    folder = Path(os.environ["SECANT_TEST_MODELS"], name.partition("/")[2])
    if not (folder / "model.safetensors").exists():
        try:
            hub.snapshot_download(name, local_dir=folder, allow_patterns=["config.json", "model.safetensors"])
        except OSError:
            raise Skip(f"{name} cannot be downloaded") from None
    return folder


def load(folder):
    transformers = need("transformers")
    transformers.logging.disable_progress_bar()
    return transformers.AutoModelForCausalLM.from_pretrained(folder)


def test_distilgpt2_is_the_same_in_each_way_of_saving_it():
    model = load(published("distilbert/distilgpt2"))
    need("torch").save(model.state_dict(), "tied.bin")
    model.save_pretrained("sharded", max_shard_size="100MB")

    assert_holds("tied.bin", model.state_dict())
    assert results("diff", "tied.bin", "sharded")["lm_head.weight"]["tied_to"] == "transformer.wte.weight"

    model.bfloat16().save_pretrained("bf16", max_shard_size="100MB")
    assert 1e-3 < report("diff", "bf16", "sharded")["rel_l2"] < 2e-3


def test_the_quantisation_error_of_smollm2():
    gguf = need("gguf")
    numpy = need("numpy")
    folder = published("HuggingFaceTB/SmolLM2-135M")
    original = need("safetensors.torch").load_file(folder / "model.safetensors")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 30)
    heads = {"q_proj": 9, "k_proj": 3}

    converted = {}
    errors = {}
    for name, tensor in original.items():
        values = tensor.float().numpy()
        if count := heads.get(name.split(".")[-2]):
            values = values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)

        kind = gguf.GGMLQuantizationType["Q8_0" if values.ndim == 2 else "F32"]
        blocks = gguf.quantize(values, kind)
        converted[names.get_name(name, try_suffixes=[".weight"])] = (blocks, kind)
        errors[name] = numpy.linalg.norm((gguf.dequantize(blocks, kind) - values).astype("f8")) / tensor.double().norm()

    write_gguf("a.gguf", converted, **{"llama.attention.head_count": 9, "llama.attention.head_count_kv": 3})
    compared = results("diff", "a.gguf", folder, verdict="fail")
    assert set(compared) == set(original)
    for name, error in errors.items():
        assert abs(compared[name].get("rel_l2", 0) - error) <= 1e-5 * error, name


def test_a_fine_tune_against_its_base():
    base = published("distilbert/distilbert-base-uncased")
    tuned = published("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    a, b = (need("safetensors.torch").load_file(folder / "model.safetensors") for folder in (tuned, base))

    compared = report("diff", tuned, base, verdict="fail")
    shared = a.keys() & b.keys()
    squared_distance = sum((a[name].double() - b[name]).square().sum() for name in shared)
    squared_norm = sum(b[name].double().square().sum() for name in shared)
    assert abs(compared["rel_l2"] / (squared_distance / squared_norm).sqrt() - 1) < 1e-6


main()
