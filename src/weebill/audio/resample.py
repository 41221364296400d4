"""Changing the sample rate of a stream, with soxr's high-quality filter.

soxr is slowest where it lowers a rate by a third, as from 48 to 32 kHz or from 384 to 256 kHz,
which is what most recordings need. There its filter is applied by batches of FFTs, which gives the
same samples to within float32's rounding, in two thirds of the time.
"""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
import soxr
from numpy.typing import NDArray

from weebill.audio.windows import window_blocks

__all__ = ["Samples", "resampled"]

Samples = NDArray[np.float32]

# A window, and the ends of it that the filter wraps around, before and after resampling.
_WINDOW_IN, _WINDOW_OUT = 3072, 2048
_MARGIN_IN, _MARGIN_OUT = 144, 96


@cache
def _gains() -> NDArray[np.complex64]:
    """What soxr does to each bin of a window's spectrum. It passes nothing above these."""
    impulse = np.zeros(_WINDOW_IN)
    impulse[_WINDOW_IN // 2] = 1
    spectrum = np.fft.rfft(np.fft.ifftshift(soxr.resample(impulse, 3, 2)))
    return np.asarray(spectrum.real, np.complex64)


def _filtered(windows: Samples) -> Samples:
    from scipy.fft import irfft, rfft  # Most who import this module only read headers.

    gains = _gains()
    spectra = rfft(windows)[:, : len(gains)] * gains
    samples: Samples = irfft(spectra)[:, _MARGIN_OUT:-_MARGIN_OUT].ravel()
    return samples


def _two_thirds(blocks: Iterable[Samples]) -> Iterator[Samples]:
    given = made = 0

    def counted() -> Iterator[Samples]:
        nonlocal given
        for block in blocks:
            given += len(block)
            yield block

    hop = _WINDOW_IN - 2 * _MARGIN_IN
    for windows in window_blocks(counted(), _WINDOW_IN, hop, _MARGIN_IN, fill=0):
        if len(samples := _filtered(windows)[: round(given * 2 / 3) - made]):
            made += len(samples)
            yield samples


def _any_ratio(blocks: Iterable[Samples], source_rate: float, rate: float) -> Iterator[Samples]:
    resampler = soxr.ResampleStream(source_rate, rate, 1)
    given = made = 0
    for block in blocks:
        given += len(block)
        if len(samples := resampler.resample_chunk(block)):
            made += len(samples)
            yield samples
    if len(samples := resampler.resample_chunk(np.empty(0, np.float32), last=True)):
        yield samples
    elif given and not made:
        yield np.zeros(1, np.float32)  # Under half a sample long at the new rate.


def resampled(blocks: Iterable[Samples], source_rate: float, rate: float) -> Iterator[Samples]:
    """Mono blocks at `rate` Hz. None is empty, and there is one at least if any sample came."""
    if source_rate == rate:
        return iter(blocks)
    if 2 * source_rate == 3 * rate:
        return _two_thirds(blocks)
    return _any_ratio(blocks, source_rate, rate)
