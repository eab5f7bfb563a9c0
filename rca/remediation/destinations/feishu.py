"""A custom bot in a Feishu or Lark group. Apprise can reach one too, but cannot sign its messages."""

import base64
import hmac
import time
from typing import Any

import httpx
import msgspec

from rca.remediation.destinations.base import Destination, HttpUrl, Notice, Receipt, Refused, Token, TryLater
from rca.remediation.destinations.http import exchange, parsed
from rca.remediation.destinations.messages import CAUSE_LIMIT, chat_body, chat_title
from rca.remediation.destinations.text import printable, shorten

THROTTLED = 11232
THROTTLE_SECONDS = 60

_REMEDIES = {
    19001: "check the bot's webhook address in `url`",
    19021: "give the bot's signing key as `secret`, and check this machine's clock",
    19022: "add this machine's address to the bot's IP allowlist",
    19024: "make `incidents`, which is in every finding's link, and `Digest` keywords of the bot",
}


class _BotReply(msgspec.Struct):
    code: int
    msg: str = ""


class Feishu(Destination, tag="feishu", kw_only=True):
    url: HttpUrl
    secret: Token | None = None

    def create(self, notice: Notice) -> Receipt:
        text = f"{chat_title(notice)}\n{chat_body(notice)}"
        message: dict[str, Any] = {"msg_type": "text", "content": {"text": text}}
        if self.secret:
            # Feishu makes the key from the time and the secret, and signs an empty message with it.
            timestamp = str(int(time.time()))
            signature = hmac.digest(f"{timestamp}\n{self.secret}".encode(), b"", "sha256")
            message |= {"timestamp": timestamp, "sign": base64.b64encode(signature).decode()}
        reply = exchange("POST", self.url, timeout=self.timeout_seconds, secret=None, check=self._check, json=message)
        # A 200 from anything but a bot has delivered nothing.
        parsed(reply, _BotReply)
        return Receipt()

    def _check(self, reply: httpx.Response) -> None:
        """The verdict is a code in the body, whatever the status."""
        try:
            said = msgspec.json.decode(reply.content, type=_BotReply)
        except msgspec.DecodeError:
            return
        if said.code == 0:
            return
        token = self.url.rstrip("/").rpartition("/")[2]
        cause = f"Feishu answered {said.code}, {shorten(printable(said.msg.replace(token, '…')), CAUSE_LIMIT)}"
        if said.code in _REMEDIES:
            raise Refused(f"{cause}; {_REMEDIES[said.code]}")
        raise TryLater(cause, seconds=THROTTLE_SECONDS if said.code == THROTTLED else 0)
