"""The shipped weights, and the training that makes them."""

import numpy as np
import pytest

from rca.verdicts.text_model.features import KINDS, kind_of, words_of
from rca.verdicts.text_model.model import WEIGHTS, TextModel, shipped_model
from text_model.examples import SUCCESS, read_examples
from text_model.train import answer, digest_of, features_of, train


@pytest.fixture(scope="module")
def examples():
    return read_examples()


def test_the_shipped_weights_belong_to_the_examples_and_the_features(examples):
    with np.load(WEIGHTS) as stored:
        assert str(stored["digest"]) == digest_of(examples), "train it again: python -m text_model.train"
    answers = [(example.label, *answer(shipped_model(), example)) for example in examples[::20]]
    assert np.mean([label == (cause if chance > 0.5 else SUCCESS) for label, chance, cause, _ in answers]) > 0.95


def test_no_example_is_there_twice(examples):
    assert len({(example.tool, example.marked) for example in examples}) == len(examples)


def test_training_repeats_and_reading_computes_what_was_trained(examples):
    few = examples[::100]
    names, weights = train(few)
    assert np.array_equal(weights, train(few)[1])
    model, rows = TextModel(names, weights), dict(zip(names, weights, strict=True))
    for example in examples[7::500]:
        words, kind = example.readings()[0], kind_of(example.purpose)
        scores = sum(rows[name] * value for name, value in features_of(words, 0).items() if name in rows)
        assert model.failure_chance(words, kind) == pytest.approx(1 / (1 + np.exp(-scores[kind])), abs=1e-4)
        odds = np.exp(scores[len(KINDS) :].reshape(2, -1)[0])
        assert model.cause(words, False, 0).confidence == pytest.approx(odds.max() / odds.sum(), abs=0.006)


def test_the_model_runs_once_for_a_template_and_reads_a_bounded_part():
    model = shipped_model()
    before = model.cause.cache_info().misses
    for number in range(1000, 1020):
        model.cause(words_of(f"Quay {number} shut at https://example.com/{number} by /srv/{number}/a.txt"), False, 0)
    assert model.cause.cache_info().misses == before + 1
    assert len(words_of("a " * 1_000_000)) < 200
