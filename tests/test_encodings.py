"""Users' text files, in the encodings that Excel and Notepad save."""

import io
import json
import locale
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tickmind as tm
from cases import ROOT, keeper
from tickmind.cli.city import read_people
from tickmind.cli.demo import read_chances
from tickmind.cli.states import read_states
from tickmind.cli.talk import read_personas
from tickmind.files import decode
from tickmind.policy.file import read_baked

SAMPLES = ROOT / "tests" / "samples"
PERSONAS = "name,age,traits,background,lifestyle\r\n"
TOML = (SAMPLES / "decision-1.toml").read_text("utf-8")
POLICY = json.dumps(json.loads((SAMPLES / "policy-1.json").read_bytes()) | {"model": "Jos\u00e9"}, ensure_ascii=False)
READERS = {
    "states": ("ball,shooter,kick,note\n1.5,7,a shot,José\n", lambda path: read_states(path, keeper())),
    "shots": ("distance_m,offset_m,body_part,zone_side,zone_height,by\n9,1,head,left,low,Müller\n", read_chances),
    "people": (
        "id,zone,age,role,household_income,vehicles\n1,1,70,retired,45.000 €,1\n",
        lambda path: read_people(path, None)["household_income"].tolist(),
    ),
    "personas": (PERSONAS + "Zoë,30,gruff,She runs the café.,\n", read_personas),
    "decision": (TOML.replace("far out", "très loin"), lambda path: tm.Decision.load(path).features),
    "policy": (POLICY, read_baked),
}


@pytest.fixture(autouse=True)
def _western_windows(monkeypatch):
    monkeypatch.setattr(locale, "getencoding", lambda: "cp1252")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("reader", READERS)
def test_every_reader_gives_the_same_as_for_utf8(tmp_path, reader, encoding):
    text, read = READERS[reader]
    (tmp_path / "plain").write_bytes(text.encode())
    (tmp_path / "saved").write_bytes(text.replace("\r", "").replace("\n", "\r\n").encode(encoding))
    if (reader, encoding) == ("policy", "cp1252"):
        with pytest.raises(tm.TickmindError, match="save it as UTF-8"):
            read(tmp_path / "saved")
    else:
        assert read(tmp_path / "saved") == read(tmp_path / "plain")


@pytest.mark.parametrize("word", ["café", "Müller", "Muñoz", "45 €", "£45,000", "it\u2019s", "“hi”", "Søren"])
@pytest.mark.parametrize("rows_before", [0, 20_000])
def test_single_western_character_is_read_rightly_even_late_in_a_file(word, rows_before):
    text = "ball,shooter,kick,note\n" + "1.5,7,a shot,none\n" * rows_before + f"1,2,a shot,{word}\n"
    assert decode(text.encode("cp1252"), "file")[-20:] == text[-20:]


@pytest.mark.parametrize(
    ("encoding", "row"),
    [
        ("cp1251", "Иван,40,добрый,Он держит лавку на площади.,Встаёт рано."),
        ("cp932", "田中,40,親切,村で店を営んでいます。,朝は早く起きます。"),
        ("gbk", "张伟,40,善良,他在村里开了一家商店。,他每天起得很早。"),
        ("cp949", "김민수,40,친절함,마을에서 가게를 운영합니다.,일찍 일어납니다."),
    ],
    ids=range(4),
)
def test_code_page_of_another_script_is_recognised(encoding, row):
    assert decode((PERSONAS + row).encode(encoding), "file") == PERSONAS + row


@pytest.mark.parametrize(
    ("encoding", "row"),
    [("cp1250", "Łukasz,40,miły,Prowadzi sklep w mieście.,"), ("cp1253", "Γιώργος,40,καλός,Έχει ένα μαγαζί.,")],
    ids=range(2),
)
def test_windows_reads_its_own_code_page(monkeypatch, encoding, row):
    monkeypatch.setattr(locale, "getencoding", lambda: encoding)
    assert decode((PERSONAS + row).encode(encoding), "file") == PERSONAS + row


@given(st.text(st.characters(exclude_categories=["Cc", "Cs"], exclude_characters="\ufeff") | st.sampled_from("\t\n,")))
def test_utf8_is_never_misread(text):
    assert decode(text.encode(), "file") == text


def workbook():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in "[Content_Types].xml", "xl/workbook.xml":
            archive.writestr(name, "<a/>")
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (workbook(), 'workbook; save the sheet as "CSV UTF-8"'),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), "not text.*xls"),
        (b"\x89PNG\r\n\x1a\n" + bytes(50), "not text, but image/png"),
        (bytes(range(256)) * 9, "not text, but binary data"),
    ],
    ids=range(4),
)
def test_file_that_is_not_text_is_refused_as_what_it_is(tmp_path, content, named):
    (tmp_path / "states.csv").write_bytes(content)
    with pytest.raises(tm.TickmindError, match=named):
        read_states(tmp_path / "states.csv", keeper())


def test_import_does_not_load_the_detector():
    subprocess.run([sys.executable, "-c", "import sys, tickmind; sys.exit('chardet' in sys.modules)"], check=True)
