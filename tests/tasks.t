#!/usr/bin/env python3
"""The tasks, and data files as people save them."""

import csv
import io
import os
from pathlib import Path

from harness import Skip, data, main, refuses, report, results, slow
from samples import flags, idx, images, review_files, reviews


def test_each_classification_task_is_learnt():
    slow()
    for task, more in (("rows", ["--unroll", 5]), ("images", []), ("sentiment", ["--unroll", 12])):
        training = flags(task, "--steps", 400, *more)
        assert report("train", *training)["valid_accuracy"] == 1, task
        assert report("train", *training, "--label-noise", 1)["train_loss"] > 0.1


def test_each_copy_task_is_learnt():
    slow()
    quick = ["--bits", 2, "--lr", 0.01, "--steps", 1500, "--hidden", 32]
    assert report("train", "--task", "copy", *quick)["solved_length"] >= 2
    assert report("train", "--task", "repeat-copy", *quick)["solved_repeats"] >= 2
    assert report("train", "--task", "copy", *quick, "--lr", 0, "--steps", 300)["solved_length"] == 0


def test_fashion_mnist():
    slow()
    if not os.path.isdir("/usr/share/datasets/fashion-mnist"):
        raise Skip("dataset-fashion-mnist is not installed")

    training = ["--task", "images", "--steps", 1500]
    without_dni = report("train", *training)["valid_accuracy"]
    assert without_dni > 0.85
    assert report("train", *training, "--dni", "conditional")["valid_accuracy"] > without_dni - 0.03


def test_rt_polarity():
    slow()
    trained = report("train", "--task", "sentiment", "--data", data("text") / "rt-polarity", "--steps", 900)
    assert trained["valid_accuracy"] > 0.7


def short_run_loss(task, location, *more):
    """Returns the validation loss after five steps. Two runs have the same only if they read the same data."""
    return report("train", *flags(task, "--steps", 5, "--data", location, *more))["valid_loss"]


def refuses_data(cause, task, location):
    refuses(cause, "train", *flags(task, "--data", location))


def test_idx_files_gzipped_or_in_a_folder():
    gzipped = short_run_loss("rows", images(suffix=".gz"))
    assert short_run_loss("rows", images()) == gzipped
    assert short_run_loss("rows", ".") == gzipped

    with_test_images = short_run_loss("images", images(), "--valid", images("t10k", 30))
    assert short_run_loss("images", ".") == with_test_images


def test_bad_idx_files():
    cut = Path(images("cut"))
    cut.write_bytes(cut.read_bytes()[:-7])
    refuses_data("truncated: it has 4009 bytes, and should have 4016", "rows", cut)

    with_few_labels = images("few")
    idx("few-labels-idx1-ubyte", (2,), [0, 1])
    refuses_data("has 2 labels", "rows", with_few_labels)
    refuses_data("does not hold images", "rows", "few-labels-idx1-ubyte")


def write_table(rows, encoding="utf-8", before="", **dialect):
    """Writes the text `before` and then the rows to a CSV file, and returns its path."""
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    Path("table.csv").write_bytes((before + text.getvalue()).encode(encoding))
    return "table.csv"


def test_files_of_one_class_each_as_people_save_them():
    expected = short_run_loss("sentiment", review_files())
    for location in ("reviews.*", "reviews.pos,reviews.neg"):
        assert short_run_loss("sentiment", location) == expected
    assert short_run_loss("sentiment", "reviews.neg", "reviews.pos") == expected  # a glob that the shell expanded

    Path("a.neg").write_bytes(Path("reviews.neg").read_text().replace("\n", "\r\n\r\n").encode("latin-1"))
    Path("a.POS").write_bytes(Path("reviews.pos").read_text().encode("utf-8-sig"))
    assert short_run_loss("sentiment", "a") == expected


def test_tables_as_people_save_them():
    expected = short_run_loss("sentiment", review_files())
    rows = reviews()
    two_exports = [("label", "text"), *rows[:9], ("Label", "Text"), *rows[9:]]
    upper_case_texts = [(label, text.upper()) for label, text in rows]
    untidy_labels = [(f" {label.upper()} " if k % 3 else label, text) for k, (label, text) in enumerate(rows)]
    with_ids = [("id", "Text", "Sentiment"), *((k, text, label) for k, (label, text) in enumerate(rows))]
    unknown_header_and_blank_rows = [("mood", "words"), *rows, (), ("", "")]

    cases = [
        (rows, {}),
        (two_exports, {}),
        (upper_case_texts, {}),
        (untidy_labels, {"encoding": "utf-8-sig", "quoting": csv.QUOTE_ALL}),
        (with_ids, {"encoding": "cp1252", "delimiter": ";", "before": "Film reviews, 2024\n\n"}),
        (unknown_header_and_blank_rows, {"encoding": "utf-16", "delimiter": "\t"}),
        (rows, {"delimiter": "\t", "quoting": csv.QUOTE_NONE, "quotechar": None, "lineterminator": "\r"}),
    ]
    for content, options in cases:
        assert short_run_loss("sentiment", write_table(content, **options)) == expected, options


def train_on_table(rows, *more):
    return report("train", "--task", "sentiment", "--data", write_table(rows), "--hidden", 4, "--steps", 1, *more)


def test_columns_can_be_chosen_and_are_reported():
    rows = [
        ("Title", "Body", "label", "Stars"),
        *(("a title", text, k % 2, label) for k, (label, text) in enumerate(reviews())),
    ]
    assert train_on_table(rows)["columns"] == "the text is column 2 (body) and the label column 3 (label)"

    for text, label in (("Title", "stars"), (1, 4)):
        chosen = train_on_table(rows, "--text-column", text, "--label-column", label, "--out", "a.h5")
        assert chosen["columns"] == "the text is column 1 (title) and the label column 4 (stars)"
        assert chosen["classes"] == "neg (40), pos (40)"
    assert report("train", "--resume", "a.h5", "--steps", 2)["columns"] == chosen["columns"]

    refuses(
        "no column summary; line 1 has title, body",
        "train",
        "--task",
        "sentiment",
        "--data",
        "table.csv",
        "--text-column",
        "summary",
    )


def test_a_table_of_ids_and_dates_has_no_text():
    rows = [("id", "date", "sentiment"), *((k, f"Mon Apr {k % 28} 22:19:45 2009", k % 2) for k in range(80))]
    refuses_data("no column holds text", "sentiment", write_table(rows))


def test_numbers_as_labels_and_rows_that_lack_something():
    labels = ["0", "1", "0.0", "1.0", "NaN"] * 16
    rows = [("label", "text"), *((label, text) for label, (_, text) in zip(labels, reviews(), strict=True)), ("1", "")]

    trained = train_on_table(rows)
    assert trained["classes"] == "0 (32), 1 (32)"
    assert trained["columns"].endswith("rows left out for lack of either: 17")


def test_a_bad_row_is_named_by_its_line():
    rows = reviews()
    for bad_row, cause in (
        (("pos", "one", "two"), "it has 3 fields"),
        (("", "text"), "the label is empty"),
        (("pso", "a b"), "no other row has the label 'pso'"),
    ):
        refuses_data(f"line 31: {cause}", "sentiment", write_table([*rows[:30], bad_row, *rows[30:]]))

    for first_line, cause in (("pos,good, so good\n", "it has 3"), ('pos,"jaws" is good\n', "a quote opens")):
        refuses_data(f"line 1: {cause}", "sentiment", write_table(rows, before=first_line))


def test_a_checkpoint_neither_replaces_the_data_nor_is_taken_for_a_class():
    refuses("overwrite the data", "train", *flags("sentiment", "--out", "reviews.pos"))

    trained = report("train", *flags("sentiment", "--steps", 1, "--out", "reviews.h5"))
    assert trained["classes"] == "neg (40), pos (40)"
    report("train", "--resume", "reviews.h5", "--steps", 2)


def test_missing_texts_or_a_single_class_are_refused():
    refuses_data("No such file", "sentiment", "absent")
    refuses_data("table", "sentiment", "reviews.pos")


def test_sparse_updates_are_the_dense_ones_under_sgd_and_lazy_under_adam():
    batch = 2
    for optimizer in ("sgd", "adam"):
        for kind in ("dense", "sparse"):
            more = ["--optimizer", optimizer, "--embedding", kind, "--batch", batch, "--clip", 0, "--steps", 30]
            report("train", *flags("sentiment", *more, "--out", f"{kind}%d.h5", "--save-every", 1))
        report("diff", "dense30.h5", "sparse30.h5", "params", verdict="pass" if optimizer == "sgd" else "fail")

    # One step of lazy Adam changes only the embeddings of the words in its window.
    unroll = 3
    embed = 5
    most_changed = batch * unroll * embed
    changed = results("diff", "sparse29.h5", "sparse30.h5", verdict="fail")
    assert 0 < changed["params/embedding/weight"]["mismatches"] <= most_changed
    assert changed["optimizer/v/embedding/weight"]["mismatches"] <= most_changed


main()
