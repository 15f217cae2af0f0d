import os
import subprocess
import sys

import pytest

from cases import ROOT

PROGRAM = """
import os, sys, tickmind as tm
from cases import keeper, rule, shot

def attempt(call):
    try:
        return call().source
    except tm.TickmindError as error:
        return "forked" in str(error)

model, decision = tm.FunctionModel(rule), keeper()
minds = [tm.Mind(model), tm.Mind(model, lockstep=True, store="npc.db"), tm.Mind(model, lockstep=True, record="run.db")]
minds.append(tm.Mind(model, lockstep=True))
for mind in minds:
    mind.ask_and_wait(decision, [shot()])
if is_parent := os.fork():
    os.wait()
print([attempt(lambda: mind.decide(decision, shot())) for mind in minds])
print([attempt(lambda: mind.ask_and_wait(decision, [shot(2)])[0]) for mind in minds], flush=True)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_after_a_fork_a_mind_works_or_raises_at_once_and_the_parents_goes_on(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, env=environment, timeout=60)
    expected = [[True, True, True, "cache"], [True, True, True, "model"], ["cache"] * 4, ["model"] * 4]
    assert output.decode().splitlines() == list(map(str, expected))


SHARING = """
import os, time, tickmind as tm
from cases import keeper, lockstep, shot

parent = lockstep(store="npc.db")
parent.ask_and_wait(keeper(), [shot(-2)])
opened, closed = os.pipe(), os.pipe()
if not os.fork():
    with lockstep(store="npc.db") as child:
        os.write(opened[1], b".")
        os.read(closed[0], 1)
        child.ask_and_wait(keeper(), [shot(2, 20)])
    time.sleep(0.5)
    os._exit(0)
os.read(opened[0], 1)
parent.close()
os.write(closed[1], b".")
os.wait()
with tm.Mind([], store="npc.db", lockstep=True) as later:
    print(*(later.decide(keeper(), state).source for state in (shot(-2), shot(2, 20))))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_new_mind_in_a_forked_process_shares_its_parents_store(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    output = subprocess.check_output([sys.executable, "-c", SHARING], cwd=tmp_path, env=environment, timeout=60)
    assert output.split() == [b"cache", b"cache"]
