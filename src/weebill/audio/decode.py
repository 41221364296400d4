"""Recordings as mono float32 samples, full scale at 1, in blocks of bounded size.

Channels are averaged. Samples that are NaN or infinite become 0. A recording that was cut short
gives the audio that it holds. Every fault is an `AudioError`, which names the file and the cause.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from weebill.audio.resample import Samples, resampled
from weebill.audio.sound import AudioError, Sound, open_sound

__all__ = [
    "AudioError",
    "AudioInfo",
    "Samples",
    "array_blocks",
    "attempt",
    "probe",
    "read_blocks",
    "read_span",
]

Item = TypeVar("Item")
Result = TypeVar("Result")

_BLOCK_SAMPLES = 1 << 18
# Float files may be scaled like 32-bit integers. Beyond that, a sample's power could overflow.
_LOUDEST = 2.0**31
_NO_AUDIO = "it has a header but no audio"


@dataclass(frozen=True)
class AudioInfo:
    """A recording as stored. `seconds` is the audio that it holds, whatever its header claims."""

    rate: int
    channels: int
    seconds: float


def _block_frames(channels: int, source_rate: float, rate: float) -> int:
    return max(1, int(_BLOCK_SAMPLES * min(1 / channels, source_rate / rate)))


def _mono(block: NDArray[Any]) -> Samples:
    channels = block.shape[1]
    scale = 1 / channels
    if block.dtype.kind == "i":
        scale /= -np.iinfo(block.dtype).min
    elif not (block.min() >= -_LOUDEST and block.max() <= _LOUDEST):
        block = np.nan_to_num(block, posinf=0, neginf=0).clip(-_LOUDEST, _LOUDEST)
    samples = block[:, 0].astype(np.float32)
    for channel in range(1, channels):
        samples += block[:, channel]
    samples *= np.float32(scale)
    return samples


def _stored_blocks(sound: Sound, size: int, most: int = sys.maxsize) -> Iterator[NDArray[Any]]:
    """Blocks of `[frames, channels]`, each of which overwrites the last."""
    # libsndfile reads 16-bit samples in one call, but converts them 8 KB at a time.
    dtype = np.int16 if sound.subtype == "PCM_16" else np.float32
    buffer = np.empty((min(size, sound.frames), sound.channels), dtype)
    while most > 0 and len(block := sound.fill(buffer[:most])):
        most -= len(block)
        yield block


def _checked(path: Path, blocks: Iterable[NDArray[Any]]) -> Iterator[Samples]:
    fault: str | None = _NO_AUDIO
    for block in blocks:
        if fault:
            fault = None if np.isfinite(block).any() else "none of its samples is a number"
        yield _mono(block)
    if fault:
        raise AudioError(path, fault)


def attempt(function: Callable[[Item], Result], item: Item) -> Result | AudioError:
    """The result, or the fault as a value, so that one bad recording does not end a batch."""
    try:
        return function(item)
    except AudioError as error:
        return AudioError(error.path, error.reason)  # Without the buffers in its traceback.


def probe(path: Path) -> AudioInfo:
    """A recording's rate, channels and length. It is decoded only if its header is wrong."""
    with open_sound(path) as sound:
        frames = sound.frames if sound.ends_as_declared() else None
    if frames is None:
        with open_sound(path) as sound:
            frames = sum(map(len, _stored_blocks(sound, _BLOCK_SAMPLES // sound.channels)))
    if not frames:
        raise AudioError(path, _NO_AUDIO)
    return AudioInfo(sound.samplerate, sound.channels, frames / sound.samplerate)


def read_blocks(path: Path, rate: int) -> Iterator[Samples]:
    """The whole recording at `rate` Hz: at least one block, and none of them empty."""
    with open_sound(path) as sound:
        blocks = _stored_blocks(sound, _block_frames(sound.channels, sound.samplerate, rate))
        yield from resampled(_checked(path, blocks), sound.samplerate, rate)


def read_span(path: Path, start: float, end: float, rate: int | None = None) -> tuple[Samples, int]:
    """The part of `start` to `end` (s) that the recording has, and its rate (None: as stored)."""
    with open_sound(path) as sound:
        stored_rate = sound.samplerate
        rate = rate or stored_rate
        first, stop = (round(np.clip(t * stored_rate, 0, sound.frames / 1)) for t in (start, end))
        size = _block_frames(sound.channels, stored_rate, rate)
        blocks = _stored_blocks(sound, size, stop - first) if sound.skip_to(first) else ()
        pieces = resampled(map(_mono, blocks), stored_rate, rate)
        return np.concatenate([np.empty(0, np.float32), *pieces]), rate


def array_blocks(samples: NDArray[Any], source_rate: int, rate: int) -> Iterator[Samples]:
    """As `read_blocks`, for floats or signed integers in memory, `[frames, channels]`."""
    size = _block_frames(samples.shape[1], source_rate, rate)
    blocks = (samples[first : first + size] for first in range(0, len(samples), size))
    return resampled(map(_mono, blocks), source_rate, rate)
