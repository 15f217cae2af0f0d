"""Numbers and quotation marks in CSV files."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tickmind as tm
from cases import keeper
from tickmind.cli.city import read_people
from tickmind.cli.numbers import NumberFormat
from tickmind.cli.states import read_states
from tickmind.cli.table import read_table


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "saved.csv"

    def save(content, separator=","):
        if not isinstance(content, str):
            csv.writer(text := io.StringIO(), delimiter=separator).writerows(content)
            content = text.getvalue()
        path.write_bytes(content.encode())
        return path

    return save


def incomes(saved, texts, separator=","):
    rows = [[number, 1, "70.0", "retired", text, 1] for number, text in enumerate(texts)]
    path = saved([["id", "zone", "age", "role", "household_income", "vehicles"], *rows], separator)
    return read_people(path, None)["household_income"].tolist()


def distances(saved, texts, separator):
    path = saved([["ball", "shooter", "kick"], *([0, text, "a shot"] for text in texts)], separator)
    return [state["shooter"] for state in read_states(path, keeper())]


@pytest.mark.parametrize("separator", ",;\t")
def test_income_is_read_in_full_in_any_currency(saved, separator):
    texts = ["45.000 €", "$45,000", "£45,000.00", "45.000,00 EUR", "CHF 45'000", "45\u00a0000 kr", "R$ 45.000"]
    texts += ["45.000,- €", "45.000", "45,000", "45000"]
    assert incomes(saved, texts, separator) == [45_000] * len(texts)
    assert incomes(saved, ["-$1,200", "-€ 1.200", "₹1,20,000"], separator) == [-1200, -1200, 120_000]


def test_income_has_three_decimals_only_where_its_column_shows_it(saved):
    assert incomes(saved, ["45.000", "18000.000", "45.000 €"]) == [45, 18_000, 45_000]


@pytest.mark.parametrize("text", ["45k", "45 TSD", "1,2 Mio €", "450万円", "€"], ids=range(5))
def test_shortened_income_is_refused(saved, text):
    with pytest.raises(tm.TickmindError, match=r"line 2.*expected an amount in full"):
        incomes(saved, [text])


@pytest.mark.parametrize(
    ("texts", "separator", "expected"),
    [
        (["12.345"], ",", [12.345]),
        (["12.345", "7"], ",", [12.345, 7]),
        (["1.200", "950.000"], ",", [1.2, 950]),
        (["1.200", "0.5"], "\t", [1.2, 0.5]),
        (["1.200", "\u22120,5"], "\t", [1200, -0.5]),
        (["1.200", "1.200.000"], ",", [1200, 1_200_000]),
    ],
)
def test_number_is_read_as_the_others_suggest(saved, texts, separator, expected):
    assert distances(saved, texts, separator) == expected


@pytest.mark.parametrize(("texts", "separator"), [(["1.200"], "\t"), (["1.200", "950"], ","), (["1,200"], ",")])
def test_number_with_two_readings_is_refused(saved, texts, separator):
    with pytest.raises(tm.TickmindError, match=r"line 2.*write 1200 for thousands, or 1.2000 for the fraction"):
        distances(saved, texts, separator)


@pytest.mark.parametrize("text", ["1.200 m", "45.000 €", "12%", '12"'], ids=range(4))
def test_unit_beside_a_state_is_refused(saved, text):
    with pytest.raises(tm.TickmindError, match="with no unit"):
        distances(saved, [text], ",")


def test_comma_in_a_vector_is_no_decimal_comma(saved):
    decision = keeper(features={"far": tm.Number([2]), "at": tm.Vector(sectors=4)})
    assert read_states(saved('far,at\n12.345,"3,4"\n'), decision) == [{"far": 12.345, "at": (3, 4)}]


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]), st.booleans())
def test_formatted_number_is_read_rightly_or_refused(numbers, marks, with_cents):
    values = [number / 100 if with_cents else number for number in numbers]
    texts = [f"{value:,.{2 * with_cents}f}".translate(str.maketrans(",.", marks)) for value in values]
    number_format = NumberFormat.of([texts], assume_point=False)
    if number_format.decimal_mark:
        assert list(map(number_format.parse, texts)) == values
    assert [number_format.parse_money(f"{text} €") for text in texts] == values


@pytest.mark.parametrize("separator", [",", ";", "\t", ", "])
@pytest.mark.parametrize(
    "rows",
    [
        '1,"late,x\n2,,x\n3,12",x',
        '1,"late,x\n2,,x\n3,said "no,x',
        '1,"late,x\n2,,x\n3,"quoted",x',
        '1,",x\n2,",x',
        '1,a,"late\n2,b\n3,c,12"',
        '1,"Big Joe,"gruff"',
        '1,"late,x\n' + "2,,x\n" * 40_000,
    ],
    ids=range(7),
)
def test_stray_quote_is_refused_with_its_line(saved, rows, separator):
    with pytest.raises(tm.TickmindError, match=r'line 3: .*remove the stray "'):
        read_table(saved(f"id,note,more\n0,,x\n{rows}\n".replace(",", separator)), ["id"])


def test_inch_marks_and_nicknames_stay_in_their_values(saved):
    path = saved('id,note\n1,12" pizza\n2,"Big" Joe\n3,5\'11"\n4, "a, b" \n')
    assert read_table(path, ["note"]).columns["note"] == ['12" pizza', '"Big" Joe', "5'11\"", "a, b"]


prose = st.lists(st.sampled_from(["word", ", ", "; ", "\n", '"', '12"', " ", "é"])).map(lambda parts: "".join(parts))


@given(st.lists(st.tuples(prose, prose), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_values_that_a_spreadsheet_has_quoted_come_back_whole(saved, pairs, separator):
    path = saved([["a", "id", "b"], *([a, 1, b] for a, b in pairs)], separator)
    columns = read_table(path, ["a", "b"]).columns
    assert list(zip(columns["a"], columns["b"], strict=True)) == [(a.strip(), b.strip()) for a, b in pairs]


@pytest.mark.parametrize("header", ["a,b,note,checked", "a,b,note,,", "a,b,note"])
@pytest.mark.parametrize("comma", [",", ", "])
def test_stray_quotes_are_seen_in_rows_that_are_shorter_or_more_spaced_than_the_header(tmp_path, header, comma):
    rows = '1,1,"late\n2,1,ok\n3,1,12"\n4,1,x\n'.replace(",", comma)
    (tmp_path / "t.csv").write_text(f"{header}\n{rows}")
    with pytest.raises(tm.TickmindError, match="takes in the rows up to line 4"):
        read_table(tmp_path / "t.csv", ["a", "b"])


def test_zero_in_the_format_for_accounts_is_zero(saved):
    assert incomes(saved, ["45.000,00 \u20ac", "-   \u20ac", "$-"], ";") == [45000, 0, 0]
