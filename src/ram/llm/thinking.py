"""Takes <think> blocks out of a reply as it streams, wherever the chunks are cut."""

OPEN, CLOSE = "<think>", "</think>"


class Visible:
    """A tag inside code or a sentence is ordinary text: people ask about these tags too."""

    def __init__(self, *, untagged: bool = False) -> None:
        self.untagged = False  # reasoning came without an opening tag
        self.leaked = False  # and some of it had been passed on before that was clear
        self._unsure = untagged  # what has come so far is reasoning only if a closing tag follows
        self._inside = untagged
        self._held = ""
        self._shown: list[str] = []
        self._thought: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._shown)

    @property
    def thought(self) -> str:
        return "".join(self._thought).strip().removeprefix(OPEN)

    def feed(self, piece: str) -> str:
        """Returns what can be shown now."""
        if self._shown and not (self._held or self._inside or "<" in piece):
            self._shown.append(piece)
            return piece
        passed = len(self._shown)
        first, *others = (self._held + piece).split("<")
        self._held = ""
        self._add(first)
        for number, other in enumerate(others, 1):
            part = "<" + other
            if part.startswith(OPEN) and self._opens():
                self._inside, part = True, part.removeprefix(OPEN)
            elif part.startswith(CLOSE) and self._inside:
                self.untagged |= self._unsure and not "".join(self._thought).lstrip().startswith(OPEN)
                self._inside, self._unsure, part = False, False, part.removeprefix(CLOSE)
            elif part.startswith(CLOSE) and self._closes_untagged():
                self.untagged, self.leaked = True, passed > 0
                self._thought, self._shown, passed, part = self._shown, [], 0, part.removeprefix(CLOSE)
            elif number == len(others) and (OPEN.startswith(part) or CLOSE.startswith(part)):
                self._held, part = part, ""
            self._add(part)
        return "".join(self._shown[passed:])

    def close(self, *, cut: bool) -> str:
        """Returns what was held back and has turned out to be text."""
        passed, rest = len(self._shown), self._held
        if self._unsure and not cut and not "".join(self._thought).lstrip().startswith(OPEN):
            rest, self._thought, self._inside = "".join(self._thought) + rest, [], False
        self._held = ""
        self._add(rest)
        return "".join(self._shown[passed:])

    def _add(self, text: str) -> None:
        if self._inside:
            self._thought.append(text)
        elif text := text if self._shown else text.lstrip():
            self._shown.append(text)

    def _opens(self) -> bool:
        at_line_start = not self._shown or self._shown[-1].endswith("\n")
        return at_line_start and not self._inside and not self._in_code()

    def _closes_untagged(self) -> bool:
        if self._thought or self.untagged or (self._shown and self._shown[-1][-1] in " \"'(“‘「（"):
            return False
        return OPEN not in self.text and not self._in_code()

    def _in_code(self) -> bool:
        return self.text.count("`") % 2 == 1
