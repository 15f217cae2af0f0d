"""Why a state gets the answer that it does. Nothing is asked, counted or learned."""

from typing import Any

from tickmind.decision.allowed import restrict
from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.engine.lineup import Lineup
from tickmind.inference import wording
from tickmind.inference.choice import Model
from tickmind.inference.function_model import FunctionModel
from tickmind.inference.local_model import LocalModel
from tickmind.inference.model import Query
from tickmind.inference.served.request import message
from tickmind.lookup.ladder import Ladder


class Explanation(dict[str, Any]):
    """Plain data, ready for JSON. It prints as text."""

    def __str__(self) -> str:
        lines = [f"{self['decision']}, cell {self['cell']}: {self['words']}"]
        lines += [f"{self['action']}, from the rung {self['source']}"]
        lines += [f"  {rung}: {why}" for rung, why in self["why"].items()]
        for who, scores in self["scores"].items():
            lines += [f"scores of the {who}: {', '.join(f'{action} {p:.3f}' for action, p in scores.items())}"]
        if self["prompt"]:
            lines += [f"prompt for {self['model']}:", *(f"  {role}: {text}" for role, text in self["prompt"].items())]
        return "\n".join(lines)


def explain(
    ladder: Ladder, lineup: Lineup, decision: Decision, cell: Cell, allowed: Allowed, state: State
) -> Explanation:
    for key in cell, (cell, allowed):
        ladder.recall(key)
    learner, cached, words = ladder.learner, ladder.cache.answers.get(cell), decision._grid.describe(cell)
    student = learner and (learner.judge.speaker or learner.judge.newest)
    opinion = student.guess(cell, allowed) if student and isinstance(cell, int) else None
    answer, why = _known(ladder, cell, allowed)
    if answer is None and cached is None:
        answer = learner.would_say(cell, allowed) if learner else None
        why |= _of_guesses(ladder, opinion, answer)
    if answer is None:
        answer = ladder.fall_back(decision, state, allowed, state_is_bad=True)
        why["fallback"] = "the game's own rule answers" + (
            "" if lineup.serving(decision) else "; no model is to be had"
        )
    lane = lineup.serving(decision) or next(iter(lineup.lanes_for(decision)), None)
    scorers = {"model": cached if cached and cached.source == "cache" else None, "student": opinion}
    return Explanation(
        decision=decision.name,
        cell=cell if isinstance(cell, int) else list(cell),
        words=words,
        action=answer.action,
        source=answer.source,
        why=why,
        scores={who: dict(each.probabilities) for who, each in scorers.items() if each and each.probabilities},
        model=lane and lane.name,
        prompt=lane and _prompt(lineup.models[lane], decision, Query(words, ladder.mask_to_ask(cell, allowed))),
    )


def _known(ladder: Ladder, cell: Cell, allowed: Allowed) -> tuple[Answer | None, dict[str, str]]:
    decision, cached = ladder.decision, ladder.cache.answers.get(cell)
    if len(choices := allowed or tuple(decision.actions)) == 1:
        return decision._certain(choices[0], choices), {"forced": "it is the only action allowed"}
    answer = (cached and restrict(cached, allowed)) or ladder.cache.answers.get((cell, allowed))
    if answer is None:
        return None, {
            "cache": "the model's answer is not allowed here" if cached else "no model has answered this cell"
        }
    if answer.source == "forced":
        return answer, {"forced": "an example lies in this cell"}
    return answer, {"cache": f"{answer.model} has answered this cell" + (f": {answer.reason}" if answer.reason else "")}


def _of_guesses(ladder: Ladder, opinion: Answer | None, answer: Answer | None) -> dict[str, str]:
    if not (learner := ladder.learner):
        return {"student": "there is none, since the decision is small enough to cache or its max_error is 0"}
    judge, stats = learner.judge, learner.stats()
    audits = {
        rung: f"{stats[rung]['audits']} audits of the {stats[rung]['audits_needed']} needed"
        for rung in ("student", "near")
    }
    if judge.speaker:
        confidence = (opinion and opinion.confidence) or 0.0
        student = f"its confidence is {confidence:.3f}, and it answers from {judge.speaker.threshold:.3f}"
    else:
        student = f"it is on trial, with {audits['student']}" if judge.newest else "none has been trained"
    if answer and answer.source == "student":
        return {"student": student}
    near = "the cached neighbours agree" if answer else "no neighbour is cached, or they disagree"
    return {"student": student, "near": near if judge.near_speaks else f"it is on trial, with {audits['near']}"}


def _prompt(model: Model, decision: Decision, query: Query) -> dict[str, Any] | None:
    brief = decision._prompt_spec
    if isinstance(model, LocalModel):
        turns = {"system": wording.SYSTEM, "user": wording.task(brief), "assistant": wording.reply(query.situation)}
        return turns | {"continuations": {action: wording.ending(words) for action, words in brief.actions}}
    return None if isinstance(model, FunctionModel) else {"user": message(brief, query)}
