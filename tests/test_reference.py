"""Public names have examples that paste and run, and the API reference shows them."""

import doctest

import pytest

from tools.build_reference import PAGE, as_program, public_names, reference

PUBLIC = {name: thing for _, name, thing in public_names()}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_an_example_that_runs_to_its_end(name):
    # `__doc__`, because `inspect.getdoc` would fall back on a base class's example.
    examples = doctest.DocTestParser().get_examples(PUBLIC[name].__doc__ or "")
    assert examples
    assert not any(example.options.get(doctest.SKIP) for example in examples)
    assert not any(example.exc_msg for example in examples), "catch the error, and print it"


def test_an_example_is_shown_without_prompts():
    session = ">>> 1 + 1  # doctest: +ELLIPSIS\n2\n>>> for n in (1, 2):\n...     print(n)\n1\n2"
    assert as_program(session) == "1 + 1  # 2\nfor n in (1, 2):\n    print(n)\n# 1\n# 2"


def test_the_reference_is_current():
    assert PAGE.read_text("utf-8") == reference(), "make reference"
