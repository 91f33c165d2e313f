#!/usr/bin/env python3
"""A model's folder as one checkpoint, and a run's folder as a series of them."""

import json
import os
from pathlib import Path

from files import assert_holds
from harness import main, need, refuses, report, results, run


def weights(scale=1.0, bad=False):
    """Returns four tensors. `scale` multiplies one, and `bad` puts a NaN into the last, which is in the last shard."""
    generator = need("numpy").random.default_rng(0)
    tensors = {f"layers.{k}.weight": generator.normal(size=(8, 8)).astype("f4") for k in range(4)}
    tensors["layers.1.weight"] *= scale
    if bad:
        tensors["layers.3.weight"][2, 5] = float("nan")
    return tensors


def save(path, tensors, **metadata):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    need("safetensors.numpy").save_file(tensors, path, metadata or None)
    return path


def save_sharded(folder, tensors, shards=2):
    """Lays a folder out as save_pretrained does."""
    weight_map = {
        name: f"model-{1 + k * shards // len(tensors):05}-of-{shards:05}.safetensors" for k, name in enumerate(tensors)
    }
    for shard in set(weight_map.values()):
        save(f"{folder}/{shard}", {name: tensors[name] for name in tensors if weight_map[name] == shard}, format="pt")

    index = {"metadata": {"total_size": sum(tensor.nbytes for tensor in tensors.values())}, "weight_map": weight_map}
    Path(folder, "model.safetensors.index.json").write_text(json.dumps(index))
    Path(folder, "config.json").write_text("{}")
    Path(folder, "README.md").write_text("A model.")
    return folder


def turning_point(*paths):
    scanned = report("scan", *paths, verdict=None)
    return scanned.get("last_good"), scanned.get("first_bad")


def test_a_folder_is_one_checkpoint_whatever_its_shards():
    assert_holds(save_sharded("two", weights()), weights())
    save("one/model.safetensors", weights(), format="np")

    report("diff", "two", save_sharded("four", weights(), shards=4))
    report("diff", "two", "one")
    report("diff", "two", "one/model.safetensors")
    assert results("diff", "one", save_sharded("moved", weights(2)), verdict="fail")["layers.1.weight"]["rel_l2"] == 0.5


def test_bookkeeping_is_no_difference_but_other_metadata_is():
    halves = {name: tensor.astype("f2") for name, tensor in weights().items()}
    report("diff", save_sharded("f32", weights()), save_sharded("f16", halves))

    save("a.safetensors", weights(), format="pt", step="1")
    report("diff", "a.safetensors", save("b.safetensors", weights(), format="np", step="1"))
    report("diff", "a.safetensors", save("b.safetensors", weights(), format="pt", step="2"), verdict="fail")


def test_tied_weights_are_not_missing_unless_they_differ():
    embedding = weights()["layers.0.weight"]
    save("without.safetensors", {"transformer.wte.weight": embedding})
    save("with.safetensors", {"transformer.wte.weight": embedding, "lm_head.weight": embedding})
    for paths in (("with.safetensors", "without.safetensors"), ("without.safetensors", "with.safetensors")):
        assert results("diff", *paths)["lm_head.weight"]["tied_to"] == "transformer.wte.weight"

    save("untied.safetensors", {"transformer.wte.weight": embedding, "lm_head.weight": embedding * 2})
    assert (
        "only in"
        in results("diff", "untied.safetensors", "without.safetensors", verdict="fail")["lm_head.weight"]["message"]
    )


def test_a_layer_that_merely_equals_another_is_still_missing():
    ones = need("numpy").ones(8, "f4")
    save("a.safetensors", {"embed.norm1.weight": ones, "embed.norm2.weight": ones})
    report("diff", "a.safetensors", save("b.safetensors", {"embed.norm1.weight": ones}), verdict="fail")


def test_the_index_says_which_copy_of_a_tensor_counts():
    tensors = weights()
    stale = {name: tensors[name] for name in ("layers.0.weight", "layers.1.weight")}
    stale["layers.3.weight"] = weights(bad=True)["layers.3.weight"]
    save_sharded("model", tensors)
    save("model/model-00001-of-00002.safetensors", stale)

    assert_holds("model", tensors)
    assert_holds("model/model.safetensors.index.json", tensors)


def test_a_missing_shard_is_named_with_or_without_an_index():
    Path(save_sharded("model", weights()), "model-00002-of-00002.safetensors").unlink()
    refuses("model-00002-of-00002.safetensors", "scan", "model")

    Path("model/model.safetensors.index.json").unlink()
    refuses("model-00002-of-00002.safetensors", "ls", "model")


def test_a_folder_without_tensors_says_so():
    Path("model").mkdir()
    Path("model/config.json").write_text("{}")
    refuses("holds no file of tensors", "ls", "model")

    Path("model/model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    refuses("Git LFS pointer", "ls", "model")


def test_what_stands_beside_the_weights_is_scanned_under_its_own_name():
    torch = need("torch")
    save_sharded("checkpoint", weights())
    torch.save({"state": {0: {"exp_avg": torch.tensor([1, float("inf")])}}}, "checkpoint/optimizer.pt")
    torch.save({"rate": 0.1}, "checkpoint/training_args.bin")

    scanned = results("scan", "checkpoint", verdict="fail")
    assert {name for name in scanned if name not in weights()} == {"optimizer/state/0/exp_avg"}


def test_one_name_without_a_number_does_not_upset_the_order():
    for step in ("500", "1000", "1500", "10000", "final"):
        save(f"run/ckpt-{step}.safetensors", weights(bad=step not in ("500", "1000")))

    expected = ("run/ckpt-1000.safetensors", "run/ckpt-1500.safetensors")
    assert turning_point("run") == expected
    assert turning_point(*sorted(Path("run").iterdir())) == expected
    assert "ordered by the numbers in their names" in run("scan", "run").stdout


def test_a_shard_of_the_bad_checkpoint_is_not_the_last_good_one():
    for step in (500, 1000, 1500):
        save_sharded(f"run/checkpoint-{step}", weights(bad=step > 500))

    assert turning_point("run") == ("run/checkpoint-500", "run/checkpoint-1000")
    last_good, first_bad = turning_point(*sorted(Path("run").glob("*/*.safetensors")))
    assert (last_good, first_bad) == ("run/checkpoint-500", "run/checkpoint-1000/model-00002-of-00002.safetensors")


def test_recorded_steps_go_before_names_and_times_come_last():
    for name, step in (("z1", 10), ("y2", 30), ("x3", 20)):
        save(f"recorded/{name}.safetensors", weights(bad=step > 10), step=str(step))
    assert turning_point("recorded") == ("recorded/z1.safetensors", "recorded/x3.safetensors")
    assert report("scan", "recorded", verdict="fail")["order"] == "step"

    for name, time in (("last", 2000), ("best", 3000), ("final", 1000)):
        os.utime(save(f"timed/{name}.safetensors", weights(bad=time > 1000)), (time, time))
    assert turning_point("timed") == ("timed/final.safetensors", "timed/last.safetensors")
    assert report("scan", "timed", verdict="fail")["order"] == "time"


def test_numbers_in_the_names_of_unrelated_models_are_no_steps():
    for name in ("gpt2", "t5-small", "llama-7b"):
        save(f"models/{name}/model.safetensors", weights())
    assert [row["step"] for row in report("scan", "models")["checkpoints"]] == [None] * 3


def test_a_checkpoint_that_was_cut_short_is_the_first_bad_one():
    for step in (1, 2, 3):
        save_sharded(f"run/checkpoint-{step}", weights())
    Path("run/checkpoint-3/model-00002-of-00002.safetensors").write_bytes(b"")
    assert turning_point("run") == ("run/checkpoint-2", "run/checkpoint-3")


def test_an_unfinished_checkpoint_is_neither_passed_over_nor_gone_back_to():
    for step in (100, 200, 300):
        save(f"run/step_{step}/optimizer.safetensors", weights())
        save(f"run/step_{step}/model.safetensors", weights(bad=step == 300))
    Path("run/step_200/model.safetensors").unlink()
    assert turning_point("run") == ("run/step_100", "run/step_300")

    save("files/step_1.bin", weights())
    Path("files/step_2.bin").write_bytes(bytes(1000))
    assert turning_point("files") == ("files/step_1.bin", "files/step_2.bin")


def test_the_turning_point_in_other_ways_of_naming_checkpoints():
    """Each run lists its good files, of which the first is to be gone back to, and then its first bad one."""
    runs = {
        "ranks": ["step2_rank1", "step2_rank0", "step3_rank0", "step3_rank1"],
        "pairs": ["model_200", "optim_200", "model_100", "optim_300", "model_300"],
        "epochs": ["epoch0_step1000", "epoch0_step500", "epoch1_step500"],
        "losses": ["loss=1.52-epoch=2", "loss=2.31-epoch=1", "loss=0.75-epoch=3"],
        "thousands": ["step_1k", "step_500", "step_2k"],
        "millions": ["step_1.5M", "step_900k", "step_2M"],
        "averages": ["ema_0.9999_000200", "ema_0.9999_000100", "ema_0.9999_000300"],
        "unnumbered": ["epoch_2", "epoch_1", "best", "last"],
        "sweep": ["b/step_100", "a/step_100", "a/step_150", "b/step_200"],
    }
    for folder, names in runs.items():
        paths = [save(f"{folder}/{name}.safetensors", weights(bad=name == names[-1])) for name in names]
        assert turning_point(folder) == (paths[0], paths[-1])


def test_scan_passes_over_no_file_of_tensors():
    places = ["ema_0.9999.safetensors", "model.fp16.safetensors", "weights.unusual", "checkpoints/step_1.safetensors"]
    for k, place in enumerate(places):
        save(f"model{k}/model.safetensors", weights())
        save(f"model{k}/{place}", weights(bad=True))
        report("scan", f"model{k}", verdict="fail")

    save("annexed/.objects/abc", weights(bad=True))
    Path("annexed/model.safetensors").symlink_to(".objects/abc")
    report("scan", "annexed", verdict="fail")


def test_only_a_trainers_state_may_stand_beside_one_of_two_models():
    for folder in ("a", "b"):
        save(f"{folder}/model.safetensors", weights())
    save("a/optimizer.safetensors", weights())
    assert "only this has optimizer" in report("diff", "a", "b")["summary"]

    save("a/2_Dense/model.safetensors", weights())
    report("diff", "a", "b", verdict="fail")


def test_scan_names_what_grew_before_the_first_nan():
    numpy = need("numpy")
    scales = {100: 1, 200: 1.1, 300: 8, 400: 900, 500: 1e6}
    for step, scale in scales.items():
        save_sharded(f"run/checkpoint-{step}", weights(scale, bad=step == 500))

    scanned = report("scan", "run", verdict="fail")
    assert scanned["grew_first"]["path"] == "run/checkpoint-300"
    assert [tensor["name"] for tensor in scanned["grew_first"]["tensors"]] == ["layers.1.weight"]

    for row, (step, scale) in zip(scanned["checkpoints"][:-1], scales.items(), strict=False):
        values = numpy.concatenate(list(weights(scale).values())).astype("f8")
        assert row["step"] == step
        assert abs(row["max_abs"] / abs(values).max() - 1) < 1e-6
        assert abs(row["norm"] / numpy.linalg.norm(values) - 1) < 1e-6


def test_a_healthy_run_has_no_growth_to_tell():
    for step in (1, 2, 3):
        save(f"run/step{step}.safetensors", weights(1 + step / 10))
    assert not {"grew_first", "first_bad"} & set(report("scan", "run"))


main()
