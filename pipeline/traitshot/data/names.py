"""What the name of a folder, a file or a class says: a split, photos without a label, or nothing at all."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

from traitshot.core.errors import TraitshotError
from traitshot.core.text import printable, tidy
from traitshot.data.catalog import object_names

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
# These name a split only as one of a few folders, of which one is for training and one is not.
PAIRED_SPLIT_OF = (
    dict.fromkeys(["tr", "tra", "seen", "fit", "gallery", "reference", "study", "practice", "teach"], "train")
    | dict.fromkeys(["va", "vl"], "val")
    | dict.fromkeys(["te", "ts", "tes", "held", "check", "probe", "exam", "verify", "verification"], "test")
)
# Split words that are also things to photograph.
EVERYDAY = {"train", "training", "learn", "learning", "support", "valid"}
BARE_TESTS = {"test", "testing", "holdout", "heldout", "unseen", "测试集"}

NO_LABEL = "unlabell?ed|nolabel|noneofthese"
UNSORTED = (
    f"{NO_LABEL}|un(sorted|classified|categori[sz]ed|tagged|assigned|annotated|reviewed)|not(sorted|labell?ed)"
    "|(to|needs?)(be)?(do|sort|label|classif|review|predict|annotat)(y|e|l?ed|ied|l?ing|s)?"
    "|inbox|incoming|(single|seg)?pred(ict|ictions?)?|inference"
)
GENERIC = r"(?:images?|imgs?|photos?|pictures?|pics|files|jpe?gs?|pngs?|data|sets?|classes|all)"
FILLER = rf"(?:{GENERIC}|split|folder|dir|s?daten|samples|public|private|hidden|external|final|my|\d)*"
SERIES = (
    "day|week|batch|part|session|cam|camera|set|fold|run|site|shoot|roll|lot|trip|visit|round|phone|view|angle|take"
    "|video|clip|sample|specimen|subject|patient|source|supplier|location"
)
BATCH = re.compile(
    r"(19|20)\d\d.*|\d{3}[a-z]{3,5}|front|back|side|top|(in|out)doors?|day|night|old|new|originals?|augmented|more"
    r"|edited|closeups?|dslr|web|google|bing|flickr|jan(uary)?|feb(ruary)?|march|april|may|june|july"
    rf"|aug(ust)?|sep(tember)?|oct(ober)?|nov(ember)?|dec(ember)?|.*({SERIES})(\d+|[a-c])"
)
# Where or how a subject was photographed. These may be classes, but are less likely to be than an unknown name.
VIEW = re.compile(
    "(front|back|rear|side|top|bottom|left|right|above|below|near|far|close|wide|macro|detail|dorsal|ventral|lateral"
    "|leaf|leaves|bark|(in|out)side|lab|field|studio|wild|home|office|morning|afternoon|evening|summer|winter|raw"
    r"|cropped|resized|extra|misc|i?phone|android|canon|nikon|camera|webcam|drone|scan|download)(view|shot)?s?\d*"
)
# Usual classes that the public data sets lack.
USUAL_CLASSES = (
    "cat dog bird horse cow sheep fish car truck tomato nut bolt red green blue yellow good bad ok defect defective "
    "damaged healthy diseased normal benign positive negative yes fake test_tube"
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


def is_only_a_split(name: str) -> bool:
    """Whether no class would have this split's name. `test` and `val_images` are such, but `val` may be a person."""
    return bool(split_named(name)) and (_keyword(name) not in LONE_SPLIT_OF or plain(name) in BARE_TESTS)


def split_mentioned(name: str) -> tuple[str, str]:
    """The split that is one word of a name, and the rest of the name: `seg_train` gives `train` and `seg`."""
    words = [word for word in re.split(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", composed(name)) if _keyword(word) in SPLIT_OF]
    splits = {SPLIT_OF[_keyword(word)] for word in words}
    if not splits or splits >= {"train", "test"} or _is_thing(name):  # `test_tube` is a thing
        return split_named(name), ""
    split = next(split for split in ("train", "test", "val") if split in splits)
    return split, "".join(composed(name).rsplit(words[-1], 1)).strip(" _-.()")


def splits_among(names: Iterable[str]) -> dict[str, str]:
    """The split of each sibling that has one. `cars_test` has one beside `cars`, and `te` has one beside `tr`."""
    mentions = {name: split_mentioned(name) for name in names}
    # Beside `invalid`, `valid` is a class.
    verdicts = {plain(name).replace("invalid", "valid") for name in mentions if "invalid" in plain(name)}
    mentions = {name: mention for name, mention in mentions.items() if plain(name) not in verdicts}
    uses: dict[str, set[str]] = {}
    for name, (split, rest) in mentions.items():
        uses.setdefault(plain(rest if split else name), set()).add(split)
    splits = {
        name: split_named(name) or split
        for name, (split, rest) in mentions.items()
        if split_named(name) or (split and len(uses[plain(rest)]) > 1 and uses[plain(rest)].intersection(HELD_OUT))
    }
    paired = {name: split for name in mentions if len(mentions) <= 5 and (split := _split_in(name, PAIRED_SPLIT_OF))}
    partners = paired | splits if len(paired | splits) == len(mentions) else paired  # `check` beside `train` and `bus`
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


def is_batch(name: str) -> bool:
    """Whether the name tells when or how photos were taken, as `day1` and `2024` do, and not what they show."""
    return bool(BATCH.fullmatch(plain(name)))


def class_likeness(names: Iterable[str]) -> float:
    """From 1 if all the names are familiar things, through 0 for unknown words, to -1 for batches and views."""
    scores = [-1 if is_batch(name) or VIEW.fullmatch(plain(name)) else _is_thing(name) for name in names]
    return sum(scores) / max(1, len(scores))


def is_reserved(name: str) -> bool:
    """Whether a folder of this name might not be read as a class."""
    return bool(split_mentioned(name)[0]) or is_unsorted(name) or is_generic(name)


def _is_thing(name: str) -> bool:
    return any(plain(name).removesuffix(plural) in _things() for plural in ("", "s", "es"))


@cache
def _things() -> set[str]:
    return set(map(plain, [*object_names(), *USUAL_CLASSES.split()]))


def _split_in(name: str, split_of: dict[str, str]) -> str:
    found = re.fullmatch(rf"{FILLER}({'|'.join(split_of)}){FILLER}", _keyword(name))
    return split_of[found[1]] if found else ""


def _keyword(name: str) -> str:
    return plain(unicodedata.normalize("NFKD", name))  # without accents
