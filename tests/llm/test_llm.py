"""The LLM source, against a server on the loopback interface."""

import os
import subprocess
import sys
import threading
import traceback

import pytest

from tests.fake_llm import Response, good_reply
from traitshot.config.settings import LLMSettings
from traitshot.core.errors import TraitshotError
from traitshot.llm import asking as llm
from traitshot.traits.sources import llm_traits
from traitshot.traits.sources.describe import describe

WHOLE = '{"phrases": ["soft fur", "long whiskers"]}'


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits between attempts, recorded and not slept."""
    seconds = []
    monkeypatch.setattr(llm._Run, "_sleep", lambda self, wait: seconds.append(wait))
    return seconds


@pytest.fixture
def ask(server, classes):
    def run(*labels, domain=None, dataset="", **changes):
        usual = {"model": server.model, "api_base": server.api_base, "concurrency": 1, "retries": 2}
        settings = LLMSettings(**usual | changes)
        return describe(classes(*labels, dataset=dataset), file=None, llm=settings, domain=domain)

    return run


def test_each_class_gets_its_properties_and_entities(ask, server, capfd):
    table = ask("cat", "dog", properties=4, entities=3, domain="pet")
    assert table.groupby(["label", "kind"], sort=False).size().tolist() == [4, 3, 4, 3]
    assert set(table["source"]) == {"llm:openai/fake"}
    assert ['"cat"' in request.prompt for request in server.requests] == [True, True, False, False]
    assert all("pet images" in request.prompt and "$" not in request.prompt for request in server.requests)
    out, err = capfd.readouterr()
    assert out == "" and err.endswith("Descriptions: 8 properties and 6 entities from openai/fake.\n")


def test_the_domain_defaults_to_the_data_sets(ask, server):
    ask("river", dataset="eurosat")
    assert "satellite" in server.requests[0].prompt


def test_requests_run_at_the_same_time(ask, server):
    together = threading.Barrier(4, timeout=30)

    def once_all_have_come(request):
        together.wait()
        return good_reply(request)

    server.respond = once_all_have_come
    assert len(ask("cat", "dog", concurrency=4, retries=0)) == 60


def test_classes_with_one_name_are_asked_for_once(ask, server):
    assert set(ask(("n1", "crane"), ("n2", "crane"))["label"]) == {"n1", "n2"}
    assert len(server.requests) == 2


def test_the_class_name_is_dropped_from_properties_only(ask, server):
    server.respond = lambda request: Response('{"phrases": ["cat ears", "soft fur"]}')
    assert ask("cat")["text"].tolist() == ["soft fur", "cat ears", "soft fur"]


def test_waits_grow_unless_the_server_names_one(ask, server, pauses):
    busy = Response("slow down", status=429)
    server.script = [busy, Response("down", status=503), Response(status=429, headers={"Retry-After": "17"})]
    ask("cat", retries=3)
    assert 1 <= pauses[0] <= 2 <= pauses[1] <= 3 and pauses[2] == 17


def gemini_limit(seconds):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"}]
    return Response("You exceeded your current quota.", status=429, details=details)


@pytest.mark.parametrize("model", ["gemini/gemini-2.5-flash", "openai/gemini-2.5-flash"])
def test_the_wait_that_gemini_names_in_the_body_is_kept(ask, server, pauses, monkeypatch, model):
    monkeypatch.setenv("GEMINI_API_KEY", "not-a-real-key")
    server.script = [gemini_limit(37), gemini_limit(90.5), gemini_limit(40_000)]
    with pytest.raises(TraitshotError, match="quota"):
        ask("cat", model=model, retries=4)
    assert pauses == [37, 90.5]


@pytest.mark.parametrize("response", [Response(WHOLE, "length"), Response(WHOLE[:-6], "stop", tokens=2048)])
def test_a_reply_that_ran_out_of_tokens_is_paid_for_once(ask, server, response, empty_store):
    server.respond = lambda request: response
    with pytest.raises(TraitshotError, match=r"llm\.max_tokens=2048\. Raise it"):
        ask("cat")
    assert len(server.requests) == 1 and not any(empty_store.iterdir())


THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": '{"phrases": ["a draft"]}'}]}


@pytest.mark.parametrize(
    "response",
    [
        Response(WHOLE, more={"native_finish_reason": "completed"}),
        Response(WHOLE, "a word that nobody knows"),
        Response([THINKING, {"type": "text", "text": WHOLE[:9]}, {"type": "text", "text": WHOLE[9:]}]),
    ],
)
def test_a_whole_reply_is_kept_however_the_server_wraps_it(ask, server, response):
    server.respond = lambda request: response
    assert ask("cat")["text"].tolist() == ["soft fur", "long whiskers"] * 2
    assert len(server.requests) == 2


def test_the_token_limit_goes_by_the_name_that_the_server_asks_for(ask, server):
    refusal = Response("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", status=400)
    server.respond = lambda request: refusal if "max_tokens" in request.body else good_reply(request)
    assert len(ask("cat", retries=0)) == 30
    assert [request.body.get("max_completion_tokens") for request in server.requests] == [None, 2048, 2048]


def test_the_token_limit_can_be_left_out(ask, server):
    refusal = Response("max_tokens is not allowed", status=400)
    server.respond = lambda request: refusal if "max_tokens" in request.body else good_reply(request)
    with pytest.raises(TraitshotError, match="set it to null"):
        ask("cat")
    assert len(ask("cat", max_tokens=None)) == 30


FAULTS = {
    "an unknown ending in mid-list": (Response("- fur\n- long whis", "abort"), "cut off by 'abort'"),
    "parts of no known form": (Response([{"words": WHOLE}]), "not a chat completion"),
    "429": (Response("slow down", status=429), "llm.concurrency"),
    "500": (Response("broken\nbadly", status=500), "broken"),
    "cut off unannounced": (Response(WHOLE[:-6]), "cut off"),
    "error as an ending": (Response(WHOLE, "error"), "cut off by 'error'"),
    "filtered": (Response(WHOLE, "content_filter"), "refused"),
    "malformed": (Response("Cats are nice."), "neither JSON nor a list"),
    "empty": (Response(None), "neither JSON nor a list"),
    "no choices": (Response(choices=0), "was empty"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried(ask, server, fault):
    server.script = [FAULTS[fault][0]]
    assert len(ask("cat")) == 30
    assert len(server.requests) == 3


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lasting_fault_names_the_class_and_stops_the_rest(ask, server, fault, empty_store, capfd):
    response, cause = FAULTS[fault]
    server.respond = lambda request: response
    with pytest.raises(TraitshotError, match=f"class 'cat'.*{cause}") as error:
        ask("cat", "dog")
    assert "\n" not in str(error.value) and "Traceback" not in str(error.value)
    assert len(server.requests) == 3  # nothing retries underneath
    assert not any(empty_store.iterdir())
    assert capfd.readouterr().out == ""


def test_a_silent_server_times_out(ask, server, pauses):
    server.respond = lambda request: Response(WHOLE, delay=60)
    with pytest.raises(TraitshotError, match=r"class 'cat'.*llm\.timeout"):
        ask("cat", timeout=0.2, retries=1)
    assert len(pauses) == 1


@pytest.mark.parametrize("status", [400, 401, 403, 404])
def test_a_rejected_request_is_not_repeated(ask, server, status):
    server.respond = lambda request: Response("no", status=status)
    with pytest.raises(TraitshotError, match="class 'cat'"):
        ask("cat", "dog")
    assert len(server.requests) == 1


def test_an_account_without_credit_is_named(ask, server):
    server.respond = lambda request: Response("payment required", status=402)
    with pytest.raises(TraitshotError, match="Add credit"):
        ask("cat")
    assert len(server.requests) == 1


def test_a_temperature_that_the_model_refuses_is_named(ask):
    with pytest.raises(TraitshotError, match=r"Set llm\.temperature to null"):
        ask("cat", model="openai/gpt-5", temperature=0.3)


def test_a_missing_key_is_named_at_once(ask, server, monkeypatch, pauses):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("OPENAI_ADMIN_KEY", raising=False)
    with pytest.raises(TraitshotError, match=r"class 'cat'.*Set a valid key in OPENAI_API_KEY"):
        ask("cat")
    assert not server.requests and not pauses


def test_a_run_that_failed_resumes_without_asking_again(ask, server):
    server.respond = lambda request: Response(status=400) if '"owl"' in request.prompt else good_reply(request)
    with pytest.raises(TraitshotError, match="class 'owl'"):
        ask("cat", "dog", "owl")
    server.respond, server.requests = good_reply, []
    ask("cat", "dog", "owl")
    assert ['"owl"' in request.prompt for request in server.requests] == [True, True]


def test_a_reply_under_way_at_a_fatal_error_is_kept(ask, server):
    server.script = [Response(WHOLE, delay=0.5), Response(status=400)]
    with pytest.raises(TraitshotError):
        ask("cat", concurrency=2)
    ask("cat")
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("change", "requests"),
    [
        ({"model": "openai/other"}, 2),
        ({"temperature": 0.5}, 2),
        ({"domain": "x-ray"}, 2),
        ({"entities": 3}, 1),
        ({"timeout": 99, "retries": 0, "concurrency": 2, "max_tokens": 4000}, 0),
    ],
)
def test_only_what_changes_a_reply_asks_again(ask, server, change, requests):
    ask("cat")
    ask("cat", **change)
    assert len(server.requests) == 2 + requests


def test_prompts_are_read_from_their_files(ask, server, tmp_path, monkeypatch):
    monkeypatch.setattr(llm_traits, "prompt_file", tmp_path.joinpath)
    (tmp_path / "properties.txt").write_text("$count of $name")
    (tmp_path / "entities.txt").write_text("parts of $name")
    ask("cat")
    (tmp_path / "entities.txt").write_text("pieces of $name")
    ask("cat")
    assert [request.prompt for request in server.requests] == ["15 of cat", "parts of cat", "pieces of cat"]
    (tmp_path / "entities.txt").write_text("parts of $nmae")
    with pytest.raises(TraitshotError, match=r"entities\.txt.*nmae"):
        ask("cat")


def test_stored_replies_need_no_litellm(ask, server):
    expected = ask("cat").to_csv(lineterminator="\n")
    code = f"""
import sys, pandas
from traitshot.config.settings import LLMSettings
from traitshot.traits.sources.describe import describe
sys.modules["litellm"] = sys.modules["transformers"] = None
classes = pandas.DataFrame({{"label": ["cat"], "name": "cat", "dataset": ""}})
llm = LLMSettings(model={server.model!r}, api_base={server.api_base!r})
print(describe(classes, file=None, llm=llm, domain=None).to_csv(lineterminator="\\n"), end="")
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == expected


@pytest.mark.parametrize("status", [200, 401, 500])
def test_credentials_that_a_server_echoes_go_no_further(ask, server, status, monkeypatch, empty_store, capfd, caplog):
    key, password = "plum-7f3a9c41d2e8", "pear-5b6c0e19a7f4"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    headers = []

    def echo(request):
        headers.append(request.headers["authorization"].split()[-1])
        return Response(f'["bad {key} or {password} in {headers[-1]}"]', status=status)

    server.respond = echo
    try:
        seen = ask("cat", api_base=server.api_base.replace("//", f"//me:{password}@")).to_csv()
    except TraitshotError as error:
        assert error.__context__ is None
        seen = "".join(traceback.format_exception(error))
    stored = [path.read_text("latin-1") for path in empty_store.rglob("*") if path.is_file()]
    assert bool(stored) == (status == 200)
    seen += "".join([*capfd.readouterr(), caplog.text, *stored])
    assert "bad" in seen
    assert not [secret for secret in (key, password, *headers) if secret in seen]
