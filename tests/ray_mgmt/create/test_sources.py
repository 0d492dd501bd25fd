import pytest

from ray_mgmt.create.draft_sources import name_of_copy


@pytest.mark.parametrize(
    ("name", "taken", "free"),
    [
        ("train", [], "train-copy"),
        ("train", ["train-copy", "train-copy2"], "train-copy3"),
        ("train-copy2", ["train-copy", "train-copy2"], "train-copy3"),
        ("a-long-name", [], "a-long-copy"),
        ("abcdefg-copy", ["abcdefg-copy"], "abcdef-copy2"),
    ],
)
def test_a_copy_gets_a_free_name_that_fits(name, taken, free):
    assert name_of_copy(name, taken, 12) == free
