"""When two spellings are one name, and what a search for a name finds."""

import hashlib
import re
import unicodedata

from mien.errors import MienError

_LONGEST_NAME = 200
# These draw nothing, but in Persian, the Indic scripts and Japanese they choose how the letters are drawn.
_SHAPING = re.compile("[\u034f\u180b-\u180f\u200c\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# These letters have a stroke or a ligature that Unicode does not take apart.
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe", "\u2019": "'"}
)


def checked_name(name: str) -> str:
    """Give a name as it is looked up: with composed accents, and no space at either end."""
    if not isinstance(name, str):
        raise MienError(f"a name is text, not {type(name).__name__}")
    name = unicodedata.normalize("NFC", name).strip()
    if not 0 < len(name) <= _LONGEST_NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise MienError(f"a name has 1 to {_LONGEST_NAME} characters, and no control characters")
    if name in (".", ".."):  # No URL can hold these.
        raise MienError(f"{name!r} cannot be a name")
    return name


def tidy_name(name: str) -> str:
    """Give a name as it is stored: with single plain spaces, and without what is merely invisible."""
    checked_name(name_key(checked_name(name)))
    return _spaced("".join(c for c in name if unicodedata.category(c) != "Cf" or _SHAPING.match(c)))


def name_key(name: str) -> str:
    """Give what all spellings of a name share, if they differ only in spaces and invisible characters."""
    if not name.isascii():
        name = "".join(c for c in _SHAPING.sub("", name) if unicodedata.category(c) != "Cf")
    return _spaced(name)


def name_digest(name: str) -> str:
    """Give a hash by which a name can be recognised, but from which it cannot be read."""
    return digest("name", name_key(name))


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(("mien", *parts)).encode()).hexdigest()[:24]


def searchable(text: str) -> str:
    """Give the text without its case and accents."""
    letters = unicodedata.normalize("NFKD", name_key(text)).casefold()
    return "".join(c for c in letters if not unicodedata.combining(c)).translate(_PLAIN_LETTERS)


def _spaced(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()))
