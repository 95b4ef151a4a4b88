"""Commands that fetch, check, show and share datasets."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acan_data.errors import AcanError, unknown
from acan_train.cli.arguments import Public, RepoId

Data = Annotated[str, Argument(help="A built dataset's folder, or its Hub id.")]


def download(
    dataset: Annotated[str, Argument(help="ucf101, hmdb51, arid, or a benchmark's name for all that it needs.")],
    out: Annotated[Path, Option(help="The folder for the archives and split files.")],
) -> None:
    """Fetch the public raw files, resuming a cut download and checking checksums."""
    from acan_data.benchmarks.catalogue import ARID_REQUEST, PUBLIC_FILES
    from acan_data.benchmarks.definitions import BENCHMARKS
    from acan_data.system.download import Unreachable
    from acan_data.system.ownership import require_writable

    if dataset not in PUBLIC_FILES | BENCHMARKS:
        raise unknown("dataset", dataset, PUBLIC_FILES | BENCHMARKS)
    raws = BENCHMARKS[dataset].raws if dataset in BENCHMARKS else [dataset]
    if "arid" in raws:
        print(ARID_REQUEST)
    require_writable(out)
    problems = []
    for file in (file for raw in raws for file in PUBLIC_FILES[raw]):
        try:
            for path in file.fetch_or_substitute(out):
                print(f"{path} is here and has the right checksum.")
        except Unreachable as error:  # One host's failure need not hold up the others.
            problems.append(str(error))
    if problems:
        raise AcanError("\n".join(problems))


def verify(data: Data) -> None:
    """Check checksums, counts, colour statistics and repeated videos."""
    from acan_data.store import verify as checks
    from acan_data.store.dataset import open_dataset

    dataset = open_dataset(data)
    for repeat in checks.verify(dataset):
        print(f"Note: {repeat}.")
    clips = sum(summary.clips for *_, summary in dataset.manifest.splits())
    print(f"{data} is intact: {clips} clips in {len(dataset.manifest.files)} files.")
    print_partial(dataset.manifest.partial)


def inspect(
    data: Data,
    sheet: Annotated[Path | None, Option(help="The PNG to write. By default NAME-contact-sheet.png, here.")] = None,
) -> None:
    """Print counts and colour statistics, and write a contact sheet of the domains side by side."""
    from rich.console import Console

    from acan_data.store.dataset import open_dataset
    from acan_data.store.inspection import claim_sheet, colour_table, count_table, write_contact_sheet

    sheet = sheet or Path(f"{Path(data).resolve().name}-contact-sheet.png")
    claim_sheet(sheet)
    dataset = open_dataset(data)
    Console().print(count_table(dataset.manifest), colour_table(dataset.manifest))
    print_partial(dataset.manifest.partial)
    write_contact_sheet(dataset, sheet)
    print(f"The contact sheet is {sheet}.")


def publish(data: Data, repo_id: RepoId, public: Public = False) -> None:
    """Verify a dataset and upload it to the Hub."""
    from acan_data.store import publish as uploads
    from acan_data.store.dataset import open_dataset

    print(f"Published {repo_id} at revision {uploads.publish(open_dataset(data), repo_id, public=public)}.")


def print_partial(reasons: list[str]) -> None:
    for reason in reasons:
        print(f"Partial: {reason}.")
