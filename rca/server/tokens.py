"""What a token, or a sign-in made with one, allows."""

import base64
import hmac
import secrets
import time
from typing import Literal

import sqlalchemy as sa

from rca.settings import Settings
from rca.storage.state.checkpoints import checkpoints, get_checkpoint, set_checkpoint

Grant = Literal["ingest", "read", "admin"]

SESSION_COOKIE = "rca_session"
SESSION_SECONDS = 12 * 3600

_ENDED = "signed out "


class Tokens:
    def __init__(self, settings: Settings, state: sa.Engine) -> None:
        self._state = state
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
        return _signed(token, f"{int(time.time()) + SESSION_SECONDS}-{secrets.token_hex(16)}")

    def grants_of_session(self, cookie: str) -> set[Grant]:
        """Asks the state database each time, so that a sign-out through another process counts at once."""
        session = cookie.partition(".")[0]
        for token, grants in self._grants.items():
            if hmac.compare_digest(_signed(token, session).encode(), cookie.encode()):
                is_over = int(session.partition("-")[0]) <= time.time() or get_checkpoint(self._state, _ENDED + session)
                return set() if is_over else grants
        return set()

    def end_session(self, cookie: str) -> None:
        """Sign-outs are recorded, and sign-ins are not, so that people can still get in when the disk is full."""
        if not self.grants_of_session(cookie):
            return
        session = cookie.partition(".")[0]
        expired = checkpoints.c.name.startswith(_ENDED) & (checkpoints.c.value < str(int(time.time())))
        with self._state.begin() as connection:
            connection.execute(checkpoints.delete().where(expired))
            set_checkpoint(connection, _ENDED + session, session.partition("-")[0])


def _signed(token: bytes, session: str) -> str:
    """A session is named by the second when it expires and a random part."""
    return f"{session}.{hmac.new(token, f'sign-in {session}'.encode(), 'sha256').hexdigest()}"
