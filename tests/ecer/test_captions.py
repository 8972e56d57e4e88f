import base64
import io

import pandas as pd
import pytest
from PIL import Image

from tests.fake_llm import FakeLLM, Response
from traitshot.config.reading import make_settings
from traitshot.core.errors import TraitshotError
from traitshot.methods.ecer.data.captions import caption_images

IMAGES = pd.DataFrame({"path": ["red", "blue"], "label": ["red_fox", "sea"], "digest": ["1", "2"]})
CLASSES = pd.DataFrame({"label": ["red_fox", "sea"], "name": ["red fox", "sea"]})
ENTITIES = pd.DataFrame({"label": "red_fox", "text": ["red fur", "bushy tail"]})


def read(colour):
    file = io.BytesIO()
    Image.new("RGB", (896, 224), colour).save(file, "PNG")
    return file.getvalue()


def captions(api_base=None, **settings):
    own = make_settings({"ecer.captions": settings, "llm.api_base": api_base})
    table = caption_images(IMAGES, CLASSES, ENTITIES, read, own)
    return table["caption"].tolist()


def look(request):
    url = request.body["messages"][0]["content"][1]["image_url"]["url"]
    image = Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/jpeg;base64,"))))
    return Response(f'"A {"red" if image.getpixel((0, 0))[0] > 128 else "blue"} picture,\n{image.width} wide."')


def test_the_default_is_composed_from_the_name_and_entities():
    assert captions() == ["a photo of a red fox, with bushy tail and red fur.", "a photo of a sea."]


def test_a_vision_model_sees_each_image_once(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    with FakeLLM(look) as server:
        server.script = [Response(" ")]
        for _ in range(2):
            found = captions(server.api_base, model=server.model)
            assert found == ["A red picture, 448 wide.", "A blue picture, 448 wide."]
    assert len(server.requests) == 3  # one empty reply was asked for again


def test_a_file_must_caption_every_base_image(tmp_path):
    file = tmp_path / "captions.csv"
    file.write_text("image,caption\nblue,Waves.\ngreen,Grass.\nred,A fox.\n")
    assert captions(file=file) == ["A fox.", "Waves."]
    file.write_text("image,caption\nblue,Waves.\n")
    with pytest.raises(TraitshotError, match="no caption for 'red'"):
        captions(file=file)


def test_a_file_and_a_model_together_are_refused():
    with pytest.raises(TraitshotError, match="unset one"):
        captions(file="a.csv", model="b")
