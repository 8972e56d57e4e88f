"""A process that is killed outright while it describes classes."""

import os
import signal
import subprocess
import sys
import threading
from dataclasses import replace

from tests.fake_llm import good_reply
from traitshot.config.settings import LLMSettings
from traitshot.traits.sources.describe import describe

LABELS = ["ant", "bee", "cat", "dog", "eel", "fox"]
FINISHED = 5
WORKERS = 2

DESCRIBE = """
import sys, pandas
from traitshot.config.settings import LLMSettings
from traitshot.traits.sources.describe import describe
classes = pandas.DataFrame({"label": sys.argv[2:], "name": sys.argv[2:], "dataset": ""})
describe(classes, file=None, llm=LLMSettings.model_validate_json(sys.argv[1]), domain=None)
"""


def test_a_killed_run_resumes_without_repeating_a_finished_request(server, classes, monkeypatch, tmp_path):
    llm = LLMSettings(model=server.model, api_base=server.api_base, concurrency=WORKERS)
    # A worker stores its reply before it asks again, so once all of them hang, nothing is half done.
    all_hang = threading.Event()

    def hang_after_the_first_few(request):
        if len(server.requests) == FINISHED + WORKERS:
            all_hang.set()
        return replace(good_reply(request), delay=0 if request in server.requests[:FINISHED] else 600)

    server.respond = hang_after_the_first_few
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", DESCRIBE, llm.model_dump_json(), *LABELS], env=environment) as process:
        try:
            assert all_hang.wait(120)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    finished = [request.prompt for request in server.requests[:FINISHED]]

    def run():
        server.respond, server.requests = good_reply, []
        table = describe(classes(*LABELS), file=None, llm=llm, domain=None)
        return table, [request.prompt for request in server.requests]

    resumed, remaining = run()
    monkeypatch.setenv("TRAITSHOT_CACHE", str(tmp_path))
    uninterrupted, everything = run()
    assert len(everything) == 2 * len(LABELS)
    assert sorted(finished + remaining) == sorted(everything)
    assert resumed.equals(uninterrupted)
