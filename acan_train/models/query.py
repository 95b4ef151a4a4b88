"""The flags of `acan predict` that decide its answers."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass, field
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil.tz import tzlocal

from acan_data.boxes import Box
from acan_data.errors import AcanError
from acan_data.loading.files import FileReader, Place
from acan_data.spans import Windows, checked_rate, later
from acan_data.video.motion.events import EventRules
from acan_train.models.config import ModelConfig


@dataclass(frozen=True)
class Query:
    unknown_above: float | None = None
    window: float | None = None
    fps: float | None = None
    min_confidence: float = 0
    start_time: InitVar[datetime | str | None] = None
    region: InitVar[str | Sequence[int] | None] = None
    workers: int | None = None
    """How many videos are decoded at once."""
    began: datetime | Literal["now"] | None = field(init=False)
    watched: Box | None = field(init=False)

    def __post_init__(self, start_time: datetime | str | None, region: str | Sequence[int] | None) -> None:
        if not 0 <= self.min_confidence <= 1:
            raise AcanError(f"min_confidence is a number from 0 to 1, not {self.min_confidence}.")
        vars(self).update(fps=checked_rate(self.fps), began=_as_time(start_time), watched=Box.typed(region))

    def reader_for(self, config: ModelConfig, as_recordings: bool) -> FileReader:
        if self.unknown_above is not None and not config.knows_source:
            raise AcanError("This model is of an earlier release, and cannot tell unfamiliar videos. Train it again.")
        if self.watched and not config.skips_stillness:
            raise AcanError(
                "--region says where to look for motion, but this model classifies every window: it has a class in "
                "which nothing moves, or is of an earlier release."
            )
        lengths = {} if self.window is None else Windows.of(self.window).model_dump()
        windows = config.windows.model_copy(update=lengths | ({"above": 0} if as_recordings else {}))
        events = EventRules(windows, self.watched, self.window is None) if config.skips_stillness else None
        return FileReader(config.shape, config.test_clips, config.scaling, windows, self.fps, events)

    def start_of(self, file: Place) -> datetime | None:
        """`now` is when the first frame arrived, which may be long after the command began."""
        began = datetime.fromtimestamp(file.first_seen, tzlocal()) if self.began == "now" else self.began
        return later(began, file.offset) if isinstance(began, datetime) else file.began


def _as_time(given: datetime | str | None) -> datetime | Literal["now"] | None:
    if given is None or type(given) is datetime:
        return given
    if isinstance(given, datetime):  # pandas has a kind of its own.
        return datetime.combine(given.date(), given.timetz())
    if (text := str(given).strip()).lower() == "now":  # NumPy's times print in ISO format.
        return "now"
    time, _, zone = text.rpartition(" ")
    try:
        return (
            datetime.fromisoformat(time).replace(tzinfo=ZoneInfo(zone))
            if zone[:1].isalpha()
            else datetime.fromisoformat(text)
        )
    except (ValueError, OSError, ZoneInfoNotFoundError):
        raise AcanError(
            f'A start time is `now`, or a date and time like "2026-03-01 22:00:00", which may end in a zone like '
            f"Europe/Berlin. Not {text!r}."
        ) from None
