import json
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scripted_server import Server

import tickmind as tm
from cases import lockstep, lunch


@pytest.fixture
def survey():
    frame = pd.DataFrame(
        {
            "wallet": pd.array([5, None, 30], "Int64"),
            "age": [34.0, 71.0, np.nan],
            "born": [1985, 1950, 2001],
            "risk": [0.00412, 0.30000000000000004, 52340.67],
            "insured": pd.array([True, None, False], "boolean"),
            "region": pd.Categorical(["north", None, "<b>south</b>"], ["north", "<b>south</b>", "west"], ordered=True),
            "grade": pd.Categorical([1, 2, 2]),
            "job": ["baker", None, "smith"],
            "joined": pd.to_datetime(["2020-03-01", None, "2021-12-31"]),
            "seen": pd.to_datetime(["2020-03-01 10:30"] * 3).tz_localize("Europe/Paris"),
            "waited": pd.to_timedelta([1, 2, None], unit="D"),
            "tags": [["a"], [], {"b": 1}],
            "mixed": [1, "two", None],
            "nothing": [None] * 3,
            "price": [Decimal("1.5"), Decimal(2), None],
            "birthday": [date(1985, 1, 2)] * 3,
            "month": pd.period_range("2020-01", periods=3, freq="M"),
            2020: [1j, 2j, 3j],
        }
    ).set_axis(["x", "y", "z"])
    return frame.assign(band=pd.cut(frame["age"], [0, 40, np.inf]))


def test_frame_comes_back_as_it_went_in(survey, tmp_path):
    for _ in range(2):
        with tm.Crowd(tm.Mind([]), survey, by="region", steps_per_day=1, checkpoint=tmp_path / "run.db") as crowd:
            crowd.run()
    same = survey.columns.drop(["nothing", "price", "birthday", 2020])
    pd.testing.assert_frame_equal(crowd.residents.to_pandas()[same], survey[same], check_column_type=False)
    assert pd.DataFrame(crowd.residents).shape == survey.shape


def test_model_reads_plain_words_for_every_kind_of_column(survey):
    profile = ["age", "born", "risk", "insured", "region", "joined", "seen", "band"]
    with Server(lambda x: x.say('{"r1": "cafe", "r2": "cafe", "r3": "cafe"}')) as server:
        with tm.Mind(tm.OpenAIModel("m", base_url=server.url)) as mind:
            crowd = tm.Crowd(mind, survey, steps_per_day=1, audit=0)
            crowd.on(lunch(), every=1, profile=profile)
            crowd.run()
        text = json.dumps(server.requests[0][1])
    for said in (
        "Your age: 34. Your born: 1985. Your risk: 0.00412. Your insured: yes. Your region: north. "
        "Your joined: 2020-03-01. Your seen: 2020-03-01 10:30. Your band: between 0 and 40.",
        "Your risk: 0.3. Your insured: not known. Your region: not known. Your joined: not known.",
        "Your band: 40 or more. The wallet is not known.",
        "Your age: not known. Your born: 2001. Your risk: 52341. Your insured: no.",
    ):
        assert said in text


def test_categories_of_a_cut_and_of_whole_numbers_are_features(survey):
    features = {name: tm.Category(survey[name].cat.categories) for name in ("band", "grade")}
    assert features["band"].words == ("between 0 and 40", "40 or more")
    crowd = tm.Crowd(lockstep(lambda _, state: "cafe" if state["band"] else "stall"), survey, steps_per_day=1)
    crowd.on(lunch(features=features), every=1)
    crowd.run()
    assert crowd.events()["action"].tolist() == ["cafe", "cafe", "stall"]


def test_results_are_frames_and_show_as_tables_with_text_as_text(survey):
    crowd = tm.Crowd(lockstep(lambda *_: "cafe"), survey, steps_per_day=1)
    crowd.on(lunch(), every=1, because="<b>Hunger</b>")
    crowd.run(days=2)
    assert crowd.ledger().to_pandas()["decisions.lunch.actions.cafe"].tolist() == [3, 3]
    assert crowd.events().to_pandas().groupby("day")["resident"].sum().tolist() == ["xyz", "xyz"]
    for result in crowd.residents, crowd.ledger(), crowd.events(), crowd.history(), crowd.estimate():
        assert "<table" in (page := result._repr_html_())
        assert "<b>" not in page


def test_assignment_to_a_column_changes_the_crowd_and_takes_what_pandas_gives(survey):
    crowd = tm.Crowd(tm.Mind([]), survey)
    crowd.residents["born"] += 1
    crowd.residents["region"] = pd.Series(["east", None, "north"])
    frame = crowd.residents.to_pandas()
    assert (frame["born"]["x"], frame["region"].fillna("?").tolist()) == (1986, ["east", "?", "north"])
    with pytest.raises(tm.TickmindError, match="must name a column"):
        crowd.residents["new"] = 1


def test_frames_of_a_filtered_crowd_join_on_its_index():
    frame = pd.DataFrame({"wallet": np.arange(40)}).iloc[::-3]
    crowd = tm.Crowd(lockstep(lambda _, state: "cafe" if state["wallet"] > 20 else "cook"), frame, steps_per_day=1)
    crowd.residents["wallet"] = frame["wallet"].sort_index()
    crowd.on(decision := lunch(), every=1)
    crowd.run()
    for answers in crowd.events().to_pandas(), crowd.survey(decision):
        joined = answers.join(crowd.residents.to_pandas(), on="resident")
        assert ((joined["action"] == "cafe") == (joined["resident"] >= 20)).all()
        assert (joined["wallet"] == joined["resident"]).all()
