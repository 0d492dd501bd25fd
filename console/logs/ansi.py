"""Terminal output as pieces of plain text with class names, which a page shows without parsing any of it as HTML."""

import codecs
import re

from rich.ansi import AnsiDecoder
from rich.color import Color, ColorSystem
from rich.style import Style

Piece = tuple[str, str]
"""Text, and CSS classes from a fixed set."""

LONGEST_LINE = 16_384
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# Rich gets only well-formed colours: it raises on some malformed ones, and knows only one ending of a link.
_ESCAPE = re.compile(
    r"(?P<colour>\x1b\[[0-9;]{0,100}m)"
    r"|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)?"  # links and titles
    r"|\x1b\[[0-?]*[ -/]*[@-~]?"  # cursor movement and the like
    r"|\x1b[ -/]*[0-~]?"
)


class LineDecoder:
    """Takes bytes as they arrive. A character, an escape sequence or a colour may span two of them."""

    def __init__(self) -> None:
        self._characters = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._colours = AnsiDecoder()
        self._unfinished = ""

    def feed(self, chunk: bytes) -> list[list[Piece]]:
        *lines, self._unfinished = (self._unfinished + self._characters.decode(chunk)).split("\n")
        if len(self._unfinished) > LONGEST_LINE:
            lines, self._unfinished = [*lines, self._unfinished], ""
        return [self._pieces(line) for line in lines]

    def flush(self) -> list[list[Piece]]:
        return self.feed(b"\n") if self._unfinished else []

    def _pieces(self, line: str) -> list[Piece]:
        if not self._colours.style and not _CONTROL.search(line):
            return [(line, "")]
        # A progress bar redraws its line after a carriage return. The last drawing stays, in the colours set so far.
        drawings = [self._colours.decode_line(part) for part in _ESCAPE.sub(r"\g<colour>", line).split("\r")]
        text = next(filter(None, reversed(drawings)), drawings[0])
        pieces, position = [], 0
        for span in text.spans:
            pieces += [
                (text.plain[position : span.start], ""),
                (text.plain[span.start : span.end], _classes(span.style)),
            ]
            position = span.end
        pieces.append((text.plain[position:], ""))
        return [(clean, classes) for part, classes in pieces if (clean := _CONTROL.sub("", part))]


def _classes(style: Style | str) -> str:
    assert isinstance(style, Style)
    names = [name for name in ("bold", "dim", "italic", "underline") if getattr(style, name)]
    return " ".join(f"ansi-{name}" for name in [*names, *_colour("fg", style.color), *_colour("bg", style.bgcolor)])


def _colour(prefix: str, colour: Color | None) -> list[str]:
    number = colour and colour.downgrade(ColorSystem.STANDARD).number
    return [] if number is None else [f"{prefix}-{number}"]
