"""JSON: an object of arrays as CmdStan reads it, a list of records, or one record a line."""

from __future__ import annotations

import json
import re
from collections import Counter
from typing import Any

from tractable.data.dataset import Dataset
from tractable.data.memory import from_mapping, from_records
from tractable.errors import InputError


def read_json(text: str, source: str, *, by_line: bool = False) -> Dataset:
    """The data in a JSON file, or in a JSON Lines file if `by_line`."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            name = Counter(name for name, _ in pairs).most_common(1)[0][0]
            raise InputError(f"{source} defines '{name}' more than once.")
        return members

    if not text.strip():
        raise InputError(f"{source} is empty.")
    if "Inf" in text:  # CmdStan takes a bare Inf; the first branch passes over strings
        text = re.sub(r'("(?:[^"\\]|\\.)*")|\bInf\b', lambda match: match[1] or "Infinity", text)
    if by_line:
        text = "[" + re.sub(r"(?<=\})(?=\s*\n\s*\{)", ",", text) + "]"
    try:
        document = json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        found = text[error.pos :][:20]
        raise InputError(f"{source} is not valid JSON at {place}, before {found!r}: {error.msg}.") from None
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{source} has a number with thousands of digits.") from None
    if isinstance(document, dict):
        return from_mapping(document)
    if isinstance(document, list) and all(isinstance(record, dict) for record in document):
        return from_records(document)
    raise InputError(f'{source} must hold named values, as in {{"y": [1, 2]}} or [{{"y": 1}}, {{"y": 2}}].')
