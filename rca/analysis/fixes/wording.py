"""Puts a fix into words, without personal data."""

from collections.abc import Sequence
from typing import Any

from rca.analysis.translation import translate
from rca.masking import mask_personal
from rca.model.fixes import Fix, Sentence

MAX_VALUE = 400


def say(text: str, /, **values: str | int) -> Sentence:
    shown = {name: f"{it:,}" if isinstance(it, int) else mask_personal(it)[:MAX_VALUE] for name, it in values.items()}
    return Sentence(text, shown)


def fix_of(kind: str, sentences: Sequence[Sentence], **details: Any) -> Fix:
    summary = " ".join(translate("en", sentence.text, **sentence.values) for sentence in sentences)
    return Fix(kind=kind, summary=summary, sentences=sentences, **details)


def seconds(milliseconds: float) -> str:
    return f"{float(f'{milliseconds / 1000:.3g}'):g} s"
