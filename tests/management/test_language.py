import pytest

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
        "/api/runs/1/export.md": "# 运行 #1",
    }.items():
        assert text in (await api.get(path, headers=CHINESE)).text
        assert text not in (await api.get(path)).text
