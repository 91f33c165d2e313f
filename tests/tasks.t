#!/usr/bin/env python3
"""The tasks, and data files as people save them."""

import csv
import io
import os
from pathlib import Path

from harness import Skip, data, main, refuses, report, results, slow
from samples import flags, idx, images, review_files, reviews


def test_each_task_is_learnt():
    slow()
    for task, more in (("rows", ["--unroll", 5]), ("images", []), ("sentiment", ["--unroll", 12])):
        assert report("train", *flags(task, "--steps", 400, *more))["valid_accuracy"] == 1, task
        assert report("train", *flags(task, "--steps", 400, *more, "--label-noise", 1))["train_loss"] > 0.1
    quick = ["--bits", 2, "--lr", 0.01, "--steps", 1500, "--hidden", 32]
    assert report("train", "--task", "copy", *quick)["solved_length"] >= 2
    assert report("train", "--task", "repeat-copy", *quick)["solved_repeats"] >= 2
    assert report("train", "--task", "copy", *quick, "--lr", 0, "--steps", 300)["solved_length"] == 0


def test_fashion_mnist():
    slow()
    if not os.path.isdir("/usr/share/datasets/fashion-mnist"):
        raise Skip("dataset-fashion-mnist is not installed")
    plain = report("train", "--task", "images", "--steps", 1500)["valid_accuracy"]
    assert plain > 0.85
    assert report("train", "--task", "images", "--steps", 1500, "--dni", "conditional")["valid_accuracy"] > plain - 0.03


def test_rt_polarity():
    slow()
    assert (
        report("train", "--task", "sentiment", "--data", data("text") / "rt-polarity", "--steps", 900)["valid_accuracy"]
        > 0.7
    )


def loss(task, where, *more):
    return report("train", *flags(task, "--steps", 5, "--data", where, *more))["valid_loss"]


def test_idx_files():
    assert loss("rows", images(suffix=".gz")) == loss("rows", images()) == loss("rows", ".")
    assert loss("images", images(), "--valid", images("t10k", 30)) == loss("images", ".")
    name = images("cut")
    Path(name).write_bytes(Path(name).read_bytes()[:-7])
    refuses("truncated: it has 4009 bytes, and should have 4016", "train", *flags("rows", "--data", name))
    name = images("few")
    idx("few-labels-idx1-ubyte", (2,), [0, 1])
    refuses("has 2 labels", "train", *flags("rows", "--data", name))
    refuses("does not hold images", "train", *flags("rows", "--data", "few-labels-idx1-ubyte"))


def table(rows, encoding="utf-8", before="", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    Path("table.csv").write_bytes((before + text.getvalue()).encode(encoding))
    return "table.csv"


def test_labelled_texts_as_people_save_them():
    rows, expected = reviews(), loss("sentiment", review_files())
    for where in ("reviews.*", "reviews.pos,reviews.neg"):
        assert loss("sentiment", where) == expected
    assert loss("sentiment", "reviews.neg", "reviews.pos") == expected
    Path("a.neg").write_bytes(Path("reviews.neg").read_text().replace("\n", "\r\n\r\n").encode("latin-1"))
    Path("a.POS").write_bytes(Path("reviews.pos").read_text().encode("utf-8-sig"))
    assert loss("sentiment", "a") == expected
    shouted = [(f" {label.upper()} " if k % 3 else label, text) for k, (label, text) in enumerate(rows)]
    numbered = [("id", "Text", "Sentiment"), *((k, text, label) for k, (label, text) in enumerate(rows))]
    cases = [
        (rows, {}),
        ([("label", "text"), *rows[:9], ("Label", "Text"), *rows[9:]], {}),
        ([(label, text.upper()) for label, text in rows], {}),
        (shouted, {"encoding": "utf-8-sig", "quoting": csv.QUOTE_ALL}),
        (numbered, {"encoding": "cp1252", "delimiter": ";", "before": "Film reviews, 2024\n\n"}),
        ([("mood", "words"), *rows, (), ("", "")], {"encoding": "utf-16", "delimiter": "\t"}),
        (rows, {"delimiter": "\t", "quoting": csv.QUOTE_NONE, "quotechar": None, "lineterminator": "\r"}),
    ]
    for content, how in cases:
        assert loss("sentiment", table(content, **how)) == expected, how


def test_a_bad_row_is_named_by_its_line():
    for row, cause in (
        (("pos", "one", "two"), "it has 3 fields"),
        (("", "text"), "the label is empty"),
        (("pso", "a b"), "no other row has the label 'pso'"),
    ):
        refuses(
            f"line 31: {cause}", "train", *flags("sentiment", "--data", table([*reviews()[:30], row, *reviews()[30:]]))
        )
    for before, cause in (
        ("pos,good, so good\n", "line 1: it has 3"),
        ('pos,"jaws" is good\n', "line 1: a quote opens"),
    ):
        refuses(cause, "train", *flags("sentiment", "--data", table(reviews(), before=before)))
    refuses("overwrite the data", "train", *flags("sentiment", "--out", "reviews.pos"))
    assert report("train", *flags("sentiment", "--steps", 1, "--out", "reviews.h5"))["classes"] == "neg (40), pos (40)"
    report("train", "--resume", "reviews.h5", "--steps", 2)
    refuses("No such file", "train", *flags("sentiment", "--data", "absent"))
    refuses("table", "train", *flags("sentiment", "--data", "reviews.pos"))


def test_sparse_updates_are_the_dense_ones_under_sgd_and_lazy_under_adam():
    for optimizer in ("sgd", "adam"):
        for kind in ("dense", "sparse"):
            more = ["--optimizer", optimizer, "--embedding", kind, "--batch", 2, "--clip", 0, "--steps", 30]
            report("train", *flags("sentiment", *more, "--out", f"{kind}%d.h5", "--save-every", 1))
        report("diff", "dense30.h5", "sparse30.h5", "params", verdict="pass" if optimizer == "sgd" else "fail")
    moved = results("diff", "sparse29.h5", "sparse30.h5", verdict="fail")
    assert (
        0
        < moved["params/embedding/weight"]["mismatches"]
        <= 2 * 3 * 5
        >= moved["optimizer/v/embedding/weight"]["mismatches"]
    )


main()
