"""What the demo model's replies are made of."""

import re
from typing import NamedTuple

from ram.i18n import N_, _
from ram.playground.loopback import Json

MAX_SHOWN = 1500
RESULT = N_("I called a real tool, and this came back:")
MISSING = N_(
    "I would call `{tool}` now, but Ram does not offer that tool here. `ram doctor` says what is missing."
)
TOUR = N_(
    """I am a demo that follows a script, and cannot answer your own questions. These messages show what \
Ram does:

| Say | To see |
|---|---|
| `chart` | Totals and a chart from a workbook: one that you attach, or a sample |
| ``run `ls /usr` `` | A command in the sandbox |
| `approval` | A command off the allowlist, which an admin must approve |
| `ask me` | A question with buttons |
| `markdown` | A streamed answer with a table, code and Chinese |
| `look into every alert here` | A watch, best tried in `# alerts` |
| `fetch URL` | A web page as text |"""
)
MARKDOWN = N_(
    """This answer is scripted, and arrives word by word as a real one does.

### Retrying a request

| Failure | Retry? | 说明 |
|---|---|---|
| `429` | After `Retry-After` | 请求过多，稍后再试 |
| `503` | With back-off | 服务暂时不可用 |
| `401` | Never | 密钥无效 |

{code}

这是**重点**：只重试幂等的请求。

1. Reads are safe to repeat.
2. Writes need care:
   - send an idempotency key, or
   - check the outcome first."""
)
CODE = """```python
async def fetch(url: str, attempts: int = 3) -> Response:
    for attempt in range(attempts):
        response = await client.get(url)
        if response.status < 500 and response.status != 429:
            break
        await asyncio.sleep(2**attempt)  # 指数退避
    return response
```"""


class DemoCall(NamedTuple):
    name: str
    arguments: Json


def fenced(text: str) -> str:
    text = text.strip()[:MAX_SHOWN]
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def reply(*paragraphs: str) -> str:
    """Every reply says that it is the demo's."""
    return f"{_('**Offline demo model.**')} " + "\n\n".join(paragraphs)
