"""Reading prompts into rules. A scripted stand-in plays the served model, and the 135M model the embedded one."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted_server import Server, well

import tickmind as tm
from cases import keeper, lunch, model_stats, rule, shot, town, until
from tickmind.baking import bake, write
from tickmind.cli import main
from tickmind.inference.reading.cues import cues_of, threshold_mask
from tickmind.inference.reading.draft import Candidate, Draft
from tickmind.inference.reading.evidence import Evidence, Weigher, fitted_weights
from tickmind.inference.reading.mend import mend
from tickmind.inference.reading.phrases import phrases_of, sentences_of
from tickmind.inference.reading.preliminary import blank_tags, preliminary_reading
from tickmind.inference.reading.variables import variables_of
from tickmind.policy.rules import Rules

PROMPT = "You are a goalkeeper. If the ball is heading left, dive left. If it is heading right, dive right. Else stand."
STATED = [
    {"sentence": 2, "action": "left", "when": [{"fact": "ball", "values": ["heading left"]}]},
    {"sentence": 3, "action": "right", "when": [{"fact": "Ball", "values": ["heading right (0.9 or more)"]}]},
    {"sentence": 4, "action": "stay", "when": []},
]
EXAMPLES = [(state, rule(None, state)) for state in (shot(ball, shooter) for ball in (-2, 0, 2) for shooter in (3, 20))]
FILE = f"""# The first team's keeper.
prompt = "{PROMPT}"
fallback = "stay"  # when in doubt

[features]
ball = {{ edges = [-0.9, 0.9], words = ["heading left", "coming straight at you", "heading right"] }}
kick = {{ values = ["a shot", "a header"] }}

[actions]
left = "dive to the left"
stay = "stand still"
right = "dive to the right"
"""


def reader(**changes):
    return keeper(**{"prompt": PROMPT, "read": True} | changes)


def stating(rules):
    def script(exchange):
        is_reading = "Translate it into rules" in exchange.body["messages"][0]["content"]
        return exchange.say(json.dumps({"rules": rules})) if is_reading else well(exchange)

    return script


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TICKMIND_CACHE", str(tmp_path / "cache"))
    with Server(stating(STATED)) as running:
        running.model = tm.OpenAIModel("stand-in", base_url=running.url, api_key="none")
        yield running


def test_prompt_is_read_once_in_the_background_and_the_next_launch_is_right_from_its_first_call(server):
    with tm.Mind(server.model) as mind:
        assert (mind.decide(reader(), shot(2)).source, mind.stats()["reading"]) == ("fallback", ["keeper"])
        answer = until(lambda: (found := mind.decide(reader(), shot(2))).source == "rule" and found, mind)
        rules = mind.rules(reader())
    assert (answer.action, answer.reason, answer.model) == ("right", "If it is heading right, dive right.", "stand-in")
    assert rules[0] == tm.Rule("left", when={"ball": "heading left"})
    assert (rules.unused_sentences, rules.left_to_model) == (["You are a goalkeeper."], 0)
    assert not any(each.doubtful for each in rules)
    with tm.Mind(server.model) as mind:
        assert mind.decide(reader(), shot(2)) == answer
        mind.wait()
    assert len(server.requests) == 1


def test_edit_of_examples_rules_or_white_space_is_mended_without_the_model(server):
    edited = reader(prompt=f"{PROMPT} \n", examples=EXAMPLES, rules=[tm.Rule(never="left", when={"kick": "a header"})])
    with tm.Mind(server.model) as mind:
        mind.ask_and_wait(reader(), [shot()])
    with tm.Mind(server.model) as mind:
        assert mind.decide(edited, shot(2)).source == "rule"
        mind.wait()
        assert mind.decide(edited, shot(-2, kick="a header")).action == "stay"
        assert (mind.rules(edited).status, len(server.requests)) == ("done", 1)
        mind.forget(edited)
        mind.wait()
    assert len(server.requests) == 2


def test_strong_model_reads_and_the_rest_goes_to_the_usual_one(server):
    server.script = stating(STATED[:1])
    with tm.Mind(tm.FunctionModel(rule), strong=server.model) as mind:
        answers = mind.ask_and_wait(reader(), [shot(-2), shot(2)])
        assert mind.rules(reader()).left_to_model == pytest.approx(2 / 3)
    assert ([(each.source, each.action) for each in answers], len(server.requests)) == (
        [("rule", "left"), ("model", "right")],
        1,
    )


@pytest.mark.parametrize("changes", [{"read": False}, {"on_device": True}, {"rules": [tm.Rule("stay")]}])
def test_prompt_is_not_sent_to_be_read_where_that_is_forbidden_or_needless(server, changes):
    with tm.Mind(server.model) as mind:
        mind.rules(reader(**changes))
        mind.wait()
        assert (mind.rules(reader(**changes)).status, server.requests) == ("none", [])


def test_crowd_takes_no_rule_that_was_read(server):
    server.script = lambda exchange: exchange.say('{"action": "cafe"}')
    with tm.Mind(server.model) as mind, town(mind) as crowd:
        crowd.on(lunch(), when="hunger", above=0.5, personal=False)
        crowd.run(days=1)
        assert (model_stats(mind)["readings"], len(server.requests), set(crowd.events()["action"])) == (0, 2, {"cafe"})


def test_reply_that_is_illegal_twice_leaves_the_cells_to_the_model(server, warnings):
    server.script = stating([{"sentence": 2, "action": "left", "when": [{"fact": "ball", "values": ["wide"]}]}])
    with tm.Mind(server.model) as mind:
        assert mind.ask_and_wait(reader(), [shot()])[0].source == "model"
        assert "could not be read" in str(mind.rules(reader()))
    assert '"ball" takes' in server.requests[1][1]["messages"][-1]["content"]
    assert (len(server.requests), "could not read the prompt" in warnings()[0]) == (3, True)


def test_store_and_policy_carry_the_rules_to_a_machine_with_no_model(server, tmp_path):
    with tm.Mind(server.model, store=tmp_path / "store.db") as mind:
        policy = tm.Policy(bake(mind, reader(), 2000, print))
    shutil.rmtree(tmp_path / "cache")
    with tm.Mind([], store=tmp_path / "store.db") as mind:
        mind.wait()
        answers = mind.decide(reader(), shot(2)), policy.decide(shot(2))
    assert [(each.action, each.source) for each in answers] == [("right", "rule")] * 2


def test_rules_of_a_policy_are_not_replaced_by_the_players_model(server, tmp_path):
    with tm.Mind(server.model) as mind:
        write(bake(mind, reader(), 2000, print), tmp_path)
    server.script = stating([{"sentence": 4, "action": "stay", "when": []}])
    with tm.Mind(tm.OpenAIModel("another", base_url=server.url, api_key="none")) as mind:
        assert mind.ask_and_wait(reader(), [shot(2)])[0].action == "stay"
        assert mind.ask_and_wait(mind.load_policy(tmp_path), [shot(2)])[0].action == "right"
    assert len(server.requests) == 2


def test_server_that_fails_on_readings_alone_goes_on_answering_cells(server):
    server.script = lambda x: x.send(500, {}) if "Translate" in x.body["messages"][0]["content"] else well(x)
    with tm.Mind(server.model) as mind:
        assert mind.ask_and_wait(reader(), [shot()])[0].source == "model"
        assert (model_stats(mind)["status"], mind.rules(reader()).status) == ("ready", "pending")
    assert len(server.requests) == 2


def test_never_rule_that_was_read_ends_a_hold_and_a_replay_sees_the_same_rules(server, tmp_path):
    ban = {"sentence": 2, "action": "left", "never": True, "when": [{"fact": "kick", "values": ["a header"]}]}
    server.script = stating([ban, *STATED])

    def run(*model, **options):
        with tm.Mind(*model, strict=True, **options) as mind:
            until(lambda: mind.rules(reader()).status == "done", mind)
            states = shot(-2), shot(2), shot(2, kick="a header")
            return [mind.decide(reader(), state, hold=9).action for state in states], mind.rules(reader())

    live = run(server.model, record=tmp_path / "run.db")
    assert (live[0], run(replay=tmp_path / "run.db")) == (["left", "left", "right"], live)


def test_example_against_a_stated_rule_makes_an_exception_and_a_function_ends_the_reading(server):
    server.script = stating(STATED[:1])
    decision = reader(examples=[(shot(-2, 3, "a header"), "stay")])
    with tm.Mind(server.model) as mind:
        mind.ask_and_wait(decision, [shot(2)])
        assert [(each.action, each.doubtful) for each in mind.rules(decision)] == [("left", True)]
        mind.swap(tm.FunctionModel(rule))
        mind.wait()
        assert mind.rules(decision) == []


def test_damaged_reading_on_disk_is_read_again(server, tmp_path):
    for _ in range(2):
        with tm.Mind(server.model) as mind:
            assert mind.ask_and_wait(reader(), [shot()])[0].source == "rule"
        (file,) = (tmp_path / "cache" / "readings").glob("*.json")
        file.write_bytes(file.read_bytes().replace(b'"ball":[0]', b'"ball":[7]'))
    assert len(server.requests) == 2


@pytest.fixture
def command(server, tmp_path):
    (tmp_path / "keeper.toml").write_bytes(FILE.replace("\n", "\r\n").encode())

    def run(name, *more, typed=None):
        arguments = [name, str(tmp_path / "keeper.toml"), "--model", "stand-in", "--base-url", server.url, *more]
        return CliRunner().invoke(main, arguments, input=typed)

    return run


def test_rules_are_written_into_the_file_beside_its_comments_and_then_need_no_model(command, server, tmp_path):
    assert 'from "If it is heading right, dive right."' in command("rules", "--write").stdout
    text, decision = (tmp_path / "keeper.toml").read_bytes(), tm.Decision.load(tmp_path / "keeper.toml")
    assert all(line.encode() + b"\r\n" in text for line in FILE.splitlines())
    assert (len(decision.rules), decision.read, tm.Mind([]).decide(decision, shot(2)).action) == (3, False, "right")
    assert (command("check").exit_code, len(server.requests)) == (0, 1)


def test_rules_are_not_written_if_that_would_change_what_is_done(command, server, tmp_path):
    server.script = stating([{**STATED[0], "never": True}])
    (tmp_path / "keeper.toml").write_text(text := FILE + '[[rules]]\naction = "left"\nwhen = { kick = "a shot" }\n')
    result = command("rules", "--write")
    assert (result.exit_code, "instead of left" in result.stderr) == (1, True)
    assert (tmp_path / "keeper.toml").read_text() == text


def test_rules_go_into_an_array_with_their_sentences(command, tmp_path):
    (tmp_path / "keeper.toml").write_text('Rules = [{ never = "left", when = { kick = "a header" } }]\n' + FILE)
    command("rules", "--write")
    assert len(tm.Decision.load(tmp_path / "keeper.toml").rules) == 4
    assert "# If it is heading right, dive right." in (tmp_path / "keeper.toml").read_text()


def test_check_fails_on_an_unreachable_action_and_tells_what_an_edit_changed(command, tmp_path):
    rules = '[[rules]]\naction = "left"\nwhen = { ball = { below = %s } }\n[[rules]]\naction = "stay"\n'
    (tmp_path / "old.toml").write_text(FILE + rules % -0.9)
    (tmp_path / "keeper.toml").write_text(FILE.replace("-0.9", "-0.5") + rules % -0.5)
    result = command("check", "--against", str(tmp_path / "old.toml"))
    assert "left instead of stay, when ball is at least -0.9 and below -0.5 (25.0% of states)" in result.stdout
    assert (result.exit_code, "Unreachable actions: right" in result.stderr) == (1, True)


def test_check_fails_on_an_example_that_the_reading_cannot_be_mended_to_fit(command, server, tmp_path):
    server.script = stating([{"sentence": 4, "action": "stay", "when": []}])
    example = '[[examples]]\nstate = { ball = %d, kick = "%s" }\naction = "%s"\n'
    examples = [(-2, "a shot", "stay"), (2, "a header", "stay"), (-2, "a header", "left")]
    (tmp_path / "keeper.toml").write_text(FILE + "".join(example % each for each in examples))
    result = command("check")
    assert (result.exit_code, 'Broken example 3: it says "left"' in result.stderr) == (1, True)


def test_teach_asks_where_the_readings_disagree_and_saves_the_answer(command, server, tmp_path):
    server.script = stating([{**STATED[0], "when": [{"fact": "kick", "values": ["a shot"]}]}, *STATED[1:]])
    (tmp_path / "keeper.toml").write_text(
        FILE + '[[examples]]\nstate = { ball = 0, kick = "a shot" }\naction = "stay"\n'
    )
    result = command("teach", "--questions", "1", typed="fly\nLEFT\n")
    assert ("Question 1. The ball is" in result.stdout, "Type an action" in result.stdout) == (True, True)
    assert [action for _, action in tm.Decision.load(tmp_path / "keeper.toml").examples] == ["stay", "left"]
    assert len(server.requests) == 1


def test_examples_overrule_a_likelier_condition_and_settle_the_doubt():
    def draft_of(action, *options):
        conditions = [[(7, 0.01), *options], [(7, 1.0)], [(3, 1.0)]]
        return Candidate(action, 0, False, 0.99, 0.0 if options else 0.99, conditions, action)

    draft = Draft(["Words."], [draft_of(0, (3, 0.7), (1, 0.29)), draft_of(2, (4, 0.99)), draft_of(1)], 0.99)
    unchecked, checked = mend(reader(), draft), mend(reader(examples=EXAMPLES), draft)
    assert any(each.doubtful for each in mend(reader(), Draft(["Words."], draft.candidates[:1], 0.1)).rules)
    assert {each.action: each.when for each in checked.rules} == {
        "left": {"ball": (0,)},
        "right": {"ball": (2,)},
        "stay": {},
    }
    assert (any(each.doubtful for each in checked.rules), len(unchecked.rules)) == (False, 3)


def test_plain_prompt_with_examples_is_followed_before_the_model_has_read_it_and_a_motive_is_not():
    reading = preliminary_reading(decision := reader(examples=EXAMPLES))
    rules, states = Rules(decision, reading.rules), [shot(ball, 10, "a header") for ball in (-2, 0, 2)]
    assert [rules.apply(decision._grid.locate(each), None).answer.action for each in states] == [
        "left",
        "stay",
        "right",
    ]
    assert preliminary_reading(reader()) is None
    assert preliminary_reading(reader(prompt="You are a lazy keeper who loves a show.", examples=EXAMPLES)) is None


def test_embedded_model_reads_while_the_game_goes_on_and_finds_no_rule_in_a_motive(small):
    decision, motive = reader(name="read by 135M", examples=EXAMPLES), reader(prompt="You are timid and love gold.")
    with tm.Mind(small) as mind:
        ticket = mind.ask(decision, shot(2, 10, "a header"), within=1e6)
        mind.rules(motive)
        until(lambda: not mind.stats()["reading"], mind)
        answers = [mind.decide(decision, shot(ball)) for ball in (-2, 0, 2)]
        assert (ticket.take() is not None, mind.rules(motive), mind.rules(motive).status) == (True, [], "done")
    assert [(each.action, each.source) for each in answers] == [("left", "rule"), ("stay", "rule"), ("right", "rule")]


def test_new_examples_calibrate_the_stored_scores_and_no_cell_is_asked_again(small, tmp_path):
    def launch(decision, **options):
        with tm.Mind(small, **options) as mind:
            answers = mind.ask_and_wait(decision, [shot(ball) for ball in (-2, 0, 2)])
            return np.array([list(each.probabilities.values()) for each in answers]), model_stats(mind)["answers"]

    edited = keeper(prompt=keeper().prompt + " ", examples=EXAMPLES)
    (before, asked), (after, asked_again) = (launch(each, store=tmp_path / "s.db") for each in (keeper(), edited))
    assert (asked, asked_again) == (3, 0)
    assert after == pytest.approx(launch(edited)[0], abs=0.03)
    assert after != pytest.approx(before, abs=0.03)


@pytest.mark.parametrize(
    ("words", "bins"),
    [("under 6 m", {0}), ("16 or more", {2}), ("from 6 up to 15", {1}), ("more than five", {1, 2}), ("7 m", set())],
)
def test_numbers_in_a_phrase_mark_out_bins(words, bins):
    shooter = variables_of(keeper()._grid)[1]
    assert shooter.bins_in(threshold_mask(words, shooter)) == bins


def test_else_in_a_ranking_is_no_default():
    assert "default" not in cues_of("Fire comes before everything else")
    assert "default" in cues_of("Else run")


def test_wrapped_lines_join_and_items_of_a_list_do_not():
    prompt = "Orders:\r\n1. Flee if hurt,\r\n   unless cornered\r\n2) bite. Then rest, e.g. at 2.5 m."
    assert sentences_of(prompt) == ["Orders:", "Flee if hurt, unless cornered", "bite.", "Then rest, e.g. at 2.5 m."]


@settings(max_examples=30)
@given(st.text("ab é好1.,;:?()-> \n", max_size=60) | st.text(max_size=30))
def test_any_prompt_can_be_drafted_from(prompt):
    sentences = sentences_of(prompt)
    assert all(phrase.text in sentences[phrase.sentence] for phrase in phrases_of(sentences))
    decision = reader(prompt=f"{prompt.encode(errors='replace').decode()} Go!")
    draft = Weigher(Evidence(decision, blank_tags(decision)), fitted_weights()).draft()
    assert all(0 < each.presence < 1 and (each.sentence or 0) < len(draft.sentences) for each in draft.candidates)
