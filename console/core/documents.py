"""The one reader of the YAML and JSON that people bring: manifests, kubeconfigs and Helm values.

It reads as kubectl does (YAML 1.1, dates left as text), remembers the line of every field, and refuses quickly
what is too large or too deep.
"""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import webencodings
import yaml

from console.core.findings import Finding
from console.core.messages import gettext as _
from console.core.problems import Refused

MAX_BYTES = 2 * 2**20
MAX_DEPTH = 64
MAX_VALUES = 100_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_ODD = "[\u00a0\u2000-\u200b\u202f\u3000\ufeff]"
_ODD_SPACE = re.compile(_ODD)
# Where an ordinary space would have been indentation, padding or a separator, and not part of the text.
_MISPLACED_SPACE = re.compile(rf"\A(-|\S+:)?{_ODD}|{_ODD}\Z")

Path = tuple[str | int, ...]


@dataclass
class Document:
    data: Any
    lines: dict[str, int] = field(default_factory=dict)
    bare: dict[str, str] = field(default_factory=dict)
    """How each value without quotes was spelt: 3.10 reads as the number 3.1."""
    number: int = 0
    """Its place in the text, empty documents included."""
    prefix: Path = ()
    """Where it lies in that document, if it is only a part."""

    def line_of(self, path: str) -> int | None:
        """The line of a field such as `spec.groups[0].name`, or of its nearest ancestor that was written."""
        while path and path not in self.lines:
            path = path[: max(path.rfind("."), path.rfind("["), 0)]
        return self.lines.get(path)

    def part(self, path: Path, data: Any) -> "Document":
        """The value at `path` as a document of its own, with its lines."""
        name = field_name(path)

        def inside(by_field: dict[str, Any]) -> dict[str, Any]:
            return {key[len(name) + 1 :]: item for key, item in by_field.items() if f"{key}.".startswith(f"{name}.")}

        return Document(data, inside(self.lines), inside(self.bare), self.number, self.prefix + path)


def field_name(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def decode(content: bytes | str, limit: int = MAX_BYTES) -> str:
    """Bytes are read by their byte order mark, or else as UTF-8. Every line end becomes a line feed."""
    if len(content.encode(errors="replace") if isinstance(content, str) else content) > limit:
        raise _refusal("too-large", _("This is larger than the limit of %(mib)d MiB.") % {"mib": limit // 2**20})
    if isinstance(content, bytes):
        try:
            text: str = webencodings.decode(content, "utf-8", errors="strict")[0]
        except UnicodeDecodeError as error:
            raise _wrong_encoding(error.object[: error.start].count(b"\n") + 1) from error
        # UTF-32, and UTF-16 with no mark, can decode without an error, into text that is full of NULs.
        if "\0" in text[:2]:
            raise _wrong_encoding(1)
        content = text
    # Files joined with `cat` bring each one's byte order mark along.
    return re.sub("^\ufeff+", "", content.replace("\r\n", "\n").replace("\r", "\n"), flags=re.MULTILINE)


def read_documents(content: bytes | str) -> list[Document]:
    """Every document that is not empty. Raises Refused with one finding; its text never quotes a value."""
    text = plain_text(content)
    try:
        builder, composer = _Builder(), _Composer(text)
        documents = [builder.document(node, number) for number, node in enumerate(composer.documents())]
    except yaml.MarkedYAMLError as error:
        raise _syntax_refusal(error, text) from error
    except (yaml.YAMLError, UnicodeError) as error:
        control = re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f]", text)
        line = text.count("\n", 0, control.start()) + 1 if control else None
        raise _refusal("encoding", _("This holds a control character, so it is not YAML text."), line) from error
    return [document for document in documents if document.data is not None]


def read_mapping(text: str) -> dict[str, Any] | None:
    """For a field that holds a YAML mapping as text. None if it holds anything else."""
    try:
        documents = [document.data for document in read_documents(text)] or [{}]
    except Refused:
        return None
    return documents[0] if len(documents) == 1 and isinstance(documents[0], dict) else None


def plain_text(content: bytes | str) -> str:
    """The text as the parser gets it. Its lines keep their numbers."""
    return _plain_json(_unfenced(decode(content)))


def events_of(text: str) -> Iterator[Any]:
    """The parser's events. Only for plain text that `read_documents` has accepted, since this sets no limits."""
    return iter(yaml.parse(text, _Loader))


def with_ordinary_spaces(text: str) -> str:
    """Replaces the odd spaces that stand for indentation or a separator, and leaves those inside a value."""
    gap = f"(?: |{_ODD})+"
    outside = re.compile(rf"^(?:{gap})?(?:-{gap})*(?:[^\s:]+:{gap})?|(?<! )(?<!{_ODD}){gap}(?=#|$)", re.MULTILINE)
    return outside.sub(lambda found: _ODD_SPACE.sub(" ", re.sub("[\u200b\ufeff]", "", found[0])), text)


def _unfenced(text: str) -> str:
    """Without the code fence that a copy from Markdown brings along. The lines keep their numbers."""
    opening = re.match(r"(\s*)```\w* *(?=\n)", text)
    if opening and text.rstrip().endswith("\n```"):
        return opening[1] + text.rstrip()[opening.end() : -3]
    return text


def _plain_json(text: str) -> str:
    """JSON is YAML, except that it writes characters such as emoji as two escapes, which YAML refuses."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    pair = r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
    return re.sub(pair, lambda found: found[0] if len(found[0]) == 2 else json.loads(f'"{found[0]}"'), text)


class _Composer(yaml.composer.Composer, yaml.resolver.Resolver):
    """LibYAML's own composer recurses in C, and would crash the process on a deep document."""

    def __init__(self, text: str) -> None:
        yaml.composer.Composer.__init__(self)
        yaml.resolver.Resolver.__init__(self)
        parser: Any = _Loader(text)
        self.check_event, self.peek_event, self.get_event = parser.check_event, parser.peek_event, parser.get_event
        self._depth = self._nodes = 0

    def documents(self) -> Iterator[yaml.Node]:
        while self.check_node() and (node := self.get_node()):
            yield node

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()
        line = event.start_mark.line + 1
        if self._depth > MAX_DEPTH or self._nodes > 2 * MAX_VALUES:
            raise _too_complex(line)
        if not isinstance(event, yaml.AliasEvent):
            # YAML and kubectl let an anchor be set again, as it is in a block that was copied; PyYAML does not.
            self.anchors.pop(event.anchor, None)
        elif event.anchor not in self.anchors:
            raise _refusal("syntax", _("This alias (*) has no anchor (&) before it."), line)
        self._depth, self._nodes = self._depth + 1, self._nodes + 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


class _Builder:
    def __init__(self) -> None:
        self._scalars = yaml.constructor.SafeConstructor()
        self._values = 0
        self._characters = 0
        self._path_characters = 0
        self._lines: dict[str, int] = {}
        self._bare: dict[str, str] = {}

    def document(self, node: yaml.Node, number: int) -> Document:
        self._lines, self._bare = {"": _line(node)}, {}
        return Document(self._build(node, "", 0), self._lines, self._bare, number)

    def _build(self, node: yaml.Node, path: str, depth: int) -> Any:
        self._values += 1
        self._characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        self._path_characters += len(path)
        too_long = self._characters > 4 * MAX_BYTES or self._path_characters > 16 * MAX_BYTES
        if depth > MAX_DEPTH or self._values > MAX_VALUES or too_long:
            raise _too_complex(_line(node))
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self._item(item, f"{path}[{index}]", depth) for index, item in enumerate(node.value)]
        self._bare.pop(path, None)
        if isinstance(node, yaml.ScalarNode) and not node.style:
            self._bare[path] = node.value
        return self._scalar(node)

    def _item(self, node: yaml.Node, path: str, depth: int) -> Any:
        self._lines[path] = _line(node)
        return self._build(node, path, depth + 1)

    def _mapping(self, node: yaml.MappingNode, path: str, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        # The weakest source is built first, so that the value which wins also leaves its line.
        for source in reversed(_merged_into(node)):
            inherited |= self._build(source, path, depth + 1)
        for key_node, value_node in node.value:
            if key_node.tag == f"{_TAG}merge":
                continue
            key = self._key(key_node)
            if key in own:
                message = _("The key “%(key)s” appears twice in one mapping.") % {"key": key[:80]}
                fix = _("Remove one. If these are two objects, put a line with --- between them.")
                raise _refusal("duplicate-key", message, _line(key_node), fix)
            child = f"{path}.{key}" if path else key
            self._characters += len(key)
            self._lines[child] = _line(key_node)
            own[key] = self._build(value_node, child, depth + 1)
        return inherited | own

    def _key(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            fix = _("If this is a template, render it first; otherwise put the value in quotes.")
            raise _refusal("syntax", _("A key must be plain text, not a mapping or a list."), _line(node), fix)
        _check_spaces(node)
        return str(node.value)

    def _scalar(self, node: Any) -> Any:
        _check_spaces(node)
        kind = node.tag.removeprefix(_TAG)
        # PyYAML reads 12:30 as a number in base 60; Kubernetes reads it as text.
        if kind not in {"null", "bool", "int", "float"} or ":" in node.value:
            return node.value
        try:
            value = getattr(self._scalars, f"construct_yaml_{kind}")(node)
        except (ValueError, LookupError):
            return node.value
        # JSON has no infinity and no NaN, and Python will not print an integer of thousands of digits.
        return value if value is None or abs(value) <= sys.float_info.max else node.value


def _merged_into(node: yaml.MappingNode) -> list[yaml.Node]:
    sources: list[yaml.Node] = []
    for key, value in node.value:
        if key.tag == f"{_TAG}merge":
            named = value.value if isinstance(value, yaml.SequenceNode) else [value]
            if not all(isinstance(source, yaml.MappingNode) for source in named):
                raise _refusal("syntax", _("<< can only merge a mapping."), _line(key))
            sources += named
    return sources


def _check_spaces(node: yaml.ScalarNode) -> None:
    if not node.style and _MISPLACED_SPACE.search(node.value):
        raise _odd_space(_line(node))


def _syntax_refusal(error: yaml.MarkedYAMLError, text: str) -> Refused:
    index = error.problem_mark.line if error.problem_mark else 0
    # Newer LibYAML has a limit of its own, which its look-ahead can reach first.
    if "nesting depth" in (error.problem or ""):
        return _too_complex(index + 1)
    lines = text.split("\n")
    first = error.context_mark.line if error.context_mark else index - 1
    for number in range(min(index, len(lines) - 1), max(first, index - 2, 0) - 1, -1):
        if re.match(r" *\t", lines[number]):
            return _refusal("tab", _("YAML cannot be indented with tabs."), number + 1, _("Indent with spaces."))
        if _ODD_SPACE.search(lines[number]):
            return _odd_space(number + 1)
    return _refusal("syntax", _("This is not valid YAML: %(cause)s.") % {"cause": error.problem}, index + 1)


def _wrong_encoding(line: int) -> Refused:
    return _refusal(
        "encoding", _("This is not UTF-8, nor UTF-16 with a byte order mark."), line, _("Save it as UTF-8.")
    )


def _odd_space(line: int) -> Refused:
    message = _("This line has a non-breaking or wide space, as text copied from a web page often does.")
    return _refusal("odd-space", message, line, _("Replace such spaces with ordinary ones."))


def _too_complex(line: int) -> Refused:
    message = _("This is past the limit of %(depth)d levels or %(values)d values, aliases expanded.")
    return _refusal("too-complex", message % {"depth": MAX_DEPTH, "values": MAX_VALUES}, line)


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _refusal(code: str, message: str, line: int | None = None, fix: str = "") -> Refused:
    return Refused([Finding(code=f"yaml-{code}", message=message, line=line, fix=fix)])


def write_documents(*documents: Any) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        style = '"' if _MISPLACED_SPACE.search(value) else style
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


# Text that PyYAML would leave bare, and that Kubernetes' own reader would take for a number or a boolean.
NOT_TEXT_IN_GO = re.compile(
    r"(?:[yYnN]|[-+]?(?:\d[\d_]*(?:\.[\d_]*)?|\.\d[\d_]*)(?:[eE][-+]?\d+)?|[-+]?0[oOxXbB][\da-fA-F_]+)$"
)
_Dumper.add_implicit_resolver(f"{_TAG}float", NOT_TEXT_IN_GO, None)
