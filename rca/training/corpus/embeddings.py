"""Turns tool definitions into unit vectors, and says which similarities make a distractor."""

import zlib
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rca.model.errors import BadInput, Unavailable
from rca.model.text import digest
from rca.training.cache import Cache
from rca.training.records import DIFFICULTIES, Difficulty
from rca.training.words import content_words

Vectors = NDArray[np.float32]
Embedder = Callable[[Sequence[str]], Vectors]

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
LEXICAL = "lexical"


class Bands(Struct, frozen=True):
    """The range of similarity, `low` to `high`, that makes a distractor, cut into easy, medium and hard."""

    low: float = 0.6
    medium: float = 0.7
    hard: float = 0.8
    high: float = 0.9

    @classmethod
    def parse(cls, text: str) -> "Bands":
        try:
            low, medium, hard, high = map(float, text.split(","))
        except ValueError as error:
            raise BadInput(f"The bands {text!r} are not four numbers. Write them like 0.6,0.7,0.8,0.9.") from error
        if not -1 <= low < medium < hard < high <= 1:
            raise BadInput(f"The bands {text!r} must rise and lie from -1 to 1, like 0.6,0.7,0.8,0.9.")
        return cls(low, medium, hard, high)

    def grade(self, similarity: float) -> Difficulty:
        return DIFFICULTIES[(similarity >= self.medium) + (similarity >= self.hard)]


LEXICAL_BANDS = Bands(0.25, 0.4, 0.55, 0.8)


def _unit(vectors: Vectors) -> Vectors:
    unit: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-9))
    return unit


def embed_lexically(texts: Sequence[str]) -> Vectors:
    """Embed texts by hashing their words, which needs no model but cannot recognise synonyms."""
    vectors = np.zeros((len(texts), 2048), dtype=np.float32)
    for row, text in enumerate(texts):
        vectors[row, [zlib.crc32(word.encode()) % vectors.shape[1] for word in content_words(text)]] = 1
    return _unit(vectors)


class ModelEmbedder:
    """A model that fastembed knows, or a Hugging Face repository with `onnx/model.onnx` (mean pooling)."""

    def __init__(self, name: str, cache: Cache) -> None:
        self._name, self._cache = name, cache

    def __call__(self, texts: Sequence[str]) -> Vectors:
        stored = {text: self._cache.get(self._key(text)) for text in texts}
        missing = [text for text, vector in stored.items() if vector is None]
        if missing:
            # One at a time: padding to a batch's length changes the last digits, and with them a seeded export.
            for text, vector in zip(missing, self._model.embed(missing, batch_size=1), strict=True):
                stored[text] = encoded = np.asarray(vector, dtype=np.float32).tobytes()
                self._cache.put(self._key(text), encoded)
        return _unit(np.array([np.frombuffer(stored[text] or b"", dtype=np.float32) for text in texts]))

    def _key(self, text: str) -> str:
        return digest("embedding", self._name, text)

    @cached_property
    def _model(self) -> Any:
        try:
            from fastembed import TextEmbedding
            from fastembed.common.model_description import ModelSource, PoolingType
        except ImportError as error:
            raise BadInput(
                f"Embedding models need the `embeddings` extra. Install it, or pass --embedding {LEXICAL}."
            ) from error
        if self._name.lower() not in {known["model"].lower() for known in TextEmbedding.list_supported_models()}:
            # fastembed only reports `dim`; the vectors have the model's own length.
            TextEmbedding.add_custom_model(self._name, PoolingType.MEAN, True, ModelSource(hf=self._name), dim=384)
        try:
            return TextEmbedding(self._name)
        except (ValueError, OSError) as error:
            raise Unavailable(
                f"The embedding model {self._name} cannot be loaded ({error}). "
                f"Check its name and the network, or pass --embedding {LEXICAL}."
            ) from error
