"""Turns texts into unit vectors, keeping those of tools on disk."""

import hashlib
import logging
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rca_sdk.errors import SetupError

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Embed = Callable[[list[str]], Iterable[Any]]
Vectors = NDArray[np.float32]

logger = logging.getLogger("rca_sdk")


def load_model(name: str) -> Embed:
    try:
        from fastembed import TextEmbedding
    except ModuleNotFoundError as error:
        raise SetupError.missing_extra(error) from error
    try:
        # More threads save little on one short query, and triple its time when the agent keeps a core busy.
        model = TextEmbedding(name, threads=1)
    except Exception as error:
        raise SetupError(
            f"The embedding model {name} could not be loaded. Choose another with model=, or pass embed=. "
            f"Cause: {error}"
        ) from error
    # A batch is padded to its longest text, so small batches are faster on a CPU.
    return lambda texts: model.embed(texts, batch_size=8)


def default_model() -> tuple[Embed, str | None, str]:
    """The model, its name and no problem, or else vectors of zero and why: an agent must start without a network."""
    try:
        return load_model(DEFAULT_MODEL), DEFAULT_MODEL, ""
    except SetupError as error:
        if isinstance(error.__cause__, ModuleNotFoundError):
            raise
        problem = f"Only n-grams are matched, so queries must be in the tools' language. {error}"
        logger.warning("%s", problem)
        return lambda texts: [[0.0]] * len(texts), None, problem[:500]


def unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)


class Embedder:
    """`model` names the cache on disk. Without a name there is none, since two models' vectors could be mixed."""

    def __init__(self, embed: Embed, model: str | None, folder: Path) -> None:
        self._embed = embed
        self._model = model
        self._file = folder / "vectors.sqlite"
        self._known: dict[str, Vectors] = {}

    def fresh(self, texts: list[str]) -> Vectors:
        """Embeds texts without writing them to disk, since queries are the users' own words."""
        vectors = np.asarray(list(self._embed(texts)), dtype=np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise SetupError(
                f"embed must return one vector of finite numbers for each text; "
                f"for {len(texts)} texts it gave the shape {vectors.shape}."
            )
        return unit(vectors)

    def kept(self, texts: list[str]) -> Vectors:
        known = {text: self._known[text] for text in texts if text in self._known}
        known |= self._read([text for text in texts if text not in known])
        if missing := sorted(set(texts) - known.keys(), key=lambda text: (len(text), text)):
            computed = dict(zip(missing, self.fresh(missing), strict=True))
            self._write(computed)
            known |= computed
        if len({len(vector) for vector in known.values()}) > 1:
            raise SetupError(f"The vectors kept for {self._model} have another length. Give the new model a new name.")
        self._known = known
        return np.stack([known[text] for text in texts])

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(f"{self._model}\0{text}".encode(errors="replace")).digest()

    def _open(self) -> sqlite3.Connection:
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = sqlite3.connect(self._file)
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
        return database

    def _read(self, texts: list[str]) -> dict[str, Vectors]:
        found: dict[str, Vectors] = {}
        if self._model:
            try:
                with closing(self._open()) as database:
                    for text in texts:
                        for (vector,) in database.execute(
                            "SELECT vector FROM vectors WHERE key = ?", [self._key(text)]
                        ):
                            found[text] = np.frombuffer(vector, np.float32)
            except (OSError, sqlite3.Error) as error:
                logger.warning("Cannot read %s, so tools are embedded again: %s", self._file, error)
        return found

    def _write(self, vectors: dict[str, Vectors]) -> None:
        if self._model:
            rows = [(self._key(text), vector.tobytes()) for text, vector in vectors.items()]
            try:
                with closing(self._open()) as database, database:
                    database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
            except (OSError, sqlite3.Error) as error:
                logger.warning("Cannot keep vectors in %s: %s", self._file, error)
