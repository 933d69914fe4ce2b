import pytest
from hypothesis import given, settings

from tests.fuzzing import PARSERS, inputs, parse


@pytest.mark.parametrize("name", PARSERS)
def test_a_parser_gives_a_result_or_a_refusal(name):
    @settings(max_examples=50, derandomize=True, database=None, deadline=None)
    @given(inputs(name))
    def check(parts):
        head, unit, tail = parts
        parse(name, head + 3 * unit + tail)

    check()
