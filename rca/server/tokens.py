"""What a token, or a sign-in made with one, allows."""

import base64
import hmac
import time
from typing import Literal

from rca.settings import Settings

Grant = Literal["ingest", "read", "admin"]

SESSION_COOKIE = "rca_session"
SESSION_SECONDS = 12 * 3600


class Tokens:
    def __init__(self, settings: Settings) -> None:
        self._grants: dict[bytes, set[Grant]] = {}
        kinds: tuple[tuple[Grant, ...], ...] = (("ingest",), ("read",), ("ingest", "read", "admin"))
        for tokens, grants in zip(
            (settings.ingest_tokens, settings.read_tokens, settings.admin_tokens), kinds, strict=True
        ):
            for token in tokens:
                self._grants.setdefault(token.get_secret_value().encode(), set()).update(grants)

    def grants_of(self, token: bytes) -> set[Grant]:
        return {
            grant for known, grants in self._grants.items() if hmac.compare_digest(known, token) for grant in grants
        }

    def grants_of_header(self, authorization: str) -> set[Grant]:
        scheme, _, credentials = authorization.partition(" ")
        if scheme.lower() != "basic":
            return self.grants_of(credentials.strip().encode()) if scheme.lower() == "bearer" else set()
        # Langfuse's clients can only send a key pair; the token goes in place of the secret key.
        try:
            return self.grants_of(base64.b64decode(credentials).partition(b":")[2])
        except ValueError:
            return set()

    def session(self, token: bytes) -> str:
        """A cookie value that proves the token without holding it, and dies with it."""
        return _signed(token, str(int(time.time()) + SESSION_SECONDS))

    def grants_of_session(self, cookie: str) -> set[Grant]:
        expires = cookie.partition(".")[0]
        for token, grants in self._grants.items():
            if hmac.compare_digest(_signed(token, expires).encode(), cookie.encode()) and int(expires) > time.time():
                return grants
        return set()


def _signed(token: bytes, expires: str) -> str:
    return f"{expires}.{hmac.new(token, f'session {expires}'.encode(), 'sha256').hexdigest()}"
