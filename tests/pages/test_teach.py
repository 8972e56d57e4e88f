import json
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import httpx
import pandas as pd
import pytest
import yaml
from PIL import Image
from playwright.sync_api import expect

from tests.fake_llm import FakeLLM
from tests.pages.conftest import CUT_OFF
from tests.pages.servers import running
from tests.samples import picture
from traitshot import FewShotClassifier
from traitshot.core.errors import TraitshotError
from traitshot.serving.server import LOOPBACK, Address
from traitshot.teaching.api import api_of
from traitshot.teaching.session import teaching

expect.set_options(timeout=90_000)
COLOURS = ("red", "green", "blue")


@pytest.fixture
def pile(tmp_path, monkeypatch):
    """45 photos, a copy of one, and a damaged file. `red0` is stored on its side."""
    monkeypatch.chdir(tmp_path)
    (folder := Path("pile é")).mkdir()
    for colour in COLOURS:
        for number in range(15):
            picture(colour, 900 + number).save(folder / f"{colour}{number}.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    picture("red", 900, (200, 100)).save(folder / "red0.png", exif=exif)
    picture("blue", 901).save(folder / "blue1 copy.png")
    (folder / "broken.png").write_bytes(b"no photo")
    return folder


@pytest.fixture
def served(pile, tiny):
    @contextmanager
    def start(**settings):
        given, address = {"backbone": tiny, "extra_encoders": []} | settings, Address.open(LOOPBACK, 0, "key")
        with address.socket, teaching([pile], Path("project"), given) as own, running(address, api_of(own)) as client:
            client.params = {"token": "key"}
            yield client

    return start


@pytest.fixture
def opened(served, browser):
    @contextmanager
    def start(screen=None, **settings):
        with served(**settings) as client, browser.new_context(**screen or {}) as context:
            page, faults = context.new_page(), []
            page.set_default_timeout(90_000)
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda message: "status of 4" in message.text or faults.append(message.text))
            settled(client)
            page.goto(f"{client.base_url}?token=key")
            yield page
            assert faults == []

    return start


def settled(client):
    """Each photo's id by its name, once the server has nothing left to do."""
    for _ in range(1200):
        if (state := client.get("/state").json())["settled"]:
            return {Path(photo["path"]).stem: photo["id"] for photo in state["photos"]}
        time.sleep(0.1)
    raise TimeoutError(state["activity"])


def give(client, ids, **labels):
    rows = {ids[name]: [{"label": label, "suggested": True}] for name, label in labels.items()}
    return client.post("/labels", json=rows)


def on_disk(name="labels"):
    table = pd.read_csv(f"project/{name}.csv", dtype=str, keep_default_na=False)
    return table.assign(path=table["path"].map(lambda path: Path(path).stem)) if "path" in table else table


def colour_of(card):
    return re.search(r"([a-z]+)\d[^/]*$", card.get_attribute("title"))[1]


def label_by_hand(page, **labels):
    for name, label in labels.items():
        page.click("nav :text('Guesses')")
        page.click(f'.card[title$="{name}.png"]')
        page.keyboard.type(f"/{label}\n")
        expect(page.locator(f'.card.labelled[title$="{name}.png"]')).to_be_visible()


def test_a_pile_is_taught_with_the_keyboard_and_nothing_in_view_moves(opened):
    places = "all => all.slice(0, 12).map(own => [own.title, own.offsetLeft, own.offsetTop])"
    with opened() as page:
        expect(page.locator(".card")).to_have_count(12)
        before = page.locator(".card").evaluate_all(places)
        for _ in range(6):
            page.keyboard.type(f"/{colour_of(page.locator('.selected'))}\n")
        expect(page.locator("#progress")).to_have_text("6 of 45 labelled")
        assert [path.rstrip("0123456789 copy") for path in on_disk()["path"]] == on_disk()["label"].tolist()
        assert set(on_disk()["label"]) == set(COLOURS)
        expect(page.locator("#activity")).to_have_text("All is saved. Skipped 1 that cannot be read.")
        expect(page.locator("#estimate")).to_contain_text(re.compile(r"accuracy: \d+% .* labelling"))
        for card in page.locator(".card:not(.labelled)").all():
            expect(card.locator("b")).to_have_text(f"{colour_of(card)}?")
        assert page.locator(".card").evaluate_all(places) == before

        page.click(".accept-shown")
        expect(page.locator(".card")).to_have_count(24)
        page.keyboard.press("z")
        expect(page.locator("#progress")).to_have_text("6 of 45 labelled")
        keys = page.locator("#classes button").all_text_contents()
    with opened() as page:
        expect(page.locator("#classes button")).to_have_text(keys)


def test_a_label_that_could_not_be_written_is_not_shown(opened):
    with opened() as page:
        expect(page.locator(".selected")).to_be_visible()
        page.route("**/labels?*", lambda route: route.fulfill(status=422, json={"detail": "The disk is full."}))
        page.keyboard.type("/red\n")
        expect(page.locator("#notice")).to_have_text("Not saved. The disk is full.")
        assert page.locator(".labelled").count() == 0


def test_traits_are_edited_scored_asked_for_and_explain_a_new_photo(opened, new_photos, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    with FakeLLM() as llm, opened(llm={"model": llm.model, "api_base": llm.api_base, "properties": 2}) as page:
        label_by_hand(page, red1="rde", red2="rde", blue2="<b>blue", blue3="<b>blue")
        page.click("nav :text('Traits')")
        page.locator(".title").first.fill("red")
        page.keyboard.press("Enter")
        expect(page.locator("#classes button").first).to_have_text("1red2")
        red = page.locator(".kinds section").first
        for text in ("=warm", "dull"):
            red.get_by_label("Add a trait").fill(text)
            page.keyboard.press("Enter")
        red.get_by_label("Remove this trait").nth(1).click()
        expect(red.locator(".traits small")).to_have_text([re.compile(r"[+-]\d\.\d\d\s+counts \d+%")])
        assert on_disk("traits").to_numpy().tolist() == [["red", "'=warm"]]
        page.click(".ask button")
        expect(page.locator(".traits .trait")).to_have_count(5)
        assert llm.api_base not in "".join(file.read_text() for file in Path("project").glob("*.*"))

        page.click("nav :text('Try')")
        page.set_input_files("input[type=file]", new_photos / "blue/0.png")
        expect(page.locator("#answer h2")).to_contain_text("0.png: <b>blue, ")
        expect(page.locator("#answer pre")).to_contain_text("Each support photo's share")
        page.wait_for_function("() => document.querySelector('#answer img').naturalWidth > 0")


def test_on_a_dark_phone_a_finger_labels_and_marks_in_pixels_of_the_upright_photo(opened):
    screen = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"}
    with opened(screen) as page:
        label_by_hand(page, red0="spot")
        page.tap(".card.labelled")
        page.tap("#enlarge")
        page.wait_for_function("() => document.querySelector('#large img').naturalHeight === 200")
        x, y, width, height = page.locator("#large .picture").bounding_box().values()
        page.touchscreen.tap(x + width / 2, y + height / 4)
        page.tap("#classes button")
        page.mouse.move(x + 0.9 * width, y + 0.9 * height)
        page.mouse.down()
        page.mouse.move(x + 0.2 * width, y + 0.6 * height)
        page.mouse.up()
        page.keyboard.press("1")
        expect(page.locator("#large .mark")).to_have_count(2)
        assert on_disk()[["x0", "y0", "x1", "y1"]].astype(int).to_numpy().tolist() == [[50, 50] * 2, [20, 120, 90, 180]]
        for left in (1, 0):
            page.locator("#large .mark button").first.tap()
            expect(page.locator("#large .mark")).to_have_count(left)
        assert on_disk().to_numpy().tolist() == [["red0", "spot"]]
        for view in ("Suggested", "Guesses", "My labels", "Traits", "Try"):
            page.tap(f"nav :text('{view}')")
            assert page.evaluate(CUT_OFF) == [], view
        tabs = [tab.bounding_box() for tab in page.locator("nav button").all()]
        assert all(after["x"] - tab["x"] - tab["width"] >= 8 for tab, after in pairwise(tabs))


def test_where_photos_may_have_several_labels_a_key_turns_each_on_and_off(opened, cli):
    with opened(multi_label=True) as page:
        expect(page.locator(".selected")).to_be_visible()
        page.keyboard.type("/torn\n/wet\n/old\n")
        expect(page.locator(".selected b")).to_have_text("✓ torn, wet, old")
        page.keyboard.press("2")
        expect(page.locator(".selected b")).to_have_text("✓ torn, old")
        assert on_disk()["label"].tolist() == ["torn", "old"]
        wet, old = sorted(set(COLOURS) - {colour_of(page.locator(".selected"))})
        label_by_hand(page, **{f"{colour}{n}": label for colour, label in [(wet, "wet"), (old, "old")] for n in (5, 6)})
        expect(page.locator("#activity")).to_contain_text("All is saved")
        expect(page.locator(f'.card[title$="{wet}7.png"] b')).to_contain_text("wet")
        assert json.loads(Path("project/model/model.json").read_bytes())["calibration"]["offsets"]
    assert json.loads(cli("check", "project", "--json").out)["classes"].keys() == {"torn", "wet", "old"}


def test_fit_and_init_read_the_project_and_a_wrong_label_is_pointed_out(served, cli, pile, tiny):
    photos = {file: file.read_bytes() for file in pile.iterdir()}
    with served() as client:
        ids = settled(client)
        give(client, ids, **{f"{colour}{n}": colour for colour in COLOURS for n in range(2, 7)} | {"red9": "blue"})
        client.post("/traits", json={"label": "red", "new": "warm"})
        settled(client)
        assert client.get("/state").json()["suspects"] == {ids["red9"]: "red"}
        give(client, ids, green9="green")  # which only stopping puts into the model
    cli("fit", "project", "-o", "again")
    tables = ["project/labels.csv", "--descriptions", "project/traits.csv", "--unlabelled", pile]
    cli(
        "fit",
        *tables,
        "--backbone",
        tiny,
        "-S",
        "extra_encoders=[]",
        "-S",
        "traits.extra_classes=true",
        "-o",
        "by-hand",
    )
    FewShotClassifier().fit("project").save("in-python")
    taught, *others = (
        json.loads(Path(own, "model.json").read_bytes()) for own in ("project/model", "again", "by-hand", "in-python")
    )
    assert others == [taught] * 3
    assert len(FewShotClassifier(shots=2).fit("project").model_.manifest.photos) == 6
    assert (taught["unlabelled"], taught["calibration"]["estimate"]["pile"]) == (28, 28)
    cli("init", "ws", "--data", "project")
    params = yaml.safe_load(Path("ws/params.yaml").read_text())
    assert [Path(params[key]).name for key in ("data", "descriptions")] == ["labels.csv", "traits.csv"]
    assert params["backbone"] == tiny
    assert {file: file.read_bytes() for file in pile.iterdir()} == photos
    Path("moved").mkdir()
    for folder in (pile, Path("project")):
        folder.rename("moved" / folder)
    cli("fit", "moved/project", "-o", "again")
    assert json.loads(Path("again/model.json").read_bytes())["calibration"] == taught["calibration"]


def test_fit_reads_the_tables_that_a_project_has_now(served, cli):
    with served() as client:
        for colour in ("red", "blue"):
            client.post("/traits", json={"label": colour, "new": f"a {colour} glow"})
        settled(client)
    cli("fit", "project", "-o", "again")
    assert Path("again/model.json").read_bytes() == Path("project/model/model.json").read_bytes()
    Path("project/labels.csv").write_text("path,label\n../pile é/red1.png,red\n../pile é/blue2.png,blue\n", "utf-8")
    Path("project/traits.csv").write_text("label,text\n")
    assert "2 classes, 2 photos and 43 unlabelled" in cli("fit", "project", "-o", "again").out


@pytest.mark.parametrize("multi_label", [False, True])
def test_the_model_has_the_classes_that_the_page_shows(served, multi_label):
    names = {"red1": "red", "green1": "wine", "blue1": "red wine", "blue2": "dry, old"}
    with served(multi_label=multi_label) as client:
        client.post("/traits", json={"label": "white wine", "new": "a pale glow"})
        give(client, settled(client), **names)
    with served() as client:
        ids, rows = settled(client), dict(client.get("/state").json()["labels"]["rows"])
    assert {name: row["label"] for name in names for row in rows[ids[name]]} == names
    assert FewShotClassifier.load("project/model").classes_.tolist() == sorted([*names.values(), "white wine"])


def test_edits_made_by_hand_and_rows_of_missing_photos_are_kept(served):
    with served() as client:
        ids = settled(client)
        Path("project/labels.csv").write_text(
            "Path;Label;note\n../pile é/red1.png;red;mine\n../gone.png;blue;\n", "utf-8"
        )
        give(client, ids, red1="ruby", blue2="blue")
        settled(client)
        assert client.post("/predict", content=Path("pile é/red4.png").read_bytes()).json()["label"] == "ruby"
        assert "lacks the labelled '../gone.png'" in client.get("/state").json()["activity"]
    rows = on_disk()[["path", "label", "note"]].to_numpy().tolist()
    assert rows == [["gone", "blue", ""], ["red1", "ruby", "mine"], ["blue2", "blue", ""]]


def test_only_the_piles_photos_are_served_and_only_with_the_token(served, pile):
    with served() as client:
        ids = settled(client)
        for path in ("/", "/state", f"/photos/{ids['red1']}"):
            assert client.get(path).status_code == 200
            assert client.get(path, params={"token": "guess"}).status_code == 401
            assert client.get(path, headers={"Host": "photos.example"}).status_code == 403
        for path in ("/photos/..%2Fproject%2Flabels.csv", "/photos/red1.png", "/labels.csv", "/docs"):
            assert client.get(path).status_code == 404
        assert client.post("/explain", params={"id": str(pile.resolve() / "red1.png")}).status_code == 404
        assert client.post("/labels", json={}, headers={"Origin": "http://photos.example"}).status_code == 403
        give(client, ids, red1="glass")
        for label in ("glass.", " ", "unlabelled", "x" * 201, 7):
            assert give(client, ids, red2=label).status_code == 422
        for path in ("/labels", "/traits", "/classes", "/predict", "/export"):
            assert client.post(path, content=b"\xff junk").status_code in (400, 422), path
        assert on_disk()["label"].tolist() == ["glass"]
        with pytest.raises(TraitshotError, match="open in another"), served():
            pass


def test_a_folder_with_other_files_or_a_pile_without_photos_is_refused(cli, pile):
    with pytest.raises(SystemExit, match="is not a project"):
        cli("teach", pile, "-o", pile)
    Path("empty").mkdir()
    with pytest.raises(SystemExit, match="empty"):
        cli("teach", "empty", "-o", "project")
    assert not Path("project").exists()


def test_a_pile_of_two_photos_is_taught_and_exported(served, pile):
    for file in set(pile.iterdir()) - {pile / "red1.png", pile / "blue2.png"}:
        file.unlink()
    with served() as client:
        give(client, settled(client), red1="red", blue2="blue")
        assert "answer for 2 of 2" in client.post("/export", json={"precision": "fp32"}).json()["text"]
        assert client.get("/state").json()["estimate"].startswith("Go on labelling")
    assert Path("project/model.onnx").is_file()


def test_a_kill_loses_no_label_and_the_next_start_makes_the_model(served, pile, tiny):
    command = [sys.executable, "-c", "import traitshot.cli as c; c.main()", "teach", pile, "-o", "project"]
    options = ["--no-browser", "--backbone", tiny, "-S", "extra_encoders=[]"]
    with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True) as process:
        try:
            url, token = re.search(r"(http://127\.0\.0\.1:\d+)/\?token=(\S{32})$", process.stdout.readline()).groups()
            with httpx.Client(base_url=url, params={"token": token}, trust_env=False, timeout=120) as client:
                first, second, *_ = (photo["id"] for photo in client.get("/state").json()["photos"])
                assert give(client, {"a": first, "b": second}, a="one", b="two").is_success
        finally:
            process.send_signal(signal.SIGKILL)
    with served() as client:
        settled(client)
        rows = client.get("/state").json()["labels"]["rows"]
    assert [(id, own[0]["label"]) for id, own in rows] == [(first, "one"), (second, "two")]
    assert len(json.loads(Path("project/model/model.json").read_bytes())["classes"]) == 2
