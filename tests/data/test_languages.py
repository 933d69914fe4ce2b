import langcodes
from babel import localedata

from tf_transformer.data.languages import primary_code


def test_a_code_that_is_taken_as_it_is_is_the_one_that_langcodes_would_give():
    codes = [code for code in localedata.locale_identifiers() if len(code) == 2]
    assert len(codes) > 100
    expected = [langcodes.get(code).prefer_macrolanguage().language for code in codes]
    assert [*map(primary_code, codes)] == expected
    assert [*map(primary_code, ["iw", "qq"])] == ["he", None]
