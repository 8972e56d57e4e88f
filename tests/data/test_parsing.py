import pytest

from traitshot.config.reading import make_settings, parse_assignments, read_settings
from traitshot.core.errors import TraitshotError
from traitshot.core.manifests import read_manifest

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "message"),
    [("data: " + "[" * 100_000, "nested"), ("options: &a {b: *a}", "nested"), (LAUGHS, "more than 1,000,000 values")],
    ids=["deep", "looping", "multiplying"],
)
def test_settings_that_never_end_are_refused(tmp_path, text, message):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(TraitshotError, match=message):
        read_settings(tmp_path / "params.yaml")


@pytest.mark.parametrize(
    "assignment", ["options=" + "{a: " * 5000, "options" + ".a" * 5000 + "=1"], ids=["value", "key"]
)
def test_a_deeply_nested_assignment_is_refused(assignment):
    with pytest.raises(TraitshotError, match="nested"):
        make_settings(parse_assignments([assignment]))


def test_a_deeply_nested_manifest_is_damaged(tmp_path):
    (tmp_path / "model.json").write_text("[" * 100_000)
    with pytest.raises(TraitshotError, match="damaged"):
        read_manifest(tmp_path / "model.json", 1)
