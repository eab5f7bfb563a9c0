"""What every destination is given, gives back and raises. People read the errors, which must hold no secret."""

from abc import abstractmethod
from datetime import datetime
from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from rca.model.errors import RcaError
from rca.remediation.audience import WrittenWhere
from rca.remediation.records import Event

HttpUrl = Annotated[str, Meta(pattern=r"^https?://[^\s/]+\S*$")]
Token = Annotated[str, Meta(pattern=r"^[!-~]+\Z")]
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


class Notice(Struct, kw_only=True):
    """A finding as it leaves the service, already masked. Only `link` and the ids are free of text from traces."""

    id: str
    """The same across retries of one delivery."""
    event: Event | Literal["digest"]
    """A weekly digest takes the form of a finding that is told once and never ends."""
    finding_id: str
    episode: int
    detector: str
    subject: str
    service: str | None
    """This and `environment` are empty if the traces do not say, and None if the finding spans several."""
    environment: str | None
    severity: str
    state: str
    title: str
    summary: str
    body: str
    link: str
    labels: dict[str, str]
    """What to route and group by. They stay the same from a beginning to its end, whatever the finding becomes."""
    opened_at: datetime
    silenced_until: datetime | None

    @property
    def marker(self) -> str:
        return f"toolrca-{self.finding_id}"


class Receipt(Struct):
    reference: str = ""
    url: str = ""


class Refused(RcaError):
    """Trying again will not help until the settings change."""


class Gone(Refused):
    """The receiver asks never to be called again."""


class Missing(Refused):
    """The thing addressed does not exist."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class TryLater(RcaError):
    def __init__(self, message: str, *, seconds: float = 0, may_have_arrived: bool = False, status: int = 0) -> None:
        super().__init__(message)
        self.seconds = seconds
        self.may_have_arrived = may_have_arrived
        self.status = status


class Destination(Struct, tag_field="type", forbid_unknown_fields=True, kw_only=True):
    automatic: bool = True
    """Whether a `send` step that names no destination includes this one."""
    where: WrittenWhere = []
    digest: str = ""
    """When it gets the weekly digest, such as "monday 09:00", in UTC."""
    timeout_seconds: Annotated[float, Meta(gt=0, le=120)] = 15

    SETTLE_SECONDS: ClassVar[float] = 0
    """How long `find` may lag behind a create. With 0, `find` is never used and an unanswered create is repeated."""
    STARTS_JOBS: ClassVar[bool] = False
    """A job is started once an episode and followed with `progress`; anything else is made once and updated."""
    PAGES: ClassVar[bool] = False
    """It calls people until told to stop, so it hears of an acknowledgement and of an end, even in a silence."""
    REPEAT_SECONDS: ClassVar[float] = 0
    """How often `repeat` is called. With 0, it never is."""

    def __repr__(self) -> str:
        # The fields hold secrets.
        return f"<{type(self).__name__}>"

    @abstractmethod
    def create(self, notice: Notice) -> Receipt:
        """Deliver the first notice about a finding."""

    def find(self, notice: Notice, since: datetime) -> Receipt | None:
        """Look for what a create made when its reply was lost, by the notice's `marker`."""
        return None

    def update(self, receipt: Receipt, notice: Notice) -> str:
        """Deliver a later notice, and say what became of it."""
        self.create(notice)
        return "sent"

    def repeat(self, notices: list[Notice]) -> None:
        """Say again that these findings, of which it has heard, are not over."""

    def progress(self, receipt: Receipt) -> str | None:
        """How a job ended, or None while it runs."""
        return "sent"
