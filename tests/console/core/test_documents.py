import json

import pytest

from console.core.documents import MAX_BYTES, MAX_DEPTH, read_documents, write_documents
from console.core.problems import Refused

TEXT = "kind: Café\nspec:\n  script: |\n    one\n    two\n  groups:\n    - name: a\n    - name: b\n"
DATA = {"kind": "Café", "spec": {"script": "one\ntwo\n", "groups": [{"name": "a"}, {"name": "b"}]}}
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
def test_encodings_and_line_ends_change_nothing(encoding, newline):
    mark = "\ufeff" if encoding.startswith("utf-16") else ""
    (document,) = read_documents((mark + TEXT).replace("\n", newline).encode(encoding))
    assert (document.data, document.line_of("spec.groups[1].name")) == (DATA, 8)


@pytest.mark.parametrize("text", ["a: 1\n", TEXT])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_no_other_encoding_is_guessed(encoding, text):
    with pytest.raises(Refused, match="not UTF-8, nor UTF-16 with a byte order mark"):
        read_documents(text.encode(encoding))


READ = {
    "empty documents": ("---\n# nothing\n---\na: 1\n---\n", [{"a": 1}]),
    "joined files with marks": ("\ufeffa: 1\n---\n\ufeffb: 2\n", [{"a": 1}, {"b": 2}]),
    "typed as kubectl types": ("[yes, 0644, 1.5, ~]", [[True, 420, 1.5, None]]),
    "text as kubectl leaves it": ("[2024-01-02, 12:30, '1']", [["2024-01-02", "12:30", "1"]]),
    "markdown fence": ("\n```yaml\na: |\n  ```\n```\n", [{"a": "```\n"}]),
    "keys stay text": ("{on: 1, 80: 2}", [{"on": 1, "80": 2}]),
    "what JSON cannot hold": (f"[.inf, .nan, 0x{'f' * 5000}]", [[".inf", ".nan", f"0x{'f' * 5000}"]]),
    "tags build nothing": ("a: !!python/name:os.getcwd b", [{"a": "b"}]),
    "json with tabs and emoji": (json.dumps({"a": ["😀", "\\ud83d"]}, indent="\t"), [{"a": ["😀", "\\ud83d"]}]),
    "alias": ("a: &x [1]\nb: *x", [{"a": [1], "b": [1]}]),
    "anchor used again": ("[&x 1, *x, &x 2, *x]", [[1, 1, 2, 2]]),
    "own keys beat merged": ("{a: 1, <<: {a: 2, b: 2}}", [{"a": 1, "b": 2}]),
    "first merge wins": ("<<: [{a: 1}, {a: 2, b: 2}]", [{"a": 1, "b": 2}]),
    "odd space inside a value": ("a: one\u00a0two\nb: '\u00a0'", [{"a": "one\u00a0two", "b": "\u00a0"}]),
    "tab in a script": ("a: |\n  if x:\n  \ty\n", [{"a": "if x:\n\ty\n"}]),
}


@pytest.mark.parametrize(("text", "data"), READ.values(), ids=READ)
def test_what_is_read(text, data):
    assert [document.data for document in read_documents(text)] == data


REFUSED = {
    "tab": ("a:\n\tb: secret\n", "tab", 2),
    "inside a markdown fence": ("```yaml\na:\n\tb: secret\n```", "tab", 3),
    "duplicate key": ("a: secret\nb: 1\na: 2\n", "duplicate-key", 3),
    "odd space as indent": ("a:\n\u00a0\u00a0b: secret\n", "odd-space", 2),
    "odd space after a colon": ("a: 1\nb:\u00a0secret\nc: 1\n", "odd-space", 2),
    "odd space after the only colon": ("a:\n  b:\u00a0secret\n", "odd-space", 2),
    "odd space after a dash": ("a:\n  -\u00a0secret\n", "odd-space", 2),
    "odd space before a value": ("a: 1\nb: \u00a0secret\n", "odd-space", 2),
    "odd space after a value": ("a: 1\nb: secret\u00a0\n", "odd-space", 2),
    "odd space after a key": ("a: 1\nb\u200b: secret\n", "odd-space", 2),
    "latin-1": ("a: 1\nb: secreté\n".encode("latin-1"), "encoding", 2),
    "control character": ("a: 1\nb: secret\0\n", "encoding", 2),
    "open quote": ('a: "secret', "syntax", 1),
    "template": ("a: 1\nb: {{ secret }}\n", "syntax", 2),
    "unknown alias": ("a: 1\nb: *secret\n", "syntax", 2),
    "merge of text": ("<<: secret", "syntax", 1),
    "alias of itself": ("&a [*a]", "too-complex", 1),
    "alias bomb": (BOMB, "too-complex", 1),
    "bomb of long text": (f"[&a {'x' * 2**20}, {'*a, ' * 50}]", "too-complex", 1),
    "bomb of long paths": (f"{{? {'x' * 2**16} : [{'1, ' * 2000}]}}", "too-complex", 1),
    "depth": ("[" * 200_000, "too-complex", 1),
    "size": ("#" * (MAX_BYTES + 1), "too-large", None),
}


@pytest.mark.parametrize(("content", "code", "line"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_gives_the_cause_and_line_but_no_value(content, code, line):
    with pytest.raises(Refused) as refusal:
        read_documents(content)

    (finding,) = refusal.value.findings
    assert (finding.code, finding.line) == (f"yaml-{code}", line)
    assert "secret" not in finding.message


def test_the_greatest_depth_is_read():
    text = "[" * MAX_DEPTH + "]" * MAX_DEPTH
    assert read_documents(text)[0].data == json.loads(text)


@pytest.mark.parametrize(("path", "line"), [("", 3), ("b.own", 5), ("b.merged", 3), ("b.absent[0].x", 4)])
def test_a_field_has_the_line_where_it_or_its_nearest_ancestor_was_written(path, line):
    second = read_documents("first: 1\n---\na: &a {own: 1, merged: 1}\nb:\n  own: 2\n  <<: *a\n")[1]
    assert second.line_of(path) == line


def test_what_is_written_reads_back_the_same():
    awkward = {"texts": ["yes", "0644", "12:30", "", " a\n b ", "a\r\nb", "\u00a0a", "a:\u00a0b"], "a\u00a0": DATA}
    assert [document.data for document in read_documents(write_documents(awkward, DATA))] == [awkward, DATA]
