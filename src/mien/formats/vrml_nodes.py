"""The syntax of VRML 2: a file's text as a tree of nodes."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from mien.arrays import Floats
from mien.errors import ScanError, ScanFault
from mien.formats.text import read_rows
from mien.memory import reserve

_GAP = rb"(?:\s|#[^\r\n]*+)*+"
_TOKEN = re.compile(_GAP + rb'("(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s\[\]{}"#]++|"|\Z)', re.DOTALL)
_NUMBER_NEXT = re.compile(_GAP + rb"[-+.\d]")
_TO_LIST_END = re.compile(rb"(?:[^\]#]++|#[^\r\n]*+)*+")
_NUMBER_STARTS = b"-+.0123456789"
_MOST_TOKENS = 2_000_000  # Outside lists of numbers, which count as one each.
_BYTES_PER_TOKEN = 250


@dataclass
class Node:
    """Each field is a list of its values: nodes, `Numbers`, floats, booleans or strings."""

    kind: str
    fields: dict[str, list[Any]] = field(default_factory=dict)

    def first(self, name: str) -> Any:
        return next(iter(self.fields.get(name, ())), None)


@dataclass
class Numbers:
    """A bracketed list of numbers, which is parsed only if it is needed."""

    text: bytes
    start: int
    end: int

    @cached_property
    def values(self) -> Floats:
        return read_rows(self.text, self.start, self.end).numbers()


class Parser:
    """A recursive descent through one file."""

    def __init__(self, text: bytes) -> None:
        reserve(len(text))
        # Commas are white space, except in strings, which are taken from the original.
        self._original, self._text = text, text.replace(b",", b" ")
        self._at = self._tokens = 0
        self._named: dict[bytes, Node] = {}
        self._prototypes: set[bytes] = set()

    def scene(self) -> list[Node]:
        """The nodes at the top of the file."""
        return self._values(until=b"")

    def _peek(self) -> re.Match[bytes]:
        found = _TOKEN.match(self._text, self._at)
        assert found is not None
        return found

    def _take(self) -> bytes:
        found = self._peek()
        self._at, self._tokens = found.end(), self._tokens + 1
        if found[1] in (b"", b'"'):
            raise ScanError("the file is cut short: its brackets or quotes do not close")
        if self._tokens > _MOST_TOKENS:
            raise ScanError("it has more nodes and fields than the limit", ScanFault.TOO_LARGE)
        reserve(_BYTES_PER_TOKEN + 4 * len(found[1]))
        return self._original[found.start(1) : found.end()]

    def _values(self, until: bytes) -> list[Any]:
        values = []
        while self._peek()[1] != until:
            token = self._take()
            if not self._declaration(token):
                values += self._value(token)
        return values

    def _value(self, token: bytes) -> list[Any]:
        if token == b"[":
            values = [self._numbers()] if _NUMBER_NEXT.match(self._text, self._at) else self._values(b"]")
            self._take()
            return values
        if token[0] in _NUMBER_STARTS:
            words = [token]
            while (following := self._peek()[1]) and following[0] in _NUMBER_STARTS:
                words.append(self._take())
            return [float(int(word, 16) if word[:2].lower() == b"0x" else word) for word in words]
        if token.startswith(b'"'):
            return [token[1:-1].replace(b"\\\\", b"\\").decode(errors="replace")]
        if token.upper() in (b"TRUE", b"FALSE", b"NULL"):
            return [] if token.upper() == b"NULL" else [token.upper() == b"TRUE"]
        if token == b"USE":
            return [self._named[self._take()]]
        if token == b"DEF":  # The name counts only after its node, so no node can contain itself.
            name, node = self._take(), self._node(self._take())
            self._named[name] = node
            return [node]
        return [self._node(token)]

    def _numbers(self) -> Numbers:
        start, end = self._at, self._text.find(b"]", self._at)
        if end < 0 or self._text.find(b"#", start, end) >= 0:
            end = found.end() if (found := _TO_LIST_END.match(self._text, start)) else start
        self._at = end
        return Numbers(self._text, start, end)

    def _node(self, kind: bytes) -> Node:
        if self._take() != b"{":
            line = self._text.count(b"\n", 0, self._at) + 1
            raise ScanError(f"line {line:,} has {kind[:40].decode(errors='replace')!r} where a node belongs")
        node = Node("PROTO" if kind in self._prototypes else kind.decode(errors="replace"))
        if kind == b"Script":
            self._skip_to_close()
            return node
        while (name := self._take()) != b"}":
            if not self._declaration(name):
                node.fields[name.decode(errors="replace")] = self._value(self._take())
        return node

    def _declaration(self, token: bytes) -> bool:
        """Pass over a route or the definition of a prototype, if one begins here."""
        if token == b"ROUTE":
            self._take(), self._take(), self._take()
        elif token in (b"PROTO", b"EXTERNPROTO"):
            self._prototypes.add(self._take())
            for _ in range(2):  # Its interface, and then its body or its address.
                if self._take() in (b"[", b"{"):
                    self._skip_to_close()
        else:
            return False
        return True

    def _skip_to_close(self) -> None:
        depth = 1
        while depth:
            token = self._take()
            depth += (token in (b"[", b"{")) - (token in (b"]", b"}"))
