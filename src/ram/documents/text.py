"""Plain text in any character set, and web pages as Markdown."""

import re
from typing import TYPE_CHECKING

from ram.documents.wire import Unreadable

if TYPE_CHECKING:
    from lxml.html import HtmlElement  # type: ignore[import-untyped]

# Left to itself, charset-normalizer takes a few words of GBK for Korean or Big5.
LIKELY = ["utf_16", "gb18030"]
# What pages mean by these names, as browsers read them.
SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "x-gbk": "gb18030", "iso-8859-1": "cp1252"}
DECLARED = re.compile(rb"""<(?:meta[^<>]+charset|\?xml[^<>]+encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
UNSEEN = "//title|//script|//style|//svg|//template|//noscript"
MAX_ELEMENTS = 20_000  # past this, finding the article takes many seconds
MAX_DEPTH = 200  # past this, the converters lose text or overflow the stack


def text(content: bytes, charset: str) -> str:
    found = _decoded(content, "utf-8") or _decoded(content, charset) or _guessed(content)
    return found.removeprefix("\ufeff").replace("\r\n", "\n")


def _decoded(content: bytes, charset: str) -> str | None:
    """None if the character set does not fit. A few broken characters, as in a cut log, do not count."""
    try:
        found = content.decode(SUPERSETS.get(charset.lower(), charset), "replace")
    except (LookupError, ValueError):
        return None
    not_ascii = len(found) - len(found.encode("ascii", "ignore"))
    return found if found.count("\ufffd") * 20 <= not_ascii and "\0" not in found[:8192] else None


def _guessed(content: bytes) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(content, cp_isolation=LIKELY).best() or from_bytes(content).best()
    if match is None or "\0" in str(match)[:8192]:
        raise Unreadable("it is a binary file, and only text, PDF and images can be read")
    return str(match)


def html(content: bytes, charset: str, url: str) -> str:
    from lxml.html import HTMLParser, document_fromstring

    declared = DECLARED.search(content[:4096])
    source = text(content, charset or (declared[1].decode() if declared else ""))
    try:
        # The added element keeps a page without any from being an error.
        page = document_fromstring(f"{source}<p>".encode(), HTMLParser(encoding="utf-8", huge_tree=True))
    except SyntaxError:  # it takes any markup, and reports a lack of memory this way
        raise MemoryError from None
    title = " ".join(page.findtext("head/title", "").split())
    # Without a <body> tag, libxml2 leaves newer elements such as <article> in the head.
    for wrapper in page.xpath("//head|//a[not(@href) or starts-with(@href, '#')]"):
        wrapper.drop_tag()
    if url:
        page.make_links_absolute(url, handle_failures="discard")
    for element in page.xpath(UNSEEN):
        element.drop_tree()
    body = _markdown(page).strip()
    return f"# {title}\n\n{body}" if body and title not in body[:500] else body


def _markdown(page: "HtmlElement") -> str:
    import trafilatura
    from lxml.html import tostring

    if page.xpath("count(//*)") > MAX_ELEMENTS or page.xpath(f"boolean({'/*' * MAX_DEPTH})"):
        return _plain(page)
    for element in page.iter("dl", "dt", "dd"):  # else it drops the signatures of an API reference
        element.tag = "p" if element.tag == "dt" else "div"
    source = tostring(page, encoding="unicode")
    article = trafilatura.extract(source, output_format="markdown", include_links=True, fast=True) or ""
    # Of a page that is no article, such as an index or a dashboard, it loses the links or most of the text.
    in_links = _letters(*page.xpath("//a//text()"))
    beside_links = _letters(page.text_content()) - in_links
    if beside_links > in_links / 4 and _letters(article) > beside_links / 2:
        return article

    from markdownify import markdownify

    return markdownify(source, heading_style="ATX", strip=["img"], escape_underscores=False)


def _letters(*texts: str) -> int:
    return sum(len(word) for text in texts for word in text.split())


def _plain(page: "HtmlElement") -> str:
    for block in page.iter("p", "div", "li", "tr", "br", "pre", "dt", "dd", "h1", "h2", "h3", "h4"):
        block.tail = f"\n{block.tail or ''}"
    for cell in page.iter("td", "th"):
        cell.tail = " | "
    return "\n".join(line.rstrip() for line in page.text_content().splitlines() if line.strip())
