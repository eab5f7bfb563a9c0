"""A comparison in words, for the terminal, a pull request and the page alike."""

from collections.abc import Callable

from rca.analysis.comparison.compare import Comparison, ProblemChange, ToolChange
from rca.analysis.comparison.statistics import RATE_MARGIN, Change
from rca.analysis.sentence import percentage
from rca.analysis.translation import translate

_MOST_NAMED = 3


def headline(comparison: Comparison, language: str = "en", quoted: Callable[[str], str] = str) -> str:
    def t(english: str, **values: object) -> str:
        return translate(language, english, **values)

    def changes(reading: str) -> str:
        found: list[tuple[str, Change]] = []
        for row in comparison.tools:
            name = quoted(tool_label(row))
            if row.rate.reading == reading:
                found.append((name, row.rate))
            else:
                moved = [(layer, change) for layer, change in row.layers.items() if change.reading == reading]
                found += [(t("{tool} in the {layer} layer", tool=name, layer=layer), each) for layer, each in moved]
        for name, change in ((t("made-up tools"), comparison.made_up_tools), (t("all tools"), comparison.rate)):
            found += (
                [(name, change)] if change.reading == reading and (not found or change is not comparison.rate) else []
            )
        parts = [
            t("{name} from {before} to {after}", name=name, before=rate(change.before), after=rate(change.after))
            if change.before is not None
            else t("{name}, which is new, at {after}", name=name, after=rate(change.after))
            for name, change in found[:_MOST_NAMED]
        ]
        return "; ".join(parts + [t("{count} more", count=len(found) - _MOST_NAMED)] * (len(found) > _MOST_NAMED))

    overall = comparison.rate
    if comparison.verdict == "regression":
        return t("Regression. Failures rose: {changes}.", changes=changes("higher"))
    if comparison.verdict == "improvement":
        return t("Improvement. Failures fell: {changes}.", changes=changes("lower"))
    if overall.before is None:
        return t("Too few turns to tell: no tool was used on both sides.")
    values = {"before": rate(overall.before), "after": rate(overall.after)}
    if comparison.verdict == "no_change":
        return t("No regression. For the tools on both sides, the failure rate was {before} and is {after}.", **values)
    return t(
        "Too few turns to tell. For the tools on both sides, the failure rate was {before} and is {after}, but a "
        "change of {margin} points cannot be ruled out.",
        margin=round(100 * RATE_MARGIN),
        **values,
    )


def tool_label(row: ToolChange | ProblemChange) -> str:
    return " · ".join(filter(None, (*row.where.values(), row.tool or "(unnamed)")))


def rate(value: float | None) -> str:
    return "–" if value is None else percentage(round(value, 9))


def amount(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def points(change: Change) -> str:
    """The change of a rate and its interval, in percentage points."""
    if change.before is None or change.after is None or change.low is None or change.high is None:
        return "–"
    return f"{100 * (change.after - change.before):+.1f} ({100 * change.low:+.1f} … {100 * change.high:+.1f})"


def reading(change: Change) -> str:
    """The English for a rate's reading."""
    if change.reading == "unclear" and (change.before is None) != (change.after is None):
        return "only after" if change.before is None else "only before"
    return {"higher": "worse", "lower": "better", "same": "same", "unclear": "too few to tell"}[change.reading]
