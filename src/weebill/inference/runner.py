"""The one way that a `.tflite` model is run: by parity, scoring, deployment and `predict`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import ArrayLike, NDArray

from weebill.audio.frontend import BANDS
from weebill.errors import WeebillError
from weebill.inference.bundle import MODEL_FILE, SETTINGS_FILE, load_bundle

__all__ = ["Detector", "Runner"]

Features = NDArray[np.int8]
Frames = NDArray[np.float32]


class Runner:
    """A model with one input and one output, as a function of real numbers. Not thread-safe.

    No delegate is used: XNNPACK rounds differently from a microcontroller. The reference kernels
    equal a microcontroller bit for bit, and are about ten times slower than the default ones.
    """

    def __init__(self, model: bytes, reference_kernels: bool = False) -> None:
        self._interpreter = Interpreter(
            model_content=model,
            num_threads=1,
            experimental_op_resolver_type=OpResolverType.BUILTIN_REF
            if reference_kernels
            else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        self._interpreter.allocate_tensors()
        (self.input,) = self._interpreter.get_input_details()
        (self.output,) = self._interpreter.get_output_details()

    def quantize(self, values: ArrayLike) -> NDArray[Any]:
        dtype = self.input["dtype"]
        scale, zero_point = self.input["quantization"]
        if not scale:
            return np.asarray(values, dtype)
        steps = np.rint(np.asarray(values) / scale) + zero_point
        return np.asarray(np.clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)

    def dequantize(self, outputs: NDArray[Any]) -> Frames:
        scale, zero_point = self.output["quantization"]
        values = outputs.astype(np.float32)
        return (values - np.float32(zero_point)) * np.float32(scale) if scale else values

    def invoke(self, batch: NDArray[Any]) -> NDArray[Any]:
        """Raw outputs for raw inputs. The batch may be longer than the model's own."""
        size = self.input["shape"][0]
        outputs = []
        for first in range(0, len(batch), size):
            self._interpreter.set_tensor(self.input["index"], batch[first : first + size])
            self._interpreter.invoke()
            outputs.append(self._interpreter.get_tensor(self.output["index"]))
        return np.concatenate(outputs)

    def on_features(self, batch: NDArray[Any]) -> Frames:
        """Real outputs for inputs that are already quantized, as the front end's are."""
        return self.dequantize(self.invoke(batch))

    def __call__(self, batch: ArrayLike) -> Frames:
        return self.on_features(self.quantize(batch))


class Detector:
    """A bundle, ready to turn features into frames (see `weebill.inference.framing`)."""

    def __init__(self, folder: Path, reference_kernels: bool = False) -> None:
        self.bundle, self.model = load_bundle(folder)
        path = folder / MODEL_FILE
        try:
            self.runner = Runner(self.model, reference_kernels)
        except (ValueError, RuntimeError) as error:
            raise WeebillError(f"{path} cannot be run: {error}") from None
        bundle = self.bundle
        found = [(*t["shape"], t["dtype"]) for t in (self.runner.input, self.runner.output)]
        if found != [
            (1, bundle.window, BANDS, 1, np.int8),
            (1, bundle.hop // bundle.stride, 1, bundle.width, np.int8),
        ]:
            raise WeebillError(f"{path} does not have the window and labels of {SETTINGS_FILE}")
        self.lowest_output = float(self.runner.dequantize(np.array([-128, 127], np.int8)).min())

    def windows(self, feature_blocks: Iterable[Features]) -> Iterator[Features]:
        """The model's int8 inputs for a recording, each `[1, window, BANDS, 1]`."""
        for block in self.bundle.window_blocks(feature_blocks):
            yield from block[:, np.newaxis]

    def frame_blocks(self, feature_blocks: Iterable[Features]) -> Iterator[Frames]:
        return self.bundle.frame_blocks(self.runner.on_features, feature_blocks)

    def frames(self, features: Features) -> Frames:
        """`[frames, width]` for a whole recording's features."""
        empty = np.empty((0, self.bundle.width), np.float32)
        return np.concatenate([empty, *self.frame_blocks([features])])
