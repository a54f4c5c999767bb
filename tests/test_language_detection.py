import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ram.language_detection import detect

TRACEBACK = 'Traceback (most recent call last):\n  File "app.py", line 3\nKeyError: the key is not in the map'
CHINESE = [
    "你好",
    "部署失败",
    "CI 失败",
    "MCP 工具 linear",
    "build 又 fail 了",
    "redis 连接超时",
    "总结report.xlsx",
    "review 一下这个 PR",
    "为什么 npm run build failed with exit code 1",
    "Connection refused by the server 是什么意思",
    f"排查原因\n{TRACEBACK}",
    f"{TRACEBACK}\nPlease check your settings\n这是什么问题？",
    f"```{TRACEBACK * 100}```排查原因",
    "翻译：“Can you tell me where the logs are?”",
    "@Ana Smith 麻烦看看 https://example.com/what/is/this",
    "請問這個怎麼部署",
]
ENGLISH = [
    "Ask 张伟 about the deploy",
    "FYI 张伟 is out for the day",
    "why does this fail?\n错误：连接断开了",
    "张伟 said that the deploy is broken",
    "What does 这是什么 mean?",
    "translate to English: 我们明天发布",
    "why does this fail?\n错误：连接数据库失败，请检查配置",
    "Summarize the file 季度报告.xlsx",
    'Who wrote "我不知道怎么办"?',
    "> 这个怎么办\nCan you answer that?",
]
JAPANESE = ["このエラーの原因を教えてください", "本番環境の設定を確認して", "デプロイ失敗"]
SILENT = [
    "",
    "ok",
    "status",
    "tasks pause 3",
    "npm run build",
    "https://example.com/a",
    "`你好`",
    "👍",
    "@张伟",
]
LOGS = ["ERROR the file is not found", "2026-01-02 12:00 you are not allowed to read this"]


@pytest.mark.parametrize(
    ("language", "texts"), [("zh", CHINESE), ("en", ENGLISH), ("ja", JAPANESE), ("", SILENT + LOGS)]
)
def test_a_persons_own_words_decide(language, texts):
    assert {text: detect(text) for text in texts} == dict.fromkeys(texts, language)


def test_the_locale_tells_japanese_without_kana_from_chinese():
    assert [detect("確認", "ja"), detect("確認", "en"), detect("这是什么", "ja")] == ["ja", "zh", "zh"]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.sampled_from(CHINESE + ENGLISH), st.text().filter(lambda code: "`" not in code))
def test_a_block_of_code_changes_nothing(text, code):
    assert detect(f"{text}\n```{code}```") == detect(text)
