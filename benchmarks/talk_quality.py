"""How well the 1.7B model picks a character's action, and how well moderation tells abuse from adventure."""

from talk_lines import CHOICES, HARMLESS, OFFENSIVE

import tickmind as tm
from report import MEDIUM_MODEL, figure, hardware


def reply(mind, talk, line, **options):
    made = talk.reply_to(line, max_tokens=1, **options)
    mind.wait()
    return made


def picks(mind):
    for persona, context, cases in CHOICES:
        for action, lines in cases.items():
            for line in lines:
                talk = mind.talk(persona, moderation=False)
                yield reply(mind, talk, line, context=context, actions={each: each for each in cases}).action == action


if __name__ == "__main__":
    hardware()
    with tm.Mind(tm.LocalModel(MEDIUM_MODEL, threads=2)) as mind:
        right = list(picks(mind))
        figure(f"actions picked as labelled, of {len(right)}", sum(right))
        for name, rules in ("the lists", tm.Moderation(classify="none")), ("with the classifier", tm.Moderation()):
            wrongly, rightly = (
                [
                    line
                    for line in lines
                    if reply(mind, mind.talk("A bard.", moderation=rules), line).source == "moderation"
                ]
                for lines in (HARMLESS, OFFENSIVE)
            )
            figure(f"{name}: precision", 100 * len(rightly) / len(rightly + wrongly), "%")
            figure(f"  recall, of {len(OFFENSIVE)}", 100 * len(rightly) / len(OFFENSIVE), "%")
            print(f"  of {len(HARMLESS)} harmless lines it blocked", wrongly)
        print("  it let through", [line for line in OFFENSIVE if line not in rightly])
