import pytest

from ram import disk
from ram.store import nodes
from tests.management.history import History

CHINESE = {"accept-language": "zh-CN,zh;q=0.9,en;q=0.8"}


@pytest.mark.parametrize(
    ("header", "text"),
    [
        ("", "Ram is not running"),
        ("fr-FR, zh-TW;q=0.8, en;q=0.5", "Ram 未运行"),
        ("en-GB,zh;q=0.9", "Ram is not running"),
        ("*;;,", "Ram is not running"),
    ],
)
async def test_the_api_answers_in_the_first_language_that_it_speaks(api, header, text):
    assert text in (await api.get("/api/status", headers={"accept-language": header})).json()["problem"]


async def test_errors_set_up_pages_and_exports_follow_the_request(api, engine):
    with engine.begin() as conn:
        History(conn, runs=1, days=1)
    for path, text in {
        "/api/runs/9": "找不到运行 #9",
        "/api/why?link=hello": "复制链接",
        "/api/setup/context": "公开频道",
        "/api/runs/1/export.md": "## 第 1 步：模型",
    }.items():
        assert text in (await api.get(path, headers=CHINESE)).text
        assert text not in (await api.get(path)).text


async def test_a_problem_that_a_heartbeat_holds_is_translated(api, engine):
    with engine.begin() as conn:
        nodes.beat(conn, "node", 0, {"slack": True, "warning": disk.SHORTAGE.format(free="1,024")})
    assert "只剩 1,024 MB" in (await api.get("/api/status", headers=CHINESE)).json()["problem"]
    assert "1,024 MB are free" in (await api.get("/api/status")).json()["problem"]


async def test_every_set_up_page_is_described_in_chinese(api):
    topics = (await api.get("/api/setup", headers=CHINESE)).json()
    texts = [topic[part] for topic in topics for part in ("title", "about", "when_empty")]
    assert [text for text in texts if text and text.isascii()] == []
