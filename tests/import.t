#!/usr/bin/env python3
"""Importing other frameworks' LSTM layers."""

from files import h5, read
from harness import ROOT, data, main, need, refuses, report, results


def test_four_frameworks_layouts_of_one_layer_import_alike():
    numpy = need("numpy")
    chance, units, inputs = numpy.random.default_rng(1), 6, 4
    ih, hh, one, two = (chance.normal(size=s).astype("f4") for s in ((24, inputs), (24, units), 24, 24))

    def cudnn(w):
        return numpy.hstack([block.reshape(-1, units) for block in numpy.split(w, 4)])

    layouts = {
        "PyTorch": {"rnn.weight_ih_l0": ih, "rnn.weight_hh_l0": hh, "rnn.bias_ih_l0": one, "rnn.bias_hh_l0": two},
        "Keras 2": {"a/kernel:0": ih.T, "a/recurrent_kernel:0": hh.T, "a/bias:0": one + two},
        "Keras 3": {f"layers/lstm/cell/vars/{k}": value for k, value in enumerate((ih.T, hh.T, one + two))},
        "CuDNNLSTM": {"a/kernel:0": cudnn(ih), "a/recurrent_kernel:0": cudnn(hh), "a/bias:0": numpy.hstack([one, two])},
    }
    numpy.savez(
        "ours.npz", **{"params/lstm0/weight_ih": ih, "params/lstm0/weight_hh": hh, "params/lstm0/bias": one + two}
    )
    for framework, tensors in layouts.items():
        assert results("import", h5("in.h5", **tensors), "--out", f"{framework}.h5")["lstm0"]["framework"] == framework
        report("diff", f"{framework}.h5", "ours.npz")
        report("diff", f"{framework}.h5", "PyTorch.h5")
    refuses("imported layers", "sample", "PyTorch.h5")
    linked = layouts["Keras 2"] | {"a/bias:0": need("h5py").ExternalLink("other.h5", "/b")}
    refuses("only --follow", "import", h5("linked.h5", **linked), "--out", "a.h5")
    refuses("overwrite", "import", "in.h5", "--out", "in.h5")
    refuses("no LSTM layer", "import", h5("gru.h5", weight_ih=ih[:18], weight_hh=hh[:18]), "--out", "a.h5")


def test_layers_keep_the_models_order():
    numpy = need("numpy")
    names = {"top": 1, "both/backward_lstm": 2, "both/forward_lstm": 3}
    tensors = {
        f"{name}/{part}:0": numpy.ones((h, 4 * h))
        for name, h in names.items()
        for part in ("kernel", "recurrent_kernel")
    }
    found = results("import", h5("a.h5", {"layer_names": ["top", "both"]}, **tensors), "--out", "b.h5")
    assert [layer["hidden"] for layer in found.values()] == [1, 3, 2]


def test_real_models_import_and_their_weights_pass_the_kernels():
    names = ("keras/keras3_lstm_model.keras", "keras/textgenrnn_weights.hdf5", "safetensors/silero_vad_16k.safetensors")
    for name in (*names, "keras/simple_lstm_tf_keras_2_model.h5"):
        layers = results("import", data(name), "--out", "a.h5")
        assert list(results("check", "a.h5")) == list(layers)
        assert ("hard_sigmoid" in layers["lstm0"].get("warning", "")) == (name not in names)
    assert (
        read(data(name))["model_weights/lstm_1/lstm_1/bias:0"].tolist()
        == results("show", "a.h5", "params/lstm0/bias")["params/lstm0/bias"]["values"]
    )
    words = ["check", ROOT / "checks/zoo/lstm.c", "--inputs", "a.h5", "--shape", "t=3,b=2", "--kernel"]
    report(*words, "lstm_plain")
    report(*words, "lstm_gate_one_percent", verdict="fail")
    refuses("Keras 1", "import", data("keras/simple_lstm_tf_keras_1_model.h5"), "--out", "a.h5")


main()
