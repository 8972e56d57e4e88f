import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.pages.servers import running
from tests.samples import write_photos
from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError
from traitshot.encoders.runtime import Runtime
from traitshot.serving import predictor as predicting
from traitshot.serving.api import api_of, is_public
from traitshot.serving.predictor import Predictor
from traitshot.serving.server import LOOPBACK, MAX_BODY_BYTES, Address


@pytest.fixture
def folder(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def predictor(folder):
    return Predictor(folder, Runtime.of(Settings()))


@pytest.fixture
def client(predictor):
    with running(Address.open(LOOPBACK, 0), api_of(predictor), is_public) as client:
        yield client


@pytest.fixture(scope="module")
def red(new_photos):
    return (new_photos / "red/0.png").read_bytes()


def test_the_command_gives_predicts_row_for_bytes_and_for_a_form(cli, folder, new_photos, red, tmp_path):
    cli("predict", folder, new_photos / "red/0.png", "--top", 2, "-o", tmp_path / "row.jsonl")
    expected = json.loads((tmp_path / "row.jsonl").read_text())
    command = [sys.executable, "-c", "import traitshot.cli as c; c.main()", "serve", folder, "--port=0", "--top=2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"TRAITSHOT_TOKEN": "t"}) as own:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+(?=/predict$)", own.stdout.readline())[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
                assert client.get("/health").json() == {"status": "ok"}
                assert client.post("/predict", content=red).status_code == 401
                assert client.post("/predict?token=é", content=red).status_code == 401
                assert client.post("/predict?token=t", content=red).json() == expected | {"path": ""}
                form = client.post("/predict", files={"any": ("é.png", red)}, headers={"Authorization": "Bearer t"})
                assert form.json() == expected | {"path": "é.png"}
        finally:
            own.terminate()


def test_junk_and_foreign_requests_are_refused_and_the_server_lives_on(client, red):
    def megabytes():
        yield from [bytes(10**6)] * (MAX_BODY_BYTES // 10**6 + 1)

    for status, request in [
        (422, {"content": b""}),
        (422, {"content": red[:60]}),
        (422, {"json": {"path": "photo.png"}}),
        (400, {"content": b"junk", "headers": {"Content-Type": "multipart/form-data; boundary=x"}}),
        (400, {"files": [("file", red), ("file", red)]}),
        (413, {"content": bytes(MAX_BODY_BYTES + 1)}),
        (413, {"content": megabytes()}),
        (403, {"content": red, "headers": {"Host": "localhost.example"}}),
        (403, {"content": red, "headers": {"Origin": "http://127.0.0.1:1"}}),
        (403, {"content": red, "headers": {"Origin": "null"}}),
        (200, {"content": red, "headers": {"Host": "localhost:9", "Origin": "http://localhost:9"}}),
    ]:
        assert client.post("/predict", **request).status_code == status, str(request)[:200]
    assert client.get("/model.json").status_code == 404


def test_an_address_beyond_this_machine_gets_a_token_and_a_taken_port_a_message():
    with (address := Address.open("0.0.0.0", 0)).socket:
        assert len(address.token) >= 32
    with (address := Address.open(LOOPBACK, 0)).socket, pytest.raises(TraitshotError, match="in use"):
        Address.open(LOOPBACK, address.socket.getsockname()[1])


def test_photos_that_arrive_together_share_a_batch_and_keep_their_own_answers(predictor, new_photos, monkeypatch):
    sizes, table = [], predicting.prediction_table

    def counted(model, paths, read, *options):
        sizes.append(len(paths))
        if b"fatal" in map(read, paths):
            raise MemoryError
        return table(model, paths, read, *options)

    monkeypatch.setattr(predicting, "prediction_table", counted)
    files = sorted(new_photos.glob("*/*")) * 4
    with predictor._loading:  # holds the first batches back until all have arrived
        *answers, junk, fatal = map(predictor.submit, [*(file.read_bytes() for file in files), b"junk", b"fatal"])
    assert [answer.result()["label"] for answer in answers] == [file.parent.name for file in files]
    assert junk.result()["error"] and isinstance(fatal.exception(), MemoryError)
    assert max(sizes) > 1


def test_a_new_model_is_taken_up_and_a_missing_one_is_not(client, classifier, folder, red, tmp_path):
    photos = write_photos(tmp_path / "photos", {"red": 2, "blue": 2}, folders={"red": "ruby"})
    other = classifier().fit(photos)

    def ask(_=None):
        return client.post("/predict", content=red).json()["label"]

    with ThreadPoolExecutor(4) as pool:
        meanwhile = pool.map(ask, range(40))
        other.save(folder)
        assert ask() == "ruby"
        assert set(meanwhile) <= {"red", "ruby"}
    shutil.rmtree(folder)
    assert ask() == "ruby"


def test_the_openapi_page_classifies_a_photo_with_no_other_server(client, browser, new_photos):
    page, own, foreign = browser.new_page(), str(client.base_url), []
    page.route(lambda url: not url.startswith(own), lambda route: (foreign.append(route.request.url), route.abort()))
    page.goto(own)
    page.click(".opblock-post .opblock-summary")
    page.set_input_files("input[type=file]", new_photos / "blue/0.png")
    page.click("button.execute")
    assert '"label": "blue"' in page.inner_text(".live-responses-table")
    page.close()
    assert foreign == []
