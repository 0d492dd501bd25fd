import pytest

from console.mirror.registry import WATCHED


@pytest.mark.parametrize(
    ("allocatable", "gpus"),
    [
        ({}, 0),
        ({"amd.com/gpu": "4"}, 4),
        ({"nvidia.com/gpu": "2", "koordinator.sh/gpu": "200", "koordinator.sh/gpu-core": "200"}, 2),
    ],
)
def test_a_nodes_gpus_are_of_any_vendor(allocatable, gpus):
    row = WATCHED["Node"].project({"status": {"allocatable": allocatable}})
    assert (row.size["gpu"], row.summary["gpus"]) == (gpus, str(gpus))
