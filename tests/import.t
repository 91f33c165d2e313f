#!/usr/bin/env python3
"""Importing other frameworks' LSTM layers."""

from files import h5, read
from harness import ROOT, data, main, need, refuses, report, results

GATES = 4
HIDDEN = 6
INPUTS = 4


def random_layer():
    """The tensors of one LSTM layer, as PyTorch has them: weight_ih, weight_hh, bias_ih and bias_hh."""
    generator = need("numpy").random.default_rng(1)
    rows = GATES * HIDDEN
    return [generator.normal(size=shape).astype("f4") for shape in ((rows, INPUTS), (rows, HIDDEN), rows, rows)]


def in_cudnn_layout(matrix):
    numpy = need("numpy")
    return numpy.hstack([gate.reshape(-1, HIDDEN) for gate in numpy.split(matrix, GATES)])


def files_by_framework(weight_ih, weight_hh, bias_ih, bias_hh):
    """The tensors that each framework would store for one layer."""
    return {
        "PyTorch": {
            "rnn.weight_ih_l0": weight_ih,
            "rnn.weight_hh_l0": weight_hh,
            "rnn.bias_ih_l0": bias_ih,
            "rnn.bias_hh_l0": bias_hh,
        },
        "Keras 2": {
            "a/kernel:0": weight_ih.T,
            "a/recurrent_kernel:0": weight_hh.T,
            "a/bias:0": bias_ih + bias_hh,
        },
        "Keras 3": {
            "layers/lstm/cell/vars/0": weight_ih.T,
            "layers/lstm/cell/vars/1": weight_hh.T,
            "layers/lstm/cell/vars/2": bias_ih + bias_hh,
        },
        "CuDNNLSTM": {
            "a/kernel:0": in_cudnn_layout(weight_ih),
            "a/recurrent_kernel:0": in_cudnn_layout(weight_hh),
            "a/bias:0": need("numpy").hstack([bias_ih, bias_hh]),
        },
    }


def test_four_frameworks_layouts_of_one_layer_import_alike():
    weight_ih, weight_hh, bias_ih, bias_hh = random_layer()
    expected = {
        "params/lstm0/weight_ih": weight_ih,
        "params/lstm0/weight_hh": weight_hh,
        "params/lstm0/bias": bias_ih + bias_hh,
    }
    need("numpy").savez("expected.npz", **expected)

    for framework, tensors in files_by_framework(weight_ih, weight_hh, bias_ih, bias_hh).items():
        imported = f"{framework}.h5"
        layers = results("import", h5("in.h5", **tensors), "--out", imported)
        assert layers["lstm0"]["framework"] == framework
        report("diff", imported, "expected.npz")
        report("diff", imported, "PyTorch.h5")

    refuses("imported layers", "sample", "PyTorch.h5")


def test_what_cannot_be_imported():
    weight_ih, weight_hh, bias_ih, bias_hh = random_layer()
    keras = files_by_framework(weight_ih, weight_hh, bias_ih, bias_hh)["Keras 2"]
    refuses("overwrite", "import", h5("in.h5", **keras), "--out", "in.h5")

    with_external_bias = keras | {"a/bias:0": need("h5py").ExternalLink("other.h5", "/b")}
    refuses("only --follow", "import", h5("linked.h5", **with_external_bias), "--out", "a.h5")

    gru_rows = 3 * HIDDEN
    gru = h5("gru.h5", weight_ih=weight_ih[:gru_rows], weight_hh=weight_hh[:gru_rows])
    refuses("no LSTM layer", "import", gru, "--out", "a.h5")


def test_layers_keep_the_models_order():
    numpy = need("numpy")
    hidden_sizes = {"top": 1, "both/backward_lstm": 2, "both/forward_lstm": 3}
    tensors = {}
    for layer, hidden in hidden_sizes.items():
        tensors[f"{layer}/kernel:0"] = numpy.ones((hidden, GATES * hidden))
        tensors[f"{layer}/recurrent_kernel:0"] = numpy.ones((hidden, GATES * hidden))

    path = h5("a.h5", {"layer_names": ["top", "both"]}, **tensors)
    layers = results("import", path, "--out", "b.h5")
    assert [layer["hidden"] for layer in layers.values()] == [1, 3, 2]


def test_real_models_import_and_their_weights_pass_the_kernels():
    keras_2_model = "keras/simple_lstm_tf_keras_2_model.h5"
    has_hard_sigmoid = {
        "keras/keras3_lstm_model.keras": False,
        "keras/textgenrnn_weights.hdf5": False,
        "safetensors/silero_vad_16k.safetensors": False,
        keras_2_model: True,
    }
    for name, expects_warning in has_hard_sigmoid.items():
        layers = results("import", data(name), "--out", "a.h5")
        assert list(results("check", "a.h5")) == list(layers)
        assert ("hard_sigmoid" in layers["lstm0"].get("warning", "")) == expects_warning

    report("import", data(keras_2_model), "--out", "a.h5")
    original_bias = read(data(keras_2_model))["model_weights/lstm_1/lstm_1/bias:0"]
    imported_bias = results("show", "a.h5", "params/lstm0/bias")["params/lstm0/bias"]["values"]
    assert imported_bias == original_bias.tolist()

    check_on_imported_weights = ["check", ROOT / "checks/zoo/lstm.c", "--inputs", "a.h5", "--shape", "t=3,b=2"]
    report(*check_on_imported_weights, "--kernel", "lstm_plain")
    report(*check_on_imported_weights, "--kernel", "lstm_gate_one_percent", verdict="fail")

    refuses("Keras 1", "import", data("keras/simple_lstm_tf_keras_1_model.h5"), "--out", "a.h5")


main()
