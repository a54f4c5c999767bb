"""Searches, lists and reads a project's files, a page at a time."""

import asyncio
import os
from collections import Counter
from heapq import nsmallest
from itertools import accumulate

from ram.agent.results import PAGE_BYTES
from ram.agent.tools import ToolError
from ram.features.code.projects.files import ALWAYS_HIDDEN, ProjectFiles
from ram.git import MIB

MAX_MATCHES = 1000
MAX_NAMES = 5000
MAX_UNGROUPED = 200  # A longer listing is grouped by folder.
MAX_LINES = 400
MAX_COLUMNS = 300
# An including --glob or a .ignore file could make ripgrep show an ignored file, so neither is used.
RIPGREP = ["rg", "--no-config", "--hidden", "--no-ignore-dot", "--no-messages", "--null"]
RIPGREP += [f"--glob=!{name}" for name in ALWAYS_HIDDEN]


async def search(files: ProjectFiles, pattern: str, path: str, glob: str) -> str:
    if "\0" in pattern or len(pattern) > 2000:
        raise ToolError("The pattern must be plain text of at most 2,000 characters.")
    options = ["--line-number", "--with-filename", "--no-heading", "--smart-case", "--crlf"]
    options += [f"--max-columns={MAX_COLUMNS}", "--max-columns-preview", f"--regexp={pattern}"]
    output, cut = await _ripgrep(files, options, await files.locate(path), glob, MIB // 8)
    found = []
    for line in output.split(b"\n")[:-1]:
        name, _, rest = line.partition(b"\0")
        number, _, text = rest.decode(errors="replace").partition(":")
        if number.isdecimal():
            found.append((os.fsdecode(name).removeprefix("./"), int(number), text.rstrip()))
    hidden = await files.hidden(name for name, _, _ in found)
    lines = [f"{name}:{number}:{text}" for name, number, text in sorted(found) if name not in hidden]
    shown = lines[:MAX_MATCHES]
    if cut or len(shown) < len(lines):
        shown.append(f"[Only {len(shown)} matches are shown. Narrow the pattern, `path` or `glob`.]")
    return "\n".join(shown) or "No matches."


async def listing(files: ProjectFiles, path: str, glob: str) -> str:
    folder = await files.locate(path)
    output, cut = await _ripgrep(files, ["--files"], folder, glob, 32 * MIB)
    entries = await asyncio.to_thread(_entries, output, folder, by_folder=not glob)
    names = await asyncio.to_thread(nsmallest, MAX_NAMES, entries)
    hidden = await files.hidden(name.rstrip("/") for name in names)
    lines = [
        f"{name} ({entries[name]:,} files)" if name.endswith("/") else name
        for name in names
        if name.rstrip("/") not in hidden
    ]
    if cut or len(entries) > MAX_NAMES:
        lines.append(f"[The first {MAX_NAMES:,} of {len(entries):,} or more. Narrow `path` or `glob`.]")
    return "\n".join(lines) or "No files."


def _entries(output: bytes, folder: str, *, by_folder: bool) -> Counter[str]:
    """Lists every file. If there are too many, it lists the folder's entries with their numbers of files."""
    names = [name.removeprefix("./") for name in os.fsdecode(output).split("\0")[:-1]]
    if len(names) <= MAX_UNGROUPED or not by_folder:
        return Counter(names)
    start = 0 if folder == "." else len(folder) + 1
    return Counter(name[: name.find("/", start) + 1] or name for name in names)


async def text_of(files: ProjectFiles, path: str, first: int, count: int) -> str:
    real = await files.locate(path)
    if (files.root / real).is_dir():
        raise ToolError(f"{path} is a folder. Use list_files.")
    last = first + count - 1
    finished = await files.run(["sed", "-n", f"{first},{last}p;{last}q", f"./{real}"], limit=MIB)
    if finished.code:
        raise ToolError(f"{path} cannot be read: {finished.stderr.decode(errors='replace').strip()}")
    if b"\0" in finished.stdout:
        raise ToolError(f"{path} is binary or UTF-16, so it is not shown. search_code reads UTF-16.")
    return finished.stdout.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


async def read(files: ProjectFiles, path: str, first: int, count: int) -> str:
    first, count = max(first, 1), min(max(count, 1), MAX_LINES)
    text = await text_of(files, path, first, count + 1)
    if not text:
        return f"{path} is empty." if first == 1 else f"{path} has fewer than {first} lines."
    lines = [
        f"{number}: {line[:2000]}{' [line cut]' * (len(line) > 2000)}"
        for number, line in enumerate(text.removesuffix("\n").split("\n"), first)
    ]
    shown = _fitting(lines[:count])
    if len(shown) < len(lines):
        shown.append(f"[There is more. Continue with start_line={first + len(shown)}.]")
    return "\n".join(shown)


async def _ripgrep(
    files: ProjectFiles, options: list[str], path: str, glob: str, limit: int
) -> tuple[bytes, bool]:
    if name := glob.removeprefix("**/"):
        if not set(name).isdisjoint("/:\0"):
            raise ToolError("`glob` matches file names, as in *.py. Give the folder as `path`.")
        options = [*options, f"--type-add=wanted:{name}", "--type=wanted"]
    if files.committed:
        options = [*options, "--no-ignore"]
    finished = await files.run([*RIPGREP, *options, "--", f"./{path}" if path != "." else "."], limit=limit)
    errors = finished.stderr.decode(errors="replace").strip()
    if (
        finished.code not in (0, 1)
        and not finished.stdout
        and errors
        and "No files were searched" not in errors
    ):
        raise ToolError(f"ripgrep refused: {errors[:600]}")
    return finished.stdout, finished.dropped > 0


def _fitting(lines: list[str]) -> list[str]:
    """The first lines that fit in a result without a preview. The model reads on by line number."""
    sizes = accumulate(len(line.encode()) + 1 for line in lines)
    return [line for line, size in zip(lines, sizes, strict=True) if size <= PAGE_BYTES]
