"""Figures in the form in which an HTML page embeds them."""

import base64
import json
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from selectbench.store import StrPath


@dataclass(frozen=True)
class EmbeddedFigure:
    """An item of ``captions.json``, with the content of its PNG file."""

    name: str
    title: str
    caption: str
    category: str
    png: bytes = field(repr=False)

    @property
    def data_uri(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"

    @property
    def size(self) -> tuple[int, int]:
        """The width and height in pixels, from the PNG's IHDR chunk."""
        return struct.unpack(">II", self.png[16:24])


def read_figures(directory: StrPath) -> list[EmbeddedFigure]:
    """Read the figures that ``directory/captions.json`` lists; none if that file is absent."""
    captions_path = Path(directory) / "captions.json"
    if not captions_path.exists():
        return []
    return [
        EmbeddedFigure(
            item["name"],
            item["title"],
            item["caption"],
            item["category"],
            (Path(directory) / f"{item['name']}.png").read_bytes(),
        )
        for item in json.loads(captions_path.read_bytes())
    ]


def group_by_category(figures: Iterable[EmbeddedFigure]) -> dict[str, list[EmbeddedFigure]]:
    """Group ``figures`` by category, in order of first appearance."""
    groups: dict[str, list[EmbeddedFigure]] = {}
    for figure in figures:
        groups.setdefault(figure.category, []).append(figure)
    return groups
