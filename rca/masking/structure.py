"""Masks JSON values, and JSON inside their strings, so that each part keeps its type."""

import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from rca.masking.names import COLLECTIONS, Secrecy, secrecy
from rca.masking.shapes import SHAPE
from rca.masking.text import has_hint, without_credentials
from rca.masking.values import echoes, is_secret
from rca.model.spans import MASK

_PARTS = frozenset(("key", "value", "token", "pass", "line1", "line2", "line_1", "line_2", "number"))
"""Fields that say nothing themselves, and are whatever the object around them is."""
_CONTENT = re.compile(r"(?i)(?:parameter|string|secret|option)?_?value|text|input_text|keys")
_LABEL = re.compile(
    r"(?i)(?:parameter|field|option|header|input|key)?_?(?:name|key|type)|id|field|label|header|selector|css|xpath|locator"
    r"|element|target|placeholder"
)
_HEADER = re.compile(r"(?i)(?:proxy-)?authorization|(?:set-)?cookie|x-[\w-]+|api-key")
_IDENTITY_FIELD = re.compile(r"(?i)(?:user|session|conversation)[._]?id$|^rca\.dim\.")
_KEY = re.compile(SHAPE, re.ASCII)
_WORTH_SPLITTING = 1500
_MOST_KNOWN_SIZE, _LONGEST_KNOWN, _SIZE_OF_AN_ENTRY = 8 << 20, 1 << 20, 100

_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Masker:
    def __init__(
        self, in_text: Callable[[str], str], is_hidden: Callable[[str, object], bool], has_work: Callable[[str], bool]
    ) -> None:
        self._in_text, self._is_hidden, self._has_work = in_text, is_hidden, has_work
        self._known: dict[str, str] = {}
        self._known_size = 0

    def mask(self, value: Any, name: str = "") -> Any:
        if isinstance(value, str):
            if name == "url.query":
                return self._in_text(f"?{value}")[1:]
            if not value or not self._is_hidden(name, value):
                return self._text(value)
            return MASK
        if isinstance(value, dict):
            return {
                self._text(key) if isinstance(key, str) else key: self.mask(item, self._name(value, str(key), name))
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return self._items(value, name)
        if isinstance(value, int | float) and not isinstance(value, bool) and self._is_hidden(name, value):
            return type(value)(0)
        return value

    def _name(self, holder: dict[Any, Any], key: str, outer: str) -> str:
        """The name that tells what a field holds: in `{"name": "x-api-key", "value": ...}` it is not its own."""
        if _CONTENT.fullmatch(key) and len(holder) < 20:
            for field, label in holder.items():
                if isinstance(label, str) and _LABEL.fullmatch(str(field)):
                    if secrecy(label) > (Secrecy.POSSIBLE if "value" in key.lower() else Secrecy.LIKELY):
                        return label
                    if "password" in label.lower() and re.fullmatch("selector|css|xpath|locator|element", str(field)):
                        return "password"
                    if key == "value" and re.fullmatch("key[12]|primary|secondary", label):
                        return "account_key"
                    if key == "value" and self._is_hidden(label, "word"):
                        return label
        if key in ("data", "stringData") and holder.get("kind") == "Secret":
            return "secrets"
        if key == "key" and ("username" in holder or "login" in holder):
            return "user_key"
        if key in _PARTS and self._is_hidden(outer, "word"):
            return outer
        if secrecy(outer) < Secrecy.KEY or secrecy(key) >= Secrecy.LIKELY:
            return key
        if key in _PARTS:
            return "secret" if re.search("(?i)credential|auth|cookie|secret", outer) else outer
        return f"{outer}.{key}" if outer.lower().endswith(COLLECTIONS) else key

    def _items(self, items: Sequence[Any], name: str) -> list[Any]:
        if 1 < len(items) < 200 and name not in ("required", "enum") and all(isinstance(item, str) for item in items):
            if len(items) == 2 and _HEADER.fullmatch(items[0]):
                return [items[0], self.mask(items[1], items[0])]
            if any(item.startswith("-") for item in items):
                items = self._arguments(items)
        return [self.mask(item, name) for item in items]

    def _arguments(self, items: Sequence[str]) -> Sequence[str]:
        """A list of arguments is read as the command line that it stands for."""
        plain = [
            item if re.fullmatch(r"[^\s\"']+", item) else re.sub(r"[\s\"']", "_", item[:40]) or "_" for item in items
        ]
        masked = without_credentials(" ".join(plain)).split(" ")
        if len(masked) != len(items):
            return items
        return [
            new if old == item else MASK if new == MASK else item
            for item, old, new in zip(items, plain, masked, strict=True)
        ]

    def _text(self, text: str) -> str:
        """Keys, prompts, tool definitions and the messages of a history repeat, so each is masked once."""
        masked = self._known.get(text)
        if masked is None:
            masked = self._new_text(text)
            if self._known_size > _MOST_KNOWN_SIZE:
                self._known, self._known_size = {}, 0
            if len(text) < _LONGEST_KNOWN:
                self._known[text] = masked
                self._known_size += len(text) + _SIZE_OF_AN_ENTRY
        return masked

    def _new_text(self, text: str) -> str:
        """JSON text is masked as a structure, so that it is still JSON afterwards."""
        if not self._has_work(text):
            return text
        if messages := _long_list_of_objects(text):
            masked_messages = list(map(self._text, messages))
            return text if masked_messages == messages else f"[{','.join(masked_messages)}]"
        if text.lstrip().startswith(("{", "[", '"')):
            try:
                parsed = msgspec.json.decode(text)
                masked = self.mask(parsed)
            except (msgspec.DecodeError, RecursionError, UnicodeError):
                return self._in_text(text)
            return text if masked == parsed else msgspec.json.encode(masked).decode()
        return self._in_text(text)


def _long_list_of_objects(text: str) -> list[str]:
    """The JSON text of each object, or nothing if the text is anything else."""
    if len(text) < _WORTH_SPLITTING or not text.startswith("[{"):
        return []
    try:
        items = [str(item, "utf-8") for item in _split(text)]
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return []
    return items if all(item[0] == "{" for item in items) else []


def is_credential(name: str, value: object) -> bool:
    level = secrecy(name)
    if isinstance(value, str):
        return bool(level) and is_secret(value, level) and not echoes(name, value)
    return level == Secrecy.PASSWORD


_MASKER = Masker(without_credentials, is_credential, has_hint)


def mask_credentials(value: Any) -> Any:
    """Any JSON value or text without its credentials, each part keeping its JSON type."""
    masked = _MASKER.mask(value)
    if isinstance(value, dict):
        # Gateways use the API key as the user's id. One mask for all would make everybody one user.
        for name, item in value.items():
            is_identity = isinstance(item, str) and name in masked and _IDENTITY_FIELD.search(str(name))
            if is_identity and (masked[name] != item or _KEY.match(item)):
                fingerprint = hashlib.blake2b(item.encode(errors="replace"), digest_size=4).hexdigest()
                masked[name] = item if item.startswith(MASK) else MASK + fingerprint
    return masked


def stored_user_id(user_id: str) -> str:
    """The id as spans hold it: itself, or the mask and a fingerprint if it is a credential."""
    stored: str = mask_credentials({"user.id": user_id})["user.id"]
    return stored


def is_masked_number(name: str, value: object) -> bool:
    """Whether a stored field's value is what masking leaves of a number."""
    return type(value) in (int, float) and value == 0 and is_credential(name, value)
