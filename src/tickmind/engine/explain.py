"""Why a state gets the answer that it does. Nothing is asked, counted or learned."""

from typing import Any

from tickmind.decision.answer import GUESSES, Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.decision.rule import BinRule
from tickmind.engine.registry import ModelRegistry
from tickmind.inference import wording
from tickmind.inference.choice import Model
from tickmind.inference.control_tokens import defuse
from tickmind.inference.function_model import FunctionModel
from tickmind.inference.local_model import LocalModel
from tickmind.inference.model import Query
from tickmind.inference.served.request import message
from tickmind.lookup.lookup import Lookup
from tickmind.policy.student import has_favourite


class Explanation(dict[str, Any]):
    """Plain data, ready for JSON. It prints as text."""

    def __str__(self) -> str:
        lines = [f"{self['decision']}, cell {self['cell']}: {self['words']}"]
        lines += [f"{self['action']}, from the stage {self['source']}"]
        lines += [f"  {stage}: {why}" for stage, why in self["why"].items()]
        for who, scores in self["scores"].items():
            lines += [f"scores of the {who}: {', '.join(f'{action} {p:.3f}' for action, p in scores.items())}"]
        if self["prompt"]:
            lines += [f"prompt for {self['model']}:", *(f"  {role}: {text}" for role, text in self["prompt"].items())]
        return "\n".join(lines)


def explain(
    lookup: Lookup, registry: ModelRegistry, decision: Decision, cell: Cell, allowed: Allowed, state: State
) -> Explanation:
    given, (allowed, _, rule) = allowed, lookup.rules.apply(cell, allowed)
    answer, _ = lookup.answer(cell, allowed)
    cached, words = lookup.cache.answers.get(cell), decision._grid.describe(cell)
    student = lookup.student or (lookup.distiller and lookup.distiller.validator.candidate)
    opinion = student.guess(cell, allowed) if student and isinstance(cell, int) else None
    why = _of_rules(lookup, rule, [action for action in given or decision.actions if allowed and action not in allowed])
    if not rule:
        why |= _of_exact_stages(answer, cached, len(allowed or decision.actions))
    if cached is None and (answer is None or answer.source in GUESSES):
        why |= _of_guesses(lookup, cell, opinion, answer)
    serving = registry.serving(decision)
    if answer is None:
        answer = lookup.fall_back(decision, state, allowed, state_is_bad=True)
        why["fallback"] = "the game's own rule answers" + ("" if serving else "; no model is to be had")
    client = serving or next(iter(registry.clients_for(decision)), None)
    scorers = {"model": cached if cached and cached.source == "cache" else None, "student": opinion}
    return Explanation(
        decision=decision.name,
        cell=cell if isinstance(cell, int) else list(cell),
        words=words,
        action=answer.action,
        source=answer.source,
        rule=rule and str(rule.named(decision._grid)),
        why=why,
        scores={who: dict(each.probabilities) for who, each in scorers.items() if each and each.probabilities},
        model=client and client.name,
        prompt=client and _prompt(client.spec.model, decision, Query(words, lookup.mask_to_ask(cell, allowed))),
    )


def _of_rules(lookup: Lookup, rule: BinRule | None, forbidden: list[str]) -> dict[str, str]:
    why = {"never": f"the rules forbid {', '.join(forbidden)} here"} if forbidden else {}
    if rule:
        origin = "which is written" if rule.sentence is None else f'read from "{rule.sentence}"'
        number, doubt = lookup.rules.all.index(rule) + 1, "; that reading is doubtful" * rule.doubtful
        return why | {"rule": f"rule {number}, {rule.named(lookup.decision._grid)}, {origin}{doubt}"}
    if lookup.reading_status == "pending":
        return why | {"rule": "the prompt has yet to be read"}
    return why | ({"rule": "none answers here"} if lookup.rules.all else {})


def _of_exact_stages(answer: Answer | None, cached: Answer | None, choices: int) -> dict[str, str]:
    if answer and answer.source == "forced":
        return {"forced": "it is the only action allowed" if choices == 1 else "an example lies in this cell"}
    if answer and answer.source == "cache":
        return {"cache": f"{answer.model} has answered this cell" + (f": {answer.reason}" if answer.reason else "")}
    return {"cache": "the model's answer is not allowed here" if cached else "no model has answered this cell"}


def _of_guesses(lookup: Lookup, cell: Cell, opinion: Answer | None, answer: Answer | None) -> dict[str, str]:
    if not lookup.distiller:
        return {"student": "there is none, since the decision is small enough to cache or its max_error is 0"}
    validator, stats = lookup.distiller.validator, lookup.distiller.stats()

    def not_admitted(stage: str) -> str:
        return "it is not admitted yet, with {audits} audits of the {audits_needed} needed".format(**stats[stage])

    if opinion and not has_favourite(opinion):
        untaught = " and ".join(lookup.distiller.untaught_features(cell))
        cause = f"has hardly been taught this value of {untaught}" if untaught else "has yet to learn a value here"
        student = f"it abstains, since it {cause}"
    elif lookup.student:
        confidence = (opinion and opinion.confidence) or 0.0
        student = f"its confidence is {confidence:.3f}, and it answers from {lookup.student.threshold:.3f}"
    else:
        student = not_admitted("student") if validator.candidate else "none has been trained"
    if answer and answer.source == "student":
        return {"student": student}
    if answer and answer.source == "near":
        return {"student": student, "near": "the cached neighbours agree"}
    near = "no neighbour is cached, they disagree, or their action is rare with one of this cell's values"
    why = {"student": student, "near": near if validator.near_is_admitted else not_admitted("near")}
    if not (validator.candidate and lookup.decision.guess):
        return why
    score = "{wins} audits to {losses}".format(**stats["guess"])
    if not validator.guesser:
        return why | {"guess": f"the unproven student has not been shown to beat the fallback, with {score}"}
    return why | {"guess": f"the unproven student beats the fallback by {score}" + ", but not here" * (not answer)}


def _prompt(model: Model, decision: Decision, query: Query) -> dict[str, Any] | None:
    spec = decision._prompt_spec
    if isinstance(model, LocalModel):
        turns = {"system": wording.SYSTEM, "user": wording.task(spec), "assistant": wording.reply(query.situation)}
        return turns | {"continuations": {action: wording.ending(words) for action, words in spec.actions}}
    return None if isinstance(model, FunctionModel) else {"user": defuse(message(spec, query))}
