import io
import warnings

import numpy as np
import pytest

from tf_transformer.plots import (
    attention_heat_map,
    bar_chart,
    flow_chart,
    line_chart,
    matrices,
    search_tree,
    training_curves,
)


def pixels(figure):
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # matplotlib warns when it draws a box
        figure.savefig(file, format="raw")
    return file.getvalue()


def test_chinese_labels_are_drawn_as_themselves():
    first, second = (attention_heat_map([[1.0]], [label], ["run"]) for label in "们这")
    assert first.axes[0].get_xticklabels()[0].get_text() == "们"
    assert pixels(first) != pixels(second)


def test_any_text_is_a_label():
    figure = attention_heat_map(np.eye(2), ["$\\nonsense$", "🍜"], ["a\x00", "b"], title="$_$")
    pixels(figure)
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == [
        "$\\nonsense$",
        "U+1F35C",
    ]


def test_layers_and_heads_are_averaged():
    weights = np.random.default_rng(0).random((2, 4, 3, 2))
    image = attention_heat_map(weights, "ab", "xyz").axes[0].images[0]
    np.testing.assert_allclose(image.get_array(), weights.mean((0, 1)), rtol=1e-5)


def test_labels_must_match_the_weights():
    with pytest.raises(ValueError, match="2 target and 3 source"):
        attention_heat_map(np.ones((3, 2)), "abc", "xy")


def test_curves_take_the_rows_of_a_csv_file():
    columns = ("epoch", "loss", "valid_loss", "valid_accuracy", "valid_bleu")
    rows = [dict(zip(columns, row.split(), strict=True)) for row in ("1 5 4 .2 9", "2 3 3 .5 30")]
    assert training_curves(rows).axes[2].lines[0].get_xydata().tolist() == [[1, 9], [2, 30]]


def test_a_search_tree_puts_the_likeliest_on_top_and_marks_the_winner():
    log_probs = {("a",): -2.0, ("b",): -1.0, ("a", "猫"): -2.5}
    figure = search_tree(log_probs, best=("a", "猫"))
    boxes = {text.get_text().split()[0]: text for text in figure.axes[0].texts if text.get_text()}
    assert [boxes[label].get_position() for label in "ba猫"] == [(0, 0), (0, 1), (1, 0)]
    colours = {label: box.get_bbox_patch().get_facecolor() for label, box in boxes.items()}
    assert colours["a"] == colours["猫"] != colours["b"]


@pytest.mark.parametrize(
    "draw",
    [
        lambda label: bar_chart({label: 1}, xlabel=label),
        lambda label: line_chart({label: [1, 2]}, xlabel=label, ylabel=label),
        lambda label: matrices({label: np.eye(1)}, [label], label),
        lambda label: flow_chart({label: [label, "end"]}),
    ],
)
def test_every_figure_draws_chinese_and_dollar_signs(draw):
    assert pixels(draw("们 $_$")) != pixels(draw("这 $_$"))
