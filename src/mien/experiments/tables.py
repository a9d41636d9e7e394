"""A study's tables, as Markdown and as CSV."""

import re
from dataclasses import dataclass
from pathlib import Path

from mien.files import replacing
from mien.spreadsheets import csv_line


@dataclass(frozen=True)
class Table:
    """`name` is its file's. Every row has the same keys, which head the columns."""

    name: str
    title: str
    rows: list[dict[str, str]]

    def lines(self, without: str | None = None) -> list[list[str]]:
        names = [name for name in self.rows[0] if name != without]
        return [names, *([row[name] for name in names] for row in self.rows)]

    def markdown(self, without: str | None = None) -> str:
        lines = self.lines(without)
        heading, *rows = (
            "| " + " | ".join(re.sub(r"([|<\[\n])", r"\\\1", c) for c in line) + " |" for line in lines
        )
        return "\n".join([f"## {self.title}", "", heading, "|---" * len(lines[0]) + "|", *rows, ""])

    def write(self, folder: Path) -> None:
        texts = {".md": self.markdown(), ".csv": "".join(f"{csv_line(*line)}\n" for line in self.lines())}
        for suffix, text in texts.items():
            with replacing(folder / f"{self.name}{suffix}", mode=0o644) as file:
                file.write(text.encode(errors="replace"))
