"""The drawings of the model say what the model does."""

import pytest

from tf_transformer import Transformer, plots


def labels(figure):
    return [text.get_text().partition("\n")[0] for text in figure.axes[0].texts]


def test_the_diagram_has_the_norms_and_the_attentions_of_a_real_model():
    paths = [weight.path for weight in Transformer(1, 8, 2, 8, 9, 9, norm_first=True).weights]
    drawn = labels(plots.transformer_diagram())
    assert drawn.count("norm") == sum(path.endswith("gamma") for path in paths)
    attentions = sum("query" in path and path.endswith("kernel") for path in paths)
    assert sum(label.endswith("attention") for label in drawn) == attentions


def test_only_the_highlighted_boxes_are_dark():
    texts = plots.transformer_diagram(["feed_forward"]).axes[0].texts
    colours = {text.get_text().partition("\n")[0]: text.get_color() for text in texts}
    assert colours["feed-forward"] == "black" != colours["self-attention"]


@pytest.mark.filterwarnings("error")  # a glyph that no font has is a warning
@pytest.mark.parametrize("draw", [plots.transformer_diagram, plots.heads_diagram])
def test_both_languages_can_be_drawn(draw):
    english, chinese = draw(language="en"), draw(language="zh")
    assert labels(english) != labels(chinese)
    assert english._repr_png_() != chinese._repr_png_()
    with pytest.raises(ValueError, match="language must be"):
        draw(language="fr")


def test_an_unknown_part_is_named():
    with pytest.raises(ValueError, match="no part 'attention'"):
        plots.transformer_diagram(["attention"])
