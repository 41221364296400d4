"""`weebill predict`."""

from pathlib import Path

import click

from weebill.cli.startup import importing

__all__ = ["predict"]

SOME_SKIPPED = 3


@click.command()
@click.argument("audio", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path))
@click.option(
    "--model",
    required=True,
    metavar="BUNDLE",
    type=click.Path(path_type=Path),
    help="The bundle's folder, such as models/bundle.",
)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Where the tables go, in folders that mirror the recordings'.",
)
@click.option(
    "--format",
    type=click.Choice(["raven", "audacity", "csv"], case_sensitive=False),
    default="raven",
    show_default=True,
)
@click.option(
    "--scores",
    metavar="FILE.csv",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a score for each recording and label.",
)
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    help="One threshold for every label, in place of the bundle's.",
)
@click.option("--label", "labels", multiple=True, help="Report only this label. Repeat for more.")
def predict(
    audio: tuple[Path, ...],
    model: Path,
    out: Path,
    format: str,
    scores: Path | None,
    threshold: float | None,
    labels: tuple[str, ...],
) -> None:
    """Find the calls in recordings, or folders of them.

    Writes a table for each recording. Run again, it goes on where it stopped. The exit status is 3
    if any recording was skipped. Set WEEBILL_SCHEDULER to a Dask scheduler's address to use its
    cluster.
    """
    with importing():
        from weebill.inference.archive import predict_archive

    summary = predict_archive(
        audio, model, out, format=format, scores=scores, threshold=threshold, labels=labels
    )
    minutes, seconds = divmod(round(summary.seconds), 60)
    click.echo(
        f"Recordings: {summary.predicted:,} predicted, {summary.resumed:,} already done, "
        f"{len(summary.skipped):,} skipped.\n"
        f"Calls: {summary.calls:,} in {minutes // 60}:{minutes % 60:02}:{seconds:02} of audio. "
        f"The tables are in {click.format_filename(out)}"
    )
    if summary.skipped:
        raise click.exceptions.Exit(SOME_SKIPPED)
