import pytest

import tickmind as tm
from cases import keeper, shot
from tickmind.cli.states import read_states

CLEAN = "ball,shooter,kick\n-1.5,1200,a shot\n0.25,7,a header\n"


def read(tmp_path, text, decision=None):
    path = tmp_path / "states.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_states(path, decision or keeper())


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.upper(),
        CLEAN.replace("-1.5", "\uff0d\uff11\uff0e\uff15").replace("a shot", "\uff41 shot"),
        "Shots, season 3\n\n" + CLEAN.replace("\n", ",,\n,,,\n"),
        "sep=:\n" + CLEAN.replace(",", ":"),
        "sep=;\nball;shooter;kick\n\u22121,5;1.200;a shot\n0,25;7;a header\n",
        'note,kick,shooter,ball\n"a\nb",a shot,"1,200",-1.5\n,a header,7.0,2.5E-1',
    ],
)
def test_file_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == [shot(-1.5, 1200), shot(0.25, 7, "a header")]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (CLEAN.replace("0.25", "left"), 'line 3, column "ball": expected a number'),
        (CLEAN.replace("0.25", ""), 'line 3, column "ball"'),
        (CLEAN.replace("0.25", "1.2.3"), 'line 3, column "ball"'),
        (CLEAN.replace("a header", "a lob"), 'line 3, column "kick": expected one of a shot, a header'),
        (CLEAN.replace("0.25", "0,25"), "line 3: more values than columns"),
        (CLEAN.replace("shooter", "striker"), "no column shooter"),
        (CLEAN.replace("kick", "kick,kick"), "two columns"),
        ("ball;shooter;kick\n1;1.200;a shot", "may be a fraction or thousands"),
        ("ball,shooter,kick\n", "no rows"),
        ("", "is empty"),
        (CLEAN.replace("0.25", "#DIV/0!"), "expected a number; got '#DIV/0!'"),
        ('ball,shooter,kick,note\n1,1,a shot,\n1,1,a shot,"late\n2,2,a shot,', "line 3: .* never closed"),
    ],
)
def test_bad_file_is_refused_with_the_place_and_the_cause(tmp_path, text, named):
    with pytest.raises(tm.TickmindError, match=named):
        read(tmp_path, text)


def test_every_feature_can_be_written_as_a_value_or_in_its_words(tmp_path):
    features = {"hit_points": tm.Number([2], ["low", "high"]), "door": tm.Flag(yes="open", no="shut")}
    decision = keeper(features=features | {"at": tm.Vector(sectors=4), "line": tm.Text()})
    text = 'Hit Points,door,at,line\n1,TRUE,"(3, 0)",hi\nLow,open,to the east,hi\n'
    first, second = read(tmp_path, text, decision)
    assert first == {"hit_points": 1, "door": True, "at": (3, 0), "line": "hi"}
    assert decision._grid.locate(first) == decision._grid.locate(second)


def test_accents_match_whether_they_are_composed_or_not(tmp_path):
    decision = keeper(features={"caf\u00e9": tm.Category(["cr\u00e8me", "noir"])})
    assert read(tmp_path, "cafe\u0301\ncre\u0300me", decision) == [{"caf\u00e9": "cr\u00e8me"}]
