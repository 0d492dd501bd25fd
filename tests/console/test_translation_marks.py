import ast

from console.core.paths import PROJECT_DIR

MARKS = {"_", "gettext", "gettext_lazy", "ngettext"}


def test_no_mark_hides_in_an_f_string_where_xgettext_would_miss_it():
    sources = [
        path
        for package in ("console", "addons", "colocation", "ray_mgmt", "sandbox")
        for path in (PROJECT_DIR / package).rglob("*.py")
    ]
    hidden = [
        f"{path.relative_to(PROJECT_DIR)}:{text.lineno}"
        for path in sources
        for text in ast.walk(ast.parse(path.read_text()))
        if isinstance(text, ast.JoinedStr)
        for call in ast.walk(text)
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") in MARKS
    ]
    assert sources
    assert hidden == []
