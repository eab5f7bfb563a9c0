"""Says what the comparison of the three trained models and the untrained one shows."""

from typing import Literal

from msgspec.structs import astuple

from rca.training.evaluation.choice_test import size_warning
from rca.training.evaluation.scoring import Evaluation
from rca.training.formats import ABLATIONS

Conclusion = Literal["reasons help", "only negatives help", "no evidence"]

UNTRAINED = "untrained"
_SIGNIFICANT = 0.05


def conclude(evaluation: Evaluation) -> tuple[Conclusion, list[str]]:
    """The conclusion, and the sentences that explain it."""
    pairs = {(one.second, one.first): one for one in evaluation.comparisons}
    blind = max(astuple(evaluation.guessing))
    skilled = {name for name, score in evaluation.runs.items() if score.overall.low > blind}
    differing = {
        pair if one.difference > 0 else pair[::-1] for pair, one in pairs.items() if one.p_value < _SIGNIFICANT
    }
    # To beat a model that is worse than a guess shows no skill.
    wins = {(winner, loser) for winner, loser in differing if winner in skilled}
    conclusion: Conclusion
    if {("reasons", "negatives"), ("reasons", "positives")} <= wins:
        conclusion, first = "reasons help", "Reasons help: that set beats both of the others."
    elif ("negatives", "positives") in wins:
        conclusion = "only negatives help"
        first = "Only negatives help: they beat positives alone, and reasons are not shown to add to that."
    elif ("reasons", "positives") in wins:
        conclusion = "no evidence"
        first = "No evidence for either alone: the set with negatives and reasons beats positives, but not negatives."
    else:
        conclusion, first = "no evidence", "No evidence that negatives or reasons help."
    sentences = [first]
    for name in ABLATIONS:
        if better := [
            other for other in evaluation.runs if (other, name) in wins and other in (UNTRAINED, "positives")
        ]:
            sentences.append(f"Training on {name} does worse than {' and '.join(better)}.")
    if not skilled:
        sentences.append("No model is shown to beat guessing. Try a larger model or more steps.")
    elif not any(loser == UNTRAINED for _, loser in wins):
        sentences.append("No trained model is shown to beat the untrained one. Try more steps or more triplets.")
    if warning := size_warning(evaluation.runs[UNTRAINED].overall.total):
        sentences.append(warning)
    return conclusion, sentences
