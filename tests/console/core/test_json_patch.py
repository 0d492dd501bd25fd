import json

import pytest

from console.core.documents import read_documents, with_ordinary_spaces
from console.core.json_patch import patched, patched_text

TEXT = """\
# 集群
spec:
  size: 1  # how many
  name: "a"
  params: {}
  script: |
    one
  items:
  - first: 1  # stays
    second: 2
  - other: 3

  # the end
kind: x
"""


def change(op, path, **more):
    return {"op": op, "path": path, **more}


@pytest.mark.parametrize(
    ("patch", "old", "new"),
    [
        (change("replace", "/spec/size", value="1"), "size: 1 ", "size: '1' "),
        (change("replace", "/spec/name", value="b c"), '"a"', '"b c"'),
        (change("replace", "/spec/script", value="two\nthree\n"), "    one\n", "    two\n    three\n"),
        (change("add", "/spec/items/0/a~1b", value=True), "second: 2\n", "second: 2\n    a/b: true\n"),
        (change("add", "/spec/more", value={"a": [1]}), "other: 3\n", "other: 3\n  more:\n    a:\n    - 1\n"),
        (change("add", "/spec/params/a", value="b"), "params: {}", "params:\n    a: b"),
        (change("remove", "/spec/name"), '  name: "a"\n', ""),
        (change("remove", "/spec/script"), "  script: |\n    one\n", ""),
        (change("remove", "/spec/items/1"), "  - other: 3\n", ""),
        (change("remove", "/spec/items/0/first"), "first: 1  # stays\n    ", ""),
        (change("move", "/spec/count", **{"from": "/spec/size"}), "size:", "count:"),
    ],
)
def test_only_the_patched_value_changes(patch, old, new):
    assert patched_text(TEXT, read_documents(TEXT)[0], [patch]) == TEXT.replace(old, new)


def test_a_moved_entry_takes_its_comment_along():
    result = patched_text(TEXT, read_documents(TEXT)[0], [change("move", "/size", **{"from": "/spec/size"})])
    assert result == TEXT.replace("  size: 1  # how many\n", "") + "size: 1  # how many\n"


def test_other_documents_and_list_items_are_left_alone():
    text = "a: 1\n---\n---\nitems:\n- a: 1\n- a: 1 # this\n"
    part = read_documents(text)[1].part(("items", 1), {"a": 1})
    assert patched_text(text, part, [change("replace", "/a", value=2)]) == text.replace("1 #", "2 #")


@pytest.mark.parametrize(
    ("path", "result"),
    [("/a/x", "a: &s\n  x: 2 # note\nb: *s\n"), ("/b/x", "a: &s\n  x: 1 # note\nb:\n  x: 2\n")],
)
def test_an_anchor_is_mended_for_all_its_aliases_and_an_alias_alone(path, result):
    text = "a: &s\n  x: 1 # note\nb: *s\n"
    assert patched_text(text, read_documents(text)[0], [change("replace", path, value=2)]) == result


@pytest.mark.parametrize(
    "patch", [change("replace", "/a/b", value="c"), change("add", "/a/c", value=1), change("remove", "/a/b")]
)
def test_json_stays_json(patch):
    text = '{"a": {"b": 1}}'
    assert json.loads(patched_text(text, read_documents(text)[0], [patch])) == patched(json.loads(text), [patch])


def test_odd_spaces_are_replaced_outside_values_only():
    assert with_ordinary_spaces("a:\n\xa0\xa0-\xa0b:\xa0c\u3000d\xa0\n") == "a:\n  - b: c\u3000d \n"
