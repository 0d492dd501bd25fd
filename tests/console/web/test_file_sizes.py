import pytest

from console.core.paths import PROJECT_DIR
from console.web.templatetags.console import file_size


@pytest.mark.parametrize(
    ("amount", "text"),
    [(0, "0 B"), (1023, "1023 B"), (1536, "1.5 KiB"), (2**20 - 1, "1 MiB"), (10**9, "953.7 MiB"), (2**30, "1 GiB")],
)
def test_a_size_is_in_the_unit_that_it_names(amount, text):
    assert file_size(amount).split() == text.split()


def test_no_page_uses_the_filter_that_misnames_units():
    assert [path for path in (PROJECT_DIR / "templates").rglob("*.html") if "filesizeformat" in path.read_text()] == []
