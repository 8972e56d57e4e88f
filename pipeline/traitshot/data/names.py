"""How labels are compared, and the few names that mean a split or "no label yet"."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from traitshot.core.errors import TraitshotError
from traitshot.core.text import printable, tidy

HELD_OUT = ("val", "test")
SPLIT_WORDS = {
    "train": "train training trn trainval entrainement apprentissage entrenamiento treino treinamento 训练 训练集 訓練",
    "val": "val valid validation validate validating dev validacion validacao validierung 验证 验证集 検証",
    "test": "test tests testing tst eval evaluation holdout heldout heldback unseen "
    "prueba pruebas teste 测试 测试集 テスト",
}
SPLIT_OF = {word: split for split, words in SPLIT_WORDS.items() for word in words.split()}
# These name a split only when they stand alone: `support_beam` is a class.
LONE_SPLIT_OF = SPLIT_OF | {"learn": "train", "learning": "train", "support": "train", "query": "test"}
# These name a split only as a pair.
PAIRED_SPLIT_OF = dict.fromkeys(["tr", "seen", "gallery"], "train") | {"va": "val", "te": "test", "probe": "test"}

GENERIC = r"(?:images?|imgs?|photos?|pictures?|pics|files|jpe?gs?|pngs?|data|sets?|classes|all)"
FILLER = rf"(?:{GENERIC}|split|folder|dir|s?daten|samples|public|private|hidden|external|final|my|\d)*"
LABEL_KEY = r'"(?:\w*(?:label|class|categor)\w*|choices|taxonomy|tags)"\s*:'  # in JSON
NO_LABEL = "unlabell?ed|nolabel|noneofthese"
UNSORTED = (
    f"{NO_LABEL}|un(sorted|classified|categori[sz]ed|tagged|assigned|annotated|reviewed)|not(sorted|labell?ed)"
    "|(to|needs?)(be)?(do|sort|label|classif|review|predict|annotat)(y|e|l?ed|ied|l?ing|s)?"
    "|inbox|incoming|pred(ict|ictions?)?|inference"
)


def plain(text: str) -> str:
    """Only the letters and digits, in lower case: how headers and keywords are compared."""
    return "".join(filter(str.isalnum, text.casefold()))


def composed(text: str) -> str:
    """macOS writes accents in file names as separate characters, and a keyboard does not."""
    return unicodedata.normalize("NFC", text)


def path_key(path: str) -> str:
    """A path as Windows and macOS compare it."""
    return composed(path).casefold()


def label_of(text: str) -> str:
    """A folder's name or a table's cell as a label: one Unicode form, single spaces and no control characters."""
    return tidy(printable(composed(text)))


@lru_cache(maxsize=2**16)
def label_key(text: str) -> str:
    """What is left of a label without case, the width of letters and invisible characters."""
    letters = unicodedata.normalize("NFKC", label_of(text)).casefold()
    return "".join(letter for letter in letters if unicodedata.category(letter) != "Cf")


def refuse_near_twins(labels: Iterable[str], origin: object) -> None:
    """`Sea_lion.` beside `sea lion`, or `1.0` beside `1`, is usually a slip, which would split a class in two."""
    first: dict[str, str] = {}
    for label in labels:
        key = re.sub(r"^(\d+)\.0$|(?<=\w\w)\.$", r"\1", label_key(label)).replace("_", " ")
        if (twin := first.setdefault(key, label)) != label:
            raise TraitshotError(
                f"{origin} has both {twin!r} and {label!r}. Spell them alike if they are one class, "
                "or make them differ more."
            )


@lru_cache(maxsize=2**16)
def split_named(name: str) -> str:
    """The split that a whole name stands for, such as `Testing`, `train_images` or `PublicTest`, or else ""."""
    return _split_in(name, LONE_SPLIT_OF)


def may_be_a_class(name: str) -> bool:
    """Whether a split's name is also an everyday word, as `train` and `val` are and `test` and `val_images` are not."""
    word = _keyword(name)
    return not split_named(name) or (word in LONE_SPLIT_OF and SPLIT_OF.get(word) != "test")


def split_word(name: str) -> str:
    """The word of a name that means a split, such as `Train` in `catTrain2`, or else ""."""
    words = re.split(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", composed(name))
    found = {SPLIT_OF.get(_keyword(word)): word for word in words}
    is_both = "train" in found and "test" in found
    return "" if is_both else found.get("train") or found.get("test") or found.get("val", "")


def split_mentioned(name: str) -> str:
    return split_named(split_word(name) or name)


def without_split(name: str) -> str:
    word = split_word(name)
    return "".join(composed(name).rsplit(word, 1)).strip(" _-.()") if word else name


def splits_among(names: Iterable[str]) -> dict[str, str]:
    """The split of each sibling that has one. `cars_test` has one beside `cars`, and `te` has one beside `tr`."""
    names = list(names)
    verdicts = {plain(name).replace("invalid", "valid") for name in names if "invalid" in plain(name)}
    mentions = {name: split_mentioned(name) for name in names if plain(name) not in verdicts}
    uses: dict[str, set[str]] = {}
    for name, split in mentions.items():
        uses.setdefault(plain(without_split(name)), set()).add(split)
    splits = {
        name: split
        for name, split in mentions.items()
        if split_named(name) or (split and len(own := uses[plain(without_split(name))]) > 1 and own & set(HELD_OUT))
    }
    paired = {name: split for name in mentions if len(names) <= 5 and (split := _split_in(name, PAIRED_SPLIT_OF))}
    partners = paired | splits if len(paired | splits) == len(names) else paired  # `probe` beside `train` and `bus`
    return paired | splits if {"train"} < set(partners.values()) else splits


def is_about_splits(name: str) -> bool:
    """Whether a file of this name, such as `train_test_split`, should say which photos are held out."""
    return bool(
        re.fullmatch(rf"({'|'.join(SPLIT_OF)}|{GENERIC})*(splits?|partitions?|setid|traintest)\d*", plain(name))
    )


def is_unsorted(name: str) -> bool:
    """Whether a folder of this name holds photos that have no label yet."""
    return bool(re.fullmatch(rf"{FILLER}({UNSORTED}){FILLER}", plain(name)))


def is_no_label(cell: str) -> bool:
    return bool(re.fullmatch(NO_LABEL, plain(cell)))


def is_generic(name: str) -> bool:
    """Whether the name says only that there are photos inside, as `Imgs` does."""
    return bool(re.fullmatch(f"{GENERIC}+", plain(name)))


def _split_in(name: str, split_of: dict[str, str]) -> str:
    found = re.fullmatch(rf"{FILLER}({'|'.join(split_of)}){FILLER}", _keyword(name))
    return split_of[found[1]] if found else ""


def _keyword(name: str) -> str:
    return plain(unicodedata.normalize("NFKD", name))  # without accents
