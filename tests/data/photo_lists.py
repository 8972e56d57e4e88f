"""What the tests of tables of photos share."""

FLAT = ["img/1.png", "img/2.png", "img/3.png"]
SORTED = ["a/1.png", "a/2.png", "b/1.png", "b/2.png"]


def write(root, name, *rows):
    (root / name).parent.mkdir(exist_ok=True)
    (root / name).write_text("\n".join(rows), encoding="utf-8")
    return root / name
