import pytest

from tickmind.store.spreadsheet import inert


@pytest.mark.parametrize("sign", "=+-@\uff1d\uff0b\uff0d\uff20\ufe66")
def test_formula_gets_an_apostrophe_whatever_hides_it(sign):
    for lead in "", " ", "  \t", "\n", "\r\n", "\xa0", "\u3000", "\u200b", "\ufeff", "\0", '"':
        assert inert(text := f"{lead}{sign}SUM(A1)") == f"'{text}"


def test_formula_behind_a_semicolon_gets_one_too():
    assert inert("hello;=SUM(A1); @A1; -3") == "hello;'=SUM(A1);' @A1; -3"


def test_numbers_and_plain_words_stay_as_they_are():
    texts = ["", " ", "-3", " -2.5e-3", "+1", "-inf", "a = b", " left", "cold; wet", '"Hi," she said']
    assert list(map(inert, texts)) == texts
