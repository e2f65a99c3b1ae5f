"""Remarks on how a table was read. Those that say the same of several columns become one line."""

from collections.abc import Iterable
from dataclasses import dataclass

from rled.io.text import listed


@dataclass(frozen=True)
class Note:
    """An `example` quotes cells, so it is shown on the terminal and never in a report."""

    message: str
    column: str = ""
    example: str = ""


def merged(notes: Iterable[Note], with_examples: bool) -> list[str]:
    by_message: dict[str, list[Note]] = {}
    for note in notes:
        by_message.setdefault(note.message, []).append(note)
    lines = []
    for message, alike in by_message.items():
        columns = listed(dict.fromkeys(note.column for note in alike if note.column))
        line = f"{columns}: {message}" if columns else message
        lines.append(f"{line} (such as {alike[0].example})" if with_examples and alike[0].example else line)
    return lines
