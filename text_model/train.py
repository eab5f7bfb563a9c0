"""Trains the text model: python -m text_model.train [--audit]

With --audit it writes nothing, and prints the cross-validated accuracy and the examples that most need a second look.
"""

import hashlib
import sys
from collections import Counter

import numpy as np
from numpy import ndarray as Array
from scipy import optimize, sparse, special

from rca.verdicts.text_model.features import (
    CAUSES,
    END,
    KINDS,
    START,
    Words,
    context_of,
    kind_of,
    pairs_of,
    runs_of,
    scale_of,
)
from rca.verdicts.text_model.model import STEP, WEIGHTS, TextModel
from text_model.examples import CAUSE_LABELS, SUCCESS, Example, read_examples

SEED = 0
FOLDS = 4
SETTINGS = {
    "least_weight": 0.4,
    "failure_penalty": 0.2,
    "cause_penalty": 0.05,
    "group_scale": 0.5,
    "pair_scale": 1.5,
    "context_scale": 0.05,
    "noise_share": 0.3,
    "no_cause_share": 0.4,
    "rounds": 100,
}


def features_of(words: Words, exit_code: int) -> dict[str, float]:
    features: dict[str, float] = {}
    scale = scale_of(words)
    for names, share in ((words, 1.0), (pairs_of(words), 1.0), *map(runs_of, words)):
        for name in names:
            features[name] = features.get(name, 0) + share * scale
    return features | dict.fromkeys(context_of(words, exit_code), 1.0)


def digest_of(examples: list[Example]) -> str:
    """Changes with every example, setting and feature that the weights depend on."""
    digest = hashlib.sha256(repr((KINDS, CAUSES, SEED, SETTINGS)).encode())
    for number, example in enumerate(examples):
        readings = example.readings()
        digest.update(repr((example.label, kind_of(example.purpose), example.exit_code, readings)).encode())
        if number % 50 == 0:
            features = features_of(readings[0], example.exit_code)
            digest.update(repr([(name, round(value, 4)) for name, value in features.items()]).encode())
    return digest.hexdigest()


def train(examples: list[Example]) -> tuple[list[str], Array]:
    """The features' names, and their weights as `TextModel` takes them."""
    rows, owners, shares = [], [], []
    counts = {True: Counter(), False: Counter()}
    for example in examples:
        readings = [features_of(words, example.exit_code) for words in example.readings()]
        counts[example.failed].update(set().union(*readings))
        rows += readings
        owners += [example] * len(readings)
        shares += [1 / len(readings)] * len(readings)
    names = sorted(counts[True] + counts[False])
    in_failures, in_successes = (np.array([counts[failed][name] for name in names]) for failed in (True, False))
    table, share = _table(rows, names), np.array(shares)
    failed = np.array([owner.failed for owner in owners])
    is_context, is_run = (np.array([name.startswith(mark) for name in names]) for mark in "@~")

    # Features are scaled by how far they lean to either side, which keeps ordinary words from gathering weight.
    prior = share[failed].sum() / share[~failed].sum()
    leaning = np.abs(np.log((in_failures + 1.5 * prior) / (in_successes + 1.5) / prior)) + 0.1
    leaning *= np.where([" " in name for name in names], SETTINGS["pair_scale"], 1) * ~is_run
    noise, noise_kinds = _noise(examples)
    failure = _fit(
        sparse.vstack([table, _table(noise, names)], format="csr"),
        np.where(is_context, SETTINGS["context_scale"], leaning),
        np.eye(len(KINDS))[[*(kind_of(owner.purpose) for owner in owners), *noise_kinds]],
        np.eye(2)[[*failed.astype(int), *[0] * len(noise)]],
        np.append(share, [SETTINGS["noise_share"]] * len(noise)),
        SETTINGS["failure_penalty"],
    )

    # The cause never depends on the kind of tool, only on whether the model wrote the code that failed.
    failures = [owner for owner in owners if owner.failed]
    causes = np.array([CAUSE_LABELS.index(owner.label) for owner in failures])
    rarity = np.log(len(failures) / (in_failures + 1)) + 1
    cause = _fit(
        table[failed],
        np.where(is_context, SETTINGS["context_scale"], np.sqrt(rarity / rarity.mean())),
        np.eye(2)[[int(owner.purpose.runs_code) for owner in failures]],
        np.eye(len(CAUSES))[causes],
        share[failed] * np.where(causes == len(CAUSES) - 1, SETTINGS["no_cause_share"], 1),
        SETTINGS["cause_penalty"],
    )
    weights = np.hstack([(failure[..., 1] - failure[..., 0]).T, *cause]).astype(np.float32)
    kept = np.flatnonzero((np.abs(weights).max(1) >= SETTINGS["least_weight"]) | is_context)
    return [names[row] for row in kept], weights[kept]


def _noise(examples: list[Example]) -> tuple[list[dict[str, float]], Array]:
    """Words in no order, taught as successes, so that a text unlike every example is not taken for a failure."""
    random = np.random.default_rng(SEED)
    pool = np.array([word for example in examples for word in example.readings()[0][1:-1]], dtype=object)
    lengths = random.integers(3, 23, len(examples) // 2)
    rows = [features_of((START, *random.choice(pool, length), END), 0) for length in lengths]
    return rows, random.integers(len(KINDS), size=len(rows))


def _table(rows: list[dict[str, float]], names: list[str]) -> sparse.csr_array:
    column = {name: number for number, name in enumerate(names)}
    cells = [(value, at, column[name]) for at, row in enumerate(rows) for name, value in row.items() if name in column]
    values, *places = zip(*cells, strict=True)
    return sparse.csr_array((values, places), shape=(len(rows), len(names)))


def _fit(table: sparse.csr_array, scales: Array, groups: Array, wanted: Array, share: Array, penalty: float) -> Array:
    """Weights by group, feature and class. A group's are those of all groups, plus a smaller part of its own.

    Scaling a feature down holds its weight back. The scales are folded into the weights, so reading need not know them.
    """
    table, classes = table @ sparse.diags_array(scales), wanted.shape[1]
    own = [sparse.diags_array(members * SETTINGS["group_scale"]) @ table for members in groups.T]
    wide = sparse.hstack([table, *own], format="csr")
    wide.eliminate_zeros()
    weights, used = np.zeros((wide.shape[1], classes)), np.unique(wide.indices)
    wide = wide[:, used]

    def loss(flat: Array) -> tuple[float, Array]:
        logs = special.log_softmax(wide @ flat.reshape(-1, classes), axis=1)
        gradient = wide.T @ ((np.exp(logs) - wanted) * share[:, None])
        return penalty / 2 * flat @ flat - share @ (logs * wanted).sum(1), gradient.ravel() + penalty * flat

    options = {"maxiter": SETTINGS["rounds"], "maxcor": 5}
    found = optimize.minimize(loss, weights[used].ravel(), jac=True, method="L-BFGS-B", options=options)
    weights[used] = found.x.reshape(-1, classes)
    shared, *parts = weights.reshape(len(own) + 1, -1, classes)
    return (shared + SETTINGS["group_scale"] * np.array(parts)) * scales[:, None]


def answer(model: TextModel, example: Example) -> tuple[float, str, float]:
    """The chance of failure, and the label and confidence of the cause."""
    words = example.readings()[0]
    guess = model.cause(words, example.purpose.runs_code, example.exit_code)
    label = CAUSE_LABELS[CAUSES.index((guess.layer, guess.fault_type))]
    return model.failure_chance(words, kind_of(example.purpose)), label, guess.confidence


def audit(examples: list[Example]) -> None:
    folds = np.random.default_rng(SEED).integers(FOLDS, size=len(examples))
    doubts, detected, attributed = [], [], []
    for fold in range(FOLDS):
        model = TextModel(*train([one for one, at in zip(examples, folds, strict=True) if at != fold]))
        for example in (one for one, at in zip(examples, folds, strict=True) if at == fold):
            chance, label, confidence = answer(model, example)
            failed = example.failed
            detected.append((chance > 0.5) == failed)
            if not detected[-1]:
                doubts.append((abs(failed - chance), SUCCESS if failed else label, example))
            if failed:
                attributed.append(label == example.label)
                if detected[-1] and not attributed[-1]:
                    doubts.append((confidence, label, example))
    print(f"{len(examples)} examples: outcome right {np.mean(detected):.1%}, cause right {np.mean(attributed):.1%}")
    for doubt, label, example in sorted(doubts, key=lambda found: -found[0])[:200]:
        print(f"{example.place} {example.label}, not {label} ({doubt:.2f}) {example.tool}: {example.marked[:160]!r}")


def main() -> None:
    examples = read_examples()
    if sys.argv[1:] == ["--audit"]:
        return audit(examples)
    names, weights = train(examples)
    np.savez_compressed(
        WEIGHTS,
        names=np.frombuffer("\n".join(names).encode(), np.uint8),
        weights=np.asfortranarray(np.round(weights / STEP).astype(np.int16)),
        digest=digest_of(examples),
    )
    print(f"{len(examples)} examples, {len(names)} features, {WEIGHTS.stat().st_size // 1000} kB in {WEIGHTS}")


if __name__ == "__main__":
    main()
