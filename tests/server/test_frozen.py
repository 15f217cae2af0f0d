"""The recipe for shipping, from the spec to a server with no Python in reach."""

import json
import os
import subprocess
import sys

import pytest
from websockets.sync.client import connect

from cases import ROOT, shot
from clients.engines import serving


@pytest.mark.slow
def test_frozen_server_builds_a_model_decides_talks_and_trains(checkpoint, tmp_path):
    pytest.importorskip("PyInstaller")
    subprocess.run([sys.executable, "-m", "PyInstaller", ROOT / "clients" / "server.spec"], cwd=tmp_path, check=True)
    program = (tmp_path / "dist" / "tickmind").rename(tmp_path / "My Game") / "tickmind"
    bare = {"HOME": str(tmp_path), "PATH": ""} | {key: os.environ[key] for key in ["SYSTEMROOT"] if key in os.environ}
    arguments = ROOT / "examples" / "keeper.toml", "--model", checkpoint
    orders = [
        {"type": "ask", "id": "1", "decision": "keeper", "state": shot(2, 20), "within": 999},
        {"type": "talk", "talk": "t", "persona": "You sell swords."},
        {"type": "say", "id": "2", "talk": "t", "text": "Hello!", "max_tokens": 8},
    ]
    heard = {}
    with (
        serving(*arguments, command=[program], env=bare) as server,
        connect(f"ws{server.url[4:]}/v1/ws", proxy=None) as socket,
    ):
        for order in orders:
            socket.send(json.dumps(order))
        while not heard.keys() >= {"answer", "said"}:
            message = json.loads(socket.recv(120))
            heard[message["type"]] = message
    assert (heard["answer"]["status"], heard["said"]["source"] != "writer") == ("ready", True)
    digits = f"{{ edges = {list(range(1, 20))} }}"
    (tmp_path / "wide.toml").write_text(
        f'prompt = "Go."\nfallback = "a"\nmax_error = 0.9\nread = false\nactions = {{ a = "go", b = "stay" }}\n'
        f"features = {{ x = {digits}, y = {digits} }}"
    )
    bake = [program, "bake", "wide.toml", "--max-cells", "80", "-o", ".", "--model", checkpoint]
    subprocess.run(bake, cwd=tmp_path, env=bare, check=False)
    assert json.loads((tmp_path / "policy.json").read_bytes())["measured"]["cells"]
