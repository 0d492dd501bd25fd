"""The `env_vars` in a job's `runtimeEnvYAML`, which is YAML inside a string. Pure."""

import json

import yaml

from console.core.documents import read_mapping, write_documents
from console.kube.nested import mapping_at, put
from console.kube.objects import Object

_KEY = "env_vars"


def read(text: str) -> Object:
    return mapping_at(read_mapping(text), _KEY)


def replaced(text: str, variables: Object) -> str:
    """The text is written anew, so its comments and layout are lost."""
    runtime_env = read_mapping(text) or {}
    put(runtime_env, _KEY, variables)
    return write_documents(runtime_env) if runtime_env else ""


def inserted(text: str, variables: dict[str, str]) -> tuple[str, str]:
    """The text with these variables, and the piece that was put in. Taking that out gives the author's text again.

    The piece is empty if Ray could not read the text anyway.
    """
    runtime_env = read_mapping(text)
    if runtime_env is None or not isinstance(runtime_env.get(_KEY), dict | None) or not variables:
        return text, ""
    expected = runtime_env | {_KEY: variables | read(text)}
    result, piece = _with_piece(text, variables)
    # Such as where the mapping is an alias, or `env_vars` has no value.
    return (result, piece) if read_mapping(result) == expected else _with_piece(replaced(text, read(text)), variables)


def _with_piece(text: str, variables: dict[str, str]) -> tuple[str, str]:
    """As the first entries of `env_vars`, or else of the whole mapping. JSON's spelling fits both styles of YAML."""
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError:
        return text, ""
    entries = [f'"{_KEY}": {json.dumps(variables)}']
    if not isinstance(root, yaml.MappingNode):
        return f"{entries[0]}\n{text}", f"{entries[0]}\n"
    mapping = next((node for key, node in root.value if key.value == _KEY and isinstance(node, yaml.MappingNode)), root)
    if mapping is not root:
        entries = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in variables.items()]
    if mapping.value:
        first = mapping.value[0][0].start_mark
        separator = ", " if mapping.flow_style else "\n" + " " * first.column
        position, piece = first.index, "".join(entry + separator for entry in entries)
    else:
        position, piece = mapping.end_mark.index - 1, ", ".join(entries)
    return text[:position] + piece + text[position:], piece
