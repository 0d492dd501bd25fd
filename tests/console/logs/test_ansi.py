import pytest

from console.logs.ansi import LONGEST_LINE, LineDecoder

RED = "ansi-fg-1"
CASES = {
    "plain": ("a\tb\n", [[("a\tb", "")]]),
    "colour": ("a\x1b[31mb\x1b[0mc\n", [[("a", ""), ("b", RED), ("c", "")]]),
    "style and background": ("\x1b[1;4;92;44ma\n", [[("a", "ansi-bold ansi-underline ansi-fg-10 ansi-bg-4")]]),
    "256 colours": ("\x1b[38;5;1ma\n", [[("a", RED)]]),
    "true colour": ("\x1b[38;2;170;0;0ma\n", [[("a", RED)]]),
    "default colour": ("\x1b[31ma\x1b[39mb\n", [[("a", RED), ("b", "")]]),
    "short reset": ("\x1b[31ma\x1b[mb\n", [[("a", RED), ("b", "")]]),
    "colour over lines": ("\x1b[31ma\nb\n", [[("a", RED)], [("b", RED)]]),
    "wide characters": ("é漢😀\n", [[("é漢😀", "")]]),
    "markup": ("\x1b[31m<script>[bold]&amp;\n", [[("<script>[bold]&amp;", RED)]]),
    "link": ("\x1b]8;;javascript:alert(1)\x1b\\here\x1b]8;;\x1b\\\n", [[("here", "")]]),
    "title": ("\x1b]0;title\x07a\n", [[("a", "")]]),
    "cursor movement": ("\x1b[2K\x1b[1Aa\x1b[?25l\n", [[("a", "")]]),
    "control characters": ("a\0\x07\x9bb\n", [[("ab", "")]]),
    "crlf": ("a\r\nb\r\n", [[("a", "")], [("b", "")]]),
    "progress bar": ("10%\r50%\r100%\n", [[("100%", "")]]),
    "colour before a redraw": ("\x1b[31m10%\r100%\n", [[("100%", RED)]]),
    "reset after the last return": ("\x1b[31m100%\r\x1b[0m\na\n", [[("100%", RED)], [("a", "")]]),
    "cursor movement before an m": ("\x1b[2Kitem\n", [[("item", "")]]),
    "digit that is no number": ("a\x1b[²mb\n", [[("a²mb", "")]]),
    "endless number": (f"a\x1b[{'9' * 5000}mb\n", [[("ab", "")]]),
    "no last newline": ("a\nb", [[("a", "")], [("b", "")]]),
}


def decoded(chunks):
    decoder = LineDecoder()
    return [line for chunk in chunks for line in decoder.feed(chunk)] + decoder.flush()


@pytest.mark.parametrize(("text", "lines"), CASES.values(), ids=CASES)
def test_output_becomes_inert_pieces_however_it_is_split(text, lines):
    data = text.encode()
    assert decoded([data]) == lines
    assert decoded([bytes([byte]) for byte in data]) == lines


def test_bytes_that_are_not_text_are_marked():
    assert decoded([b"a\xffb\n"]) == [[("a\ufffdb", "")]]


def test_a_line_that_never_ends_is_not_held_back():
    assert LineDecoder().feed(b"a" * (LONGEST_LINE + 1)) == [[("a" * (LONGEST_LINE + 1), "")]]
