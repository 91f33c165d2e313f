#!/usr/bin/env python3
"""What torch.save and torch.distributed.checkpoint write, against PyTorch's own values."""

import argparse
import collections
import os
import pickle
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

from files import assert_holds, attributes_of
from harness import capped, main, need, refuses, report, results, run, slow

BOTH_FORMATS = ({}, {"_use_new_zipfile_serialization": False})


def save_in_each_format(state):
    """Yields the path of the state: zipped, legacy, and with the newest protocol of pickle."""
    for options in (*BOTH_FORMATS, {"pickle_protocol": 5}):
        need("torch").save(state, "a.pt", **options)
        yield "a.pt"


def trained_model():
    torch = need("torch")
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 2))
    optimizer = torch.optim.Adam(model.parameters())

    model(torch.randn(5, 3)).square().sum().backward()
    optimizer.step()
    return model, optimizer


def test_a_training_checkpoint_is_named_by_its_paths():
    model, optimizer = trained_model()
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": 7, "note": "café"}

    expected = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for index, moments in optimizer.state_dict()["state"].items():
        expected |= {f"optimizer/state/{index}/{name}": tensor for name, tensor in moments.items()}

    for path in save_in_each_format(state):
        assert_holds(path, expected)
        attributes = attributes_of(path)
        assert (attributes["@step"], attributes["@note"]) == ("7", "café")
        assert attributes["optimizer/param_groups/0@betas"] == "[0.9, 0.999]"


def test_each_dtype():
    torch = need("torch")
    names = """float64 float32 float16 bfloat16 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu
        int64 int32 int16 int8 uint8 uint16 uint32 uint64 bool complex64 complex128"""
    tensors = {name: (torch.rand(3, 5) * 100).to(getattr(torch, name)) for name in names.split()}

    for path in save_in_each_format(tensors):
        assert_holds(path, tensors)


def test_views_share_a_storage():
    torch = need("torch")
    base = torch.randn(6, 700, 300)
    spectrum = torch.randn(4, 3, dtype=torch.complex64)
    views = {
        "base": base,
        "row": base[2, 5],
        "column": base[1, :, 7],
        "stepped": base[1::2, 3::5, ::7],
        "permuted": base.permute(2, 0, 1),
        "transposed": base[4].T,
        "expanded": base[0, 0].expand(3, 300),
        "overlapping": base[0, 0].unfold(0, 4, 1),
        "diagonal": base[3].diagonal(),
        "scalar": base[5, 699, 299],
        "empty": base[:, :0],
        "conjugate": spectrum.conj(),
        "negated": spectrum.clone().conj().imag,
    }

    for path in save_in_each_format(views):
        assert_holds(path, views)


def test_parameters_lists_and_numpy_arrays():
    torch = need("torch")
    numpy = need("numpy")
    weight = torch.nn.Parameter(torch.randn(2, 3))
    arrays = [
        numpy.arange(6.0).reshape(2, 3),
        numpy.asfortranarray(numpy.eye(3, 2, 1, "f4")),
        numpy.arange(9000, dtype=">i4"),
    ]
    state = {"weight": weight, "arrays": arrays, "pair": (1, weight.data), 5: {"best": numpy.float32(0.5)}}

    expected = {"weight": weight, "pair/1": weight} | {f"arrays/{k}": array for k, array in enumerate(arrays)}
    for path in save_in_each_format(state):
        assert_holds(path, expected)
        assert attributes_of(path)["5@best"] == "0.5"


def test_a_lone_tensor_compares_with_a_lone_array():
    torch = need("torch")
    tensor = torch.randn(4, 2)
    torch.save(tensor, "a.pt")
    need("numpy").save("b.npy", tensor.numpy())
    report("diff", "a.pt", "b.npy")

    tensor[3, 1] = 9
    torch.save(tensor, "a.pt")
    assert report("diff", "a.pt", "b.npy", verdict="fail")["results"][0]["index"] == [3, 1]


def test_tensors_are_found_inside_objects_of_unknown_classes():
    torch = need("torch")
    model, _ = trained_model()
    sparse = torch.eye(3).to_sparse()
    sparse.values()[1] = float("nan")
    state = {"model": model, "args": argparse.Namespace(rate=0.1, mean=torch.ones(2)), "sparse": sparse}

    for path in save_in_each_format(state):
        assert "torch.nn.modules.container.Sequential" in run("ls", path).stdout
        assert attributes_of(path)["args@rate"] == "0.1"

        scanned = results("scan", path, verdict="fail")
        assert scanned["args/mean"]["max"] == 1
        assert scanned["model/_modules/2/_parameters/weight"]["shape"] == [2, 4]
        assert [name[:7] for name, result in scanned.items() if result["verdict"] == "fail"] == ["sparse/"]


def test_tensors_are_found_among_the_attributes_of_parameters_and_of_dicts():
    torch = need("torch")
    weight = torch.nn.Parameter(torch.ones(2))
    weight.main_grad = torch.full((2,), 3.0)
    holder = collections.OrderedDict(weight=weight)
    holder.extra = torch.zeros(1)

    for path in save_in_each_format(holder):
        assert_holds(path, {"weight": weight, "weight.main_grad": weight.main_grad, "__dict__.extra": holder.extra})


def test_a_best_score_may_be_infinite_and_a_plain_nan_is_a_warning():
    torch = need("torch")
    torch.save({"callbacks": {"kth_value": torch.tensor(float("inf"))}, "loss": float("nan")}, "a.pt")
    assert results("scan", "a.pt")["@loss"]["warning"] == "it is NaN"

    torch.save({"temperature": torch.tensor(float("inf"))}, "a.pt")
    report("scan", "a.pt", verdict="fail")


def test_nothing_in_a_pickle_is_called():
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("sprung",)

    torch = need("torch")
    torch.save({"trap": Trap(), "x": torch.ones(2)}, "a.pt")

    assert "posix.mkdir" in run("ls", "a.pt").stdout
    report("scan", "a.pt")
    report("diff", "a.pt", "a.pt")
    assert not Path("sprung").exists()


def test_a_container_may_hold_itself():
    torch = need("torch")
    state = collections.OrderedDict(x=torch.ones(2))
    state["again"] = state

    for path in save_in_each_format(state):
        assert_holds(path, {"x": state["x"]})


def test_a_changed_plain_value_is_a_difference():
    torch = need("torch")
    torch.save({"x": torch.ones(2), "config": {"rate": 0.1, "sizes": list(range(5000))}}, "a.pt")
    torch.save({"x": torch.ones(2), "config": {"rate": 0.1, "sizes": [*range(4999), 0]}}, "b.pt")

    failures = [
        name for name, found in results("diff", "a.pt", "b.pt", verdict="fail").items() if found["verdict"] == "fail"
    ]
    assert failures == ["config@sizes"]


def test_show_import_and_check_read_them_too():
    torch = need("torch")
    torch.save({"model": {"x": torch.arange(6.0).reshape(2, 3).T}}, "a.pt")
    assert run("show", "a.pt", "model/x", "2").stdout.splitlines()[1] == "[2, 5]"

    lstm = torch.nn.LSTM(3, 4)
    torch.save({"model": lstm.state_dict(), "step": 7}, "lstm.pt")
    report("import", "lstm.pt", "--out", "lstm.h5")
    need("numpy").save("expected.npy", lstm.weight_hh_l0.detach().numpy())
    report("diff", "lstm.h5", "expected.npy", "--rename", "params/lstm0/weight_hh=array", "array")

    torch.save({"x": torch.randn(7, 5).T}, "inputs.pt")
    report("check", "relu", "--device", "cpu", "--dtype", "f32", "--inputs", "inputs.pt")


def test_scan_verifies_the_checksums_of_the_archive():
    torch = need("torch")
    torch.save({"x": torch.full((900_000,), 6.0), "y": torch.ones(3), "part": torch.full((9,), 5.0)[:2]}, "a.pt")
    clean = Path("a.pt").read_bytes()

    # The second value lies outside the view that is saved.
    for name, value in (("x", 6), ("part", 5)):
        position = clean.rindex(struct.pack("<f", value) * 2)
        Path("b.pt").write_bytes(clean[:position] + struct.pack("<f", 7) + clean[position + 4 :])

        scanned = results("scan", "b.pt", verdict="fail")
        assert scanned[name]["diagnosis"] == "checksum"
        assert scanned["y"]["verdict"] == "pass"


def test_an_archive_that_was_zipped_again_with_compression():
    torch = need("torch")
    tensors = {"x": torch.randn(500, 700).T, "y": torch.arange(5)}
    torch.save(tensors, "a.pt")

    with zipfile.ZipFile("a.pt") as stored, zipfile.ZipFile("b.pt", "w", zipfile.ZIP_DEFLATED) as deflated:
        for name in stored.namelist():
            deflated.writestr(name, stored.read(name))
    assert_holds("b.pt", tensors)


def test_a_file_of_over_4_gib():
    """Its data is a hole, but for the last element, so that it takes neither time nor space."""
    slow()
    torch = need("torch")
    with torch.serialization.skip_data():
        torch.save({"vast": torch.empty((1 << 30) + 5), "after": torch.empty(3)}, "a.pt")

    offset = torch._C.PyTorchFileReader("a.pt").get_record_offset("data/1")
    with open("a.pt", "r+b") as file:
        file.seek(offset)
        file.write(struct.pack("<3f", 1, 2, 3))

    assert offset > 1 << 32
    assert results("ls", "a.pt", "after", preexec_fn=capped)["after"]["mean"] == 2
    assert results("ls", "a.pt", "--quick")["vast"]["shape"] == [(1 << 30) + 5]


def test_a_cut_file_is_called_truncated():
    torch = need("torch")
    for options in BOTH_FORMATS:
        torch.save({"x": torch.ones(1000)}, "a.pt", **options)
        whole = Path("a.pt").read_bytes()

        for size in (10, 150, 2000, len(whole) - 30):
            Path("cut.pt").write_bytes(whole[:size])
            refuses("truncated", "ls", "cut.pt")


def test_a_shape_that_lies_is_refused():
    torch = need("torch")
    torch.save({"x": torch.ones(77)}, "a.pt", _use_new_zipfile_serialization=False)
    Path("b.pt").write_bytes(Path("a.pt").read_bytes().replace(b"K\x4d\x85", b"J\xff\xff\xff\x7f\x85"))
    refuses("its shape claims 8589934588 bytes, and its storage holds 308", "ls", "b.pt", preexec_fn=capped)

    torch.save({"x": torch.ones(1).expand(1 << 50)}, "a.pt")
    refuses("only 1 are stored", "scan", "a.pt", preexec_fn=capped, timeout=60)


def test_a_pickle_that_is_too_deep_or_too_large():
    doubling = [1]
    for _ in range(60):
        doubling = [doubling, doubling]

    pickles = {
        "too deep": b"\x80\x02" + b"]" * 100_000 + b"a" * 99_999 + b".",
        "too large: written out": pickle.dumps(doubling),
        "too large": b"\x80\x02(" + b"}" * 20_000_000 + b"l.",
        "truncated": b"\x80\x04\x8e" + struct.pack("<Q", 1 << 50) + b"few",
    }
    for cause, content in pickles.items():
        Path("a.pt").write_bytes(content)
        refuses(cause, "ls", "a.pt", preexec_fn=capped, timeout=120)


DISTRIBUTED_SAVE = """
import os
import sys
import torch
import torch.distributed.checkpoint
from torch.distributed.tensor import Replicate, Shard, distribute_tensor

rank, world = int(sys.argv[1]), int(sys.argv[2])
torch.distributed.init_process_group("gloo", init_method=f"file://{sys.argv[3]}", rank=rank, world_size=world)
mesh = torch.distributed.device_mesh.init_device_mesh("cpu", (world,))
state = torch.load("whole.pt")
for name, placement in {"rows": Shard(0), "columns": Shard(1), "short": Shard(0), "same": Replicate()}.items():
    state["model"][name] = distribute_tensor(state["model"][name], mesh, [placement])
torch.distributed.checkpoint.save(state, checkpoint_id=f"world{world}")
torch.distributed.barrier()

# PyTorch sometimes aborts while the interpreter shuts down beside gloo's threads. The files are complete by now.
os._exit(0)
"""


def save_distributed(world):
    meeting = Path(f"meeting{world}").resolve()
    commands = [[sys.executable, "-c", DISTRIBUTED_SAVE, str(rank), str(world), meeting] for rank in range(world)]
    ranks = [subprocess.Popen(command, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}) for command in commands]
    assert [rank.wait(300) for rank in ranks] == [0] * world


def test_a_distributed_checkpoint_is_put_together_from_its_shards():
    slow()
    torch = need("torch")
    model = {
        "rows": torch.randn(701, 300),
        "columns": torch.randn(5, 8, 3).bfloat16(),
        "short": torch.arange(2),
        "same": torch.randn(4),
    }
    torch.save({"model": model, "step": 7}, "whole.pt")
    save_distributed(1)
    save_distributed(3)

    assert_holds("world3", {f"model/{name}": tensor for name, tensor in model.items()})
    assert attributes_of("world3")["@step"] == "7"
    report("diff", "world1", "world3")
    report("diff", "world3", "whole.pt")
    report("scan", "world3")
    refuses("name its folder", "ls", "world3/__1_0.distcp")

    shard = Path("world3/__2_0.distcp")
    shard.write_bytes(shard.read_bytes()[:5000])
    refuses("its shard __2_0.distcp: the file is truncated", "scan", "world3")
    shard.unlink()
    refuses("its shard __2_0.distcp is missing", "diff", "world1", "world3")
    Path("world3/.metadata").unlink()
    refuses("its saving did not end", "ls", "world3")


main()
