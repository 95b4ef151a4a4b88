"""`acan review`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acan_data.boxes import Box
from acan_data.errors import AcanError
from acan_train.cli.arguments import Cache, Fps, MovedData, Region, video_files


def review(
    places: Annotated[
        list[str],
        Argument(
            metavar="RUN | [MODEL] VIDEO...",
            help="A finished run. Or videos and folders of them, with any model first.",
        ),
    ],
    data: MovedData = None,
    out: Annotated[Path | None, Option(help="For videos: where the page goes. By default, review.html.")] = None,
    region: Region = None,
    fps: Fps = None,
    recipe: Annotated[str | None, Option(help="For videos without a model: whose encoders group them.")] = None,
    cache: Cache = None,
) -> None:
    """Write review.html, a page for watching events, checking a model's answers and labelling a few."""
    from acan_data.sources.discovery import is_video
    from acan_train.models.folder import WEIGHTS, locate_model

    first, *others = map(Path, places)
    is_a_run = (first / "run.json").is_file()
    has_a_model = (
        is_a_run
        or (first / WEIGHTS).is_file()
        or (first / "model" / WEIGHTS).is_file()
        or (others and not first.exists() and not is_video(first))
    )
    if has_a_model and not others:
        if out or region or fps or recipe:
            raise AcanError("--out, --region, --fps and --recipe are for reviewing videos, and none are named.")
        if not (first / "metrics.json").is_file():
            raise AcanError(f"{first} is not a finished run.")

        from acan_train.review.subjects import review_run
        from acan_train.runs.folder import RunFolder

        page = review_run(RunFolder(first), data, cache)
    else:
        if data or (recipe and has_a_model):
            raise AcanError("--data is for reviewing a run, and --recipe for videos without a model.")
        model, videos = (locate_model(places[0]), others) if has_a_model else (None, [first, *others])
        files, watched = video_files(videos), Box.typed(region)

        from acan_train.review.subjects import review_videos

        page = review_videos(model, files, out or Path("review.html"), recipe or "default", watched, fps, cache)
    print(f"Wrote {page}. Open it in a browser.")
