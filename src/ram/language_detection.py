"""Tells in which language a person wrote a message.

Engineers mix languages: Chinese with English logs, or English with a Chinese name. So the words of
conversation decide, such as "why" and "怎么", and the share of each script does not.
"""

import re

HAN = re.compile("[\u4e00-\u9fff]")
EDGE_CHARACTERS = 1000  # People write their own words before or after what they paste.

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_NOT_OWN_WORDS = re.compile(
    r'"[^"\n]*"|“[^”\n]{0,200}”|「[^」\n]{0,200}」|《[^》\n]{0,200}》'  # quotations
    r"|https?://[!-~]+|[@#][^\s，。：？！]{1,20}(?= |$)"  # links, people and channels
    r"|^>.*",
    re.MULTILINE,
)
_LOG_LINE = re.compile(r"\W*(?:\d+[-/:]\d+|\w*(?:error|exception)\b|warn|info\b|debug:|fatal|npm err)", re.I)
_KANA = re.compile("[\u3041-\u3096\u30a1-\u30fa]")
# An acronym may come first, as in "CI 失败".
_CHINESE_OPENING = re.compile(rf"\s*(?:[A-Z]{{2,5}} ?)?{HAN.pattern}")
_WORD = re.compile("[A-Za-z]+")
_CHINESE_TALK = re.compile(
    "[我你咱帮幫吗嗎呢吧么麼啥咋这這哪谁]|请问|請問|一下|看看|如何|是否|多少|总结|解释|谢谢"
)
_ENGLISH_TALK = re.compile(
    r"\b(?:what|why|how|who|which|where|when|does|can|could|would|should|please|thanks|translate"
    r"|i|me|my|we|our|you|your)\b",
    re.IGNORECASE | re.ASCII,
)
_ENGLISH_WORDS = re.compile(
    r"\b(?:the|this|that|these|is|are|was|and|about|with|for|from|to|of"
    r"|ask|tell|summari[sz]e|explain|remind|write)\b",
    re.IGNORECASE | re.ASCII,
)


def detect(text: str, locale: str = "") -> str:
    """Return "zh", "en" or "ja", or "" if the text does not show it, as with a link, a command or "ok".

    `locale` is the language of the person's Slack. It tells Chinese from Japanese that has no kana.
    """
    text = _CODE.sub(" ", text)
    if len(text) > 2 * EDGE_CHARACTERS:
        text = f"{text[:EDGE_CHARACTERS]}\n{text[-EDGE_CHARACTERS:]}"
    text = _NOT_OWN_WORDS.sub(" ", text)
    if 4 * len(_KANA.findall(text)) > len(HAN.findall(text)):
        return "ja"
    lines = text.splitlines()
    if any(map(_is_chinese_talk, lines)):
        return "zh"
    first = next(filter(None, map(_language_of_line, lines)), "")
    return "ja" if (first, locale) == ("zh", "ja") else first


def _is_chinese_talk(line: str) -> bool:
    """True for "timeout 是什么意思", but not for "what does 什么 mean?"."""
    return bool(_CHINESE_TALK.search(line)) and not _ENGLISH_TALK.search(HAN.split(line, maxsplit=1)[0])


def _language_of_line(line: str) -> str:
    if _LOG_LINE.match(line):
        return ""
    words, characters = len(_WORD.findall(line)), len(HAN.findall(line))
    opens_in_chinese = _CHINESE_OPENING.match(line)
    has_english = _ENGLISH_TALK.search(line) or _ENGLISH_WORDS.search(line)
    if has_english and not (opens_in_chinese and characters > words):
        return "en" if words >= (3 if characters else 2) else ""
    ends_in_chinese = line.rstrip("。！？!? ").endswith("了")
    return "zh" if opens_in_chinese or ends_in_chinese or characters > 2 * words else ""
