"""Rows as the pixels that a model's own image processor makes of them."""

from pathlib import Path

import pyarrow as pa
from PIL import Image

from oblivia.core.errors import InputError
from oblivia.networks.batches import Inputs
from oblivia.networks.pretrained.base_model import BaseModel
from oblivia.networks.pretrained.transformers_folders import loading, transformers
from oblivia.tables.limits import MAX_PICTURE_SIDE
from oblivia.tables.schema import Schema, x_array

PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
_PIXELS = "pixel_values"
# From this size on, ConvNeXt's processor ignores its `crop_pct`.
_UNCROPPED_SIDE = 384


class PictureReader:
    def __init__(self, folder: Path, shown: str) -> None:
        if not any((folder / name).is_file() for name in PROCESSOR_FILES):
            raise InputError(f"{shown} has no {PROCESSOR_FILES[0]}. Save its image processor beside it.")
        with loading(shown, "a model with an image processor"):
            # Pillow's scaling, so that the model does not depend on whether torchvision is installed.
            self._processor = transformers().AutoImageProcessor.from_pretrained(
                folder, trust_remote_code=False, use_fast=False
            )

    @property
    def side(self) -> int | None:
        """That of the square which the processor would not scale."""
        size = dict(getattr(self._processor, "size", None) or {})
        side = max(size.get(key) or 0 for key in ("shortest_edge", "height", "width"))
        share = getattr(self._processor, "crop_pct", None) if side < _UNCROPPED_SIDE else None
        return min(MAX_PICTURE_SIDE, int(side / (share or 1))) or None

    def inputs(self, schema: Schema, rows: pa.Table) -> Inputs:
        x = x_array(rows, schema)
        pictures = [Image.fromarray(one).convert("RGB") for one in (x[..., 0] if x.shape[3:] == (1,) else x)]
        prepared = dict(self._processor(images=pictures, return_tensors="pt"))
        inputs: Inputs = prepared[_PIXELS] if set(prepared) == {_PIXELS} else prepared
        return inputs

    def save(self, folder: Path) -> None:
        self._processor.save_pretrained(folder)


def check_pictures(schema: Schema) -> None:
    shape = schema.shape or ()
    if schema.dtype != "uint8" or len(shape) < 2 or shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(
            f"Rows of {schema.dtype} with the shape {shape} are neither text nor pictures. "
            "Give bytes of shape (height, width[, channels]), or choose another --model."
        )


def usual_side(base: BaseModel) -> int | None:
    return PictureReader(base.folder(), base.name).side if set(PROCESSOR_FILES) & set(base.files) else None
