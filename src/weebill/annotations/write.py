"""A table of events as a Raven, Audacity, CSV or DeepAcoustics file."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from weebill.annotations.events import COLUMNS
from weebill.annotations.recordings import base_name
from weebill.annotations.tables import write_table
from weebill.errors import WeebillError

__all__ = ["SUFFIXES", "write_events", "write_pieces"]

log = logging.getLogger(__name__)

# For a detector's files. An empty label track or CSV is known as a detector's by this name alone.
SUFFIXES = {
    "raven": ".selections.txt",
    "audacity": ".detections.txt",
    "csv": ".detections.csv",
    "mat": "_Detections.mat",
}

# A nanosecond is far below one sample, and rounding to it hides the noise of float sums.
_DECIMALS = {"start": 9, "end": 9, "low": 6, "high": 6, "score": 9}


def write_events(
    events: pd.DataFrame,
    target: Path | IO[str],
    format: str,
    *,
    seconds: Mapping[str, float] | None = None,
    rates: Mapping[str, float] | None = None,
    from_detector: bool = True,
) -> None:
    """Write `events` in one of the formats of `SUFFIXES`. Raven keeps any further columns.

    `seconds` has the recordings' lengths, in the order in which Raven is to open them, and `rates`
    their sample rates, for DeepAcoustics. Where one is unknown, the least that holds the
    recording's boxes stands in. An empty table is marked as a detector's if `from_detector`.
    """
    events = events.round(_DECIMALS).reset_index(drop=True)
    scored = from_detector if events.empty else bool(events["score"].notna().any())
    if format == "csv":
        write_table(events[COLUMNS], target)
    elif format == "raven":
        files = events["file"].unique()
        if len(files) > 1 and set(files) - set(seconds or ()):
            log.warning(
                "The recordings' lengths are not known, so in the Raven table File Offset is "
                "exact, and the cumulative times are not. --audio mends that."
            )
        write_table(_selections(events, _lengths(events, seconds), scored), target, separator="\t")
    elif format == "audacity":
        _write_track(events, target, scored)
    elif format == "mat":
        _write_mat(events, target, _lengths(events, seconds), rates or {})
    else:
        raise WeebillError(f"No format is named {format!r}. Choose from: {', '.join(SUFFIXES)}.")


def write_pieces(pieces: Iterable[pd.DataFrame], stream: IO[str], format: str) -> None:
    """Write a detector's events on one recording as they come, in one of the formats of text."""
    written = 0
    for piece in pieces:
        if piece.empty:
            continue
        events = piece.round(_DECIMALS)
        if format == "raven":
            table = _selections(events, _lengths(events, None), scored=True, first=written + 1)
            write_table(table, stream, separator="\t", header=not written)
        elif format == "csv":
            write_table(events, stream, header=not written)
        else:
            write_events(events, stream, format)
        written += len(events)
    if not written:
        write_events(piece, stream, format)


def _lengths(events: pd.DataFrame, known: Mapping[str, float] | None) -> dict[str, float]:
    codes, files = events["file"].array.factorize()
    last_ends = np.zeros(len(files))
    np.maximum.at(last_ends, codes, events["end"].to_numpy())
    lengths = dict(known or {})
    for file, end in zip(files.tolist(), np.ceil(last_ends).tolist(), strict=True):
        lengths.setdefault(file, end)
    return lengths


def _selections(
    events: pd.DataFrame, seconds: Mapping[str, float], scored: bool, first: int = 1
) -> pd.DataFrame:
    """Made from arrays: `predict` calls this for each recording, and Series are slow to make."""
    lengths = np.array(list(seconds.values()), float)
    origin_of = dict(zip(seconds, lengths.cumsum() - lengths, strict=True))
    codes, files = events["file"].array.factorize()
    origins = np.array([origin_of[file] for file in files.tolist()], float)[codes]
    start, end, low, high = (events[name].to_numpy() for name in ("start", "end", "low", "high"))
    columns = {
        "Selection": np.arange(len(events)) + first,
        "View": "Spectrogram 1",
        "Channel": 1,
        "Begin Time (s)": (start + origins).round(_DECIMALS["start"]),
        "End Time (s)": (end + origins).round(_DECIMALS["end"]),
        "Low Freq (Hz)": np.nan_to_num(low),
        "High Freq (Hz)": np.nan_to_num(high),
        "Begin File": np.array([base_name(file) for file in files.tolist()], object)[codes],
        "Begin Path": events["file"].array,
        "File Offset (s)": start,
        "Annotation": events["label"].array,
        "Score": events["score"].array,
    }
    if all(file == base_name(file) for file in seconds):
        del columns["Begin Path"]
    if not scored:
        del columns["Score"]
    further = {name: events[name].array for name in events.columns.tolist() if name not in COLUMNS}
    return pd.DataFrame(columns | further, copy=False)


def _write_track(events: pd.DataFrame, target: Path | IO[str], scored: bool) -> None:
    if (count := events["file"].nunique()) > 1:
        raise WeebillError(
            f"An Audacity label track holds one recording, and these events are from {count}. "
            "Choose the raven or csv format."
        )
    # The score goes in a fourth field, as BirdNET puts it, so that the label stays as it is.
    lines = events[["start", "end", "label", "score"] if scored else ["start", "end", "label"]]
    if events["low"].notna().any():
        bands = events[["low", "high"]].fillna(-1.0).set_axis(["end", "label"], axis=1)
        bands = bands.assign(start="\\", label=bands["label"].astype("str"))
        lines = pd.concat([lines.astype({"start": "str"}), bands]).sort_index(kind="stable")
    write_table(lines, target, separator="\t", header=False)


def _write_mat(
    events: pd.DataFrame,
    target: Path | IO[str],
    seconds: Mapping[str, float],
    rates: Mapping[str, float],
) -> None:
    from weebill.annotations.matlab import write_calls

    if not isinstance(target, Path):
        raise WeebillError("A MAT-file is not text, so it needs a file to go to: give --out.")
    least_rates = 2 * np.ceil(events.groupby("file")["high"].max().fillna(0.0))
    write_calls(events, target, seconds, {f: rates.get(f, least_rates.get(f, 0)) for f in seconds})
