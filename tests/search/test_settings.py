import pytest
from keras import ops

from tf_transformer.search import State, beam_search, greedy_search


@pytest.mark.parametrize(
    ("search", "name", "value"),
    [
        (greedy_search, "max_length", 0),
        (greedy_search, "length_penalty", -1.0),
        (beam_search, "beam_size", 0),
        (beam_search, "length_penalty", float("nan")),
    ],
)
def test_an_impossible_setting_is_named(search, name, value):
    settings = {"start_id": 2, "end_id": 3, "max_length": 5, name: value}
    with pytest.raises(ValueError, match=f"{name} must be at least"):
        search(None, State((), ops.zeros(1)), **settings)
