"""TF-IDF over character n-grams. It finds the product names and codes that an embedding blurs."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]+|[^\W{_UNSPACED}]+")


def count_ngrams(text: str) -> Counter[str]:
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return Counter(chain.from_iterable(map(_ngrams_of, words)))


@lru_cache(maxsize=8192)
def _ngrams_of(word: str) -> tuple[str, ...]:
    # Most Chinese and Japanese words are one or two characters long, with no space around them.
    text, sizes = (word, (1, 2)) if "\u3040" <= word[0] <= "\u9fff" else (f" {word} ", (3, 4, 5))
    return tuple(text[start : start + size] for size in sizes for start in range(len(text) - size + 1))


class NgramIndex:
    """An inverted index, so that a query visits only the documents that share an n-gram with it."""

    def __init__(self, documents: Sequence[Counter[str]], text_counts: Sequence[int]) -> None:
        """`text_counts` says how many texts each document was joined from."""
        self._size = len(documents)
        self._ids: dict[str, int] = {}
        ids = self._ids
        ngrams = np.fromiter((ids.setdefault(g, len(ids)) for document in documents for g in document), np.intp)
        counts = np.fromiter(chain.from_iterable(document.values() for document in documents), np.float64)
        owners = np.repeat(np.arange(self._size), [len(document) for document in documents])
        frequencies = np.bincount(ngrams, minlength=len(ids))
        self._rarity = np.log((self._size + 1) / (frequencies + 0.5))
        weights = (1 + np.log(counts)) * self._rarity[ngrams]
        lengths = np.sqrt(np.bincount(owners, weights**2, self._size))
        # Pivoted normalisation: plain cosine would penalise a tool with a wide vocabulary too much.
        spreads = lengths / np.sqrt(text_counts)
        pivot = np.median(spreads[spreads > 0]) if ids else 1.0
        weights *= np.sqrt(spreads / pivot)[owners] / lengths[owners]
        order = np.argsort(ngrams, kind="stable")
        self._owners, self._weights = owners[order], weights[order].astype(np.float32)
        self._frequencies, self._starts = frequencies, np.cumsum(frequencies) - frequencies

    def similarities(self, query: str) -> NDArray[np.float64]:
        known = [(self._ids[ngram], count) for ngram, count in count_ngrams(query).items() if ngram in self._ids]
        if not known:
            return np.zeros(self._size)
        ngrams, counts = np.array(known).T
        weights = (1 + np.log(counts)) * self._rarity[ngrams]
        weights /= np.linalg.norm(weights)
        lengths = self._frequencies[ngrams]
        # The positions of all these n-grams' postings, laid end to end.
        postings = np.repeat(self._starts[ngrams] - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
        products = self._weights[postings] * np.repeat(weights, lengths)
        return np.asarray(np.bincount(self._owners[postings], products, self._size), dtype=np.float64)
