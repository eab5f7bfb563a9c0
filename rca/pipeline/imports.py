"""Keeps pandas, which only the Python API needs, out of the service's own processes."""

import sys


class _NoPandas:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The service runs without pandas.", name=name)


def refuse_pandas() -> None:
    """pyarrow would import it just to recognise its types, which takes a quarter of a second and 40 MB a process."""
    sys.meta_path.insert(0, _NoPandas)
