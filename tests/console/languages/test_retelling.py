import pytest
from django.utils import translation

from console.web.pages.retelling import retell


@pytest.mark.parametrize(
    ("english", "chinese"),
    [
        ("Run Helm", "运行 Helm"),
        ("Create the namespace", "创建命名空间"),
        ("Install KubeRay 1.5.1", "安装 KubeRay 1.5.1"),
        ("Add the group gpu to demo", "向 demo 添加组 gpu"),
        ("Created ConfigMap/code, RayJob/pi.", "已创建 ConfigMap/code, RayJob/pi。"),
        ("Gave up after 30 seconds.", "等待 30 秒后已放弃。"),
        ("A node cannot be cool above 70%, where it is hot.", "低负载阈值不能高于热点阈值 70%。"),
        ("The cluster answered: 100% of %(disk)s\nis full.", "集群返回：100% of %(disk)s\nis full。"),
    ],
)
def test_a_stored_message_is_read_in_either_language(english, chinese):
    for language, expected in {"en": english, "zh-hans": chinese}.items():
        with translation.override(language):
            assert [retell(english), retell(chinese)] == [expected, expected]


@pytest.mark.parametrize(
    "text", ["", "out of memory", "Unpacked", "Created RayJob/pi. Something else happened.", "Error: no such chart"]
)
def test_any_other_text_stays_as_it_is(text):
    with translation.override("zh-hans"):
        assert retell(text) == text
