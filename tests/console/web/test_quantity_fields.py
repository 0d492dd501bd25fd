import pytest
from rest_framework.exceptions import ValidationError

from console.web.forms.serializers import MemoryField


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("4GB", "Write 4Gi."),
        ("4g", "Write 4Gi."),
        ("1.5 GiB", "Write 1.5Gi."),
        ("512mb", "Write 512Mi."),
        ("512m", "m means thousandths"),
        ("0GB", "above zero"),
        ("lots", "such as 500Mi"),
    ],
)
def test_a_wrong_amount_of_memory_is_told_what_to_write(typed, advice):
    with pytest.raises(ValidationError, match=advice):
        MemoryField().run_validation(typed)
