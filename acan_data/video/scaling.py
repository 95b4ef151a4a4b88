"""The size at which a video's pictures are stored, and so the one through which prediction has to take them too."""

from typing import Self

from pydantic import BaseModel, PositiveInt


class Scaling(BaseModel, frozen=True):
    """A whole short video keeps its size up to a short side of `kept_up_to`. All else is scaled down to `short_side`.

    Standard definition can mostly be copied, which is free. What has to be re-encoded is stored about as large as
    encoders read it: at 576 there would be five times the pixels to encode and store.
    """

    kept_up_to: PositiveInt = 576
    short_side: PositiveInt = 256

    @classmethod
    def to(cls, short_side: int) -> Self:
        return cls(kept_up_to=short_side, short_side=short_side)

    def shape(self, height: int, width: int, is_short_and_whole: bool) -> tuple[int, int]:
        if min(height, width) <= (self.kept_up_to if is_short_and_whole else self.short_side):
            return height, width
        scale = self.short_side / min(height, width)
        return 2 * round(height * scale / 2), 2 * round(width * scale / 2)


DEFAULT_SCALING = Scaling()
