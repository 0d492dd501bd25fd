"""Lists of requirements, as the form and an upload's requirements.txt give them."""

import pytest
from rest_framework.exceptions import ValidationError

from ray_mgmt.core.requirements import is_relative_path
from ray_mgmt.core.serializer_fields import requirements_in


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("numpy @ file:///croot/numpy_and_numpy_base_1708638617955/work/dist/numpy-1.26.4.whl#sha256=ab", "numpy"),
        ("six @ file:///tmp/build/80754af9/six_1644875935023/work", "six"),
        ("PyYAML@file:///opt/conda/conda-bld/pyyaml_1659/work", "PyYAML"),
        ("idna @ file:///C:/b/abs_bdhbebrioa/croot/idna_1666125572046/work", "idna"),
        ("mkl-fft @ file:///build/mkl/mkl_fft_1682950543521/work", "mkl-fft"),
        ("numpy=1.26.4=py311h08b1b3b_0", "numpy==1.26.4"),
    ],
)
def test_a_line_from_conda_is_refused_with_its_number(line, advice):
    with pytest.raises(ValidationError, match=f"Line 2: .* is from a conda environment.* Write {advice},"):
        requirements_in(f"emoji\n{line}\n")


def test_a_wheel_in_the_image_or_at_an_address_is_taken():
    lines = ["ours @ file:///opt/wheels/ours-1.0-py3-none-any.whl", "theirs @ https://example.com/work"]
    assert requirements_in("\n".join(lines)) == lines


@pytest.mark.parametrize("line", ["-e .", "-e.", "--editable=./", ".", ".[dev,test]", '-e ".[dev]"'])
def test_the_project_itself_is_refused_with_what_to_do(line):
    with pytest.raises(ValidationError, match=r"Line 2: .* installs the project itself"):
        requirements_in(f"emoji\n{line}\n")


@pytest.mark.parametrize("line", ["-e src", "-e ../lib", "-rbase.txt", "./lib", "lib/ours", "ours-1-py3-none-any.whl"])
def test_a_relative_path_is_refused(line):
    assert is_relative_path(line)
    with pytest.raises(ValidationError, match="names a local file"):
        requirements_in(line)


@pytest.mark.parametrize(
    "line",
    [
        "zope.interface",
        "-e git+https://example.com/ours.git#egg=ours",
        "-e  /mnt/ours",
        "-r ${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/requirements.txt",
        "--extra-index-url https://example.com/simple",
        "https://example.com/ours.whl",
        "ours@https://example.com/ours.whl",
    ],
)
def test_other_lines_are_no_relative_paths(line):
    assert not is_relative_path(line)
