"""Names on photos of 256 pixels: what is restored, and what the OCR engine Tesseract still reads."""

import json
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from benchmarks.censoring import scenes
from benchmarks.censoring.jobs import kept
from benchmarks.censoring.removers import PHOTOS, remover
from benchmarks.censoring.tesseract import read_lines
from benchmarks.harness import DOCS, Page
from oblivia.censoring.pictures.sheet import Sheet
from oblivia.core.records import to_json

COUNT, CLEAN_COUNT = 45, 18
ROWS = {
    ("names", "photos"): ("Any colour", "mixed"),
    ("outlined", "photos"): ("White with a black outline", "mixed"),
    ("translucent", "photos"): ("Any colour, 60% opaque", "mixed"),
    ("jpeg", "photos"): ("Any colour, then JPEG at quality 85", "mixed"),
    ("jpeg", "jpegs"): ("Any colour, then JPEG at quality 85", "JPEG"),
}


def read_words(pictures: np.ndarray, scene: scenes.Scene) -> np.ndarray:
    """Whether each word is read exactly. Tesseract is given the word's own box, at twice the size."""
    boxes, line = [], scenes.PHOTO_SIDE // 3
    for picture, ink in zip(pictures, scene.ink, strict=True):
        for top in range(0, 3 * line, line):
            band = Image.fromarray(picture[top : top + line])
            box = np.add(
                Image.fromarray(ink[top : top + line]).getbbox() or (0, 0, *band.size), (-4, -4, 4, 4)
            )
            boxes.append(ImageOps.scale(band.crop(box.clip(0, 2 * band.size).tolist()), 2))
    texts = read_lines(boxes)
    return np.array([word.lower() in text for word, text in zip(np.ravel(scene.words), texts, strict=True)])


def unseen(scene: str) -> scenes.Scene:
    return PHOTOS[scene](scenes.views(scenes.photos(test=True), COUNT, 2), 2)


@kept
def photographed(scene: str, mix: str) -> bytes:
    text, model = unseen(scene), remover(mix, "mask")[0]
    plain = text.original[:CLEAN_COUNT]
    censored, clean = (np.stack([model(one).pixels for one in own]) for own in (text.marked, plain))
    before, after = read_words(text.marked, text), read_words(censored, text)
    return to_json(
        {
            "gain": scenes.psnr(censored, text.original) - scenes.psnr(text.marked, text.original),
            "clean": scenes.psnr(clean, plain, pooled=True),
            "before": before.sum(),
            "after": after.sum(),
            "worst": np.argsort(
                [scenes.psnr(*pair) for pair in zip(censored[:, None], text.original[:, None], strict=True)]
            )[:4],
        }
    )


def draw_sheet(found: dict) -> bytes:
    """The first three photos and the one restored worst: without loss, and then as JPEG."""
    sheet = Sheet(8)
    for scene, mix in (("names", "photos"), ("jpeg", "jpegs")):
        model = remover(mix, "mask")[0]
        for picture in unseen(scene).marked[[0, 1, 2, found[scene, mix]["worst"][0]]]:
            sheet.offer(picture, model(picture).pixels)
    with tempfile.TemporaryDirectory() as folder:
        sheet.save(path := Path(folder) / "sheet.png")
        Image.open(path).save(jpeg := path.with_suffix(".jpg"), quality=88, subsampling=0)
        return jpeg.read_bytes()


def run(page: Page) -> None:
    found = {row: json.loads(photographed(*row)) for row in ROWS}
    page.table(
        [
            "Text",
            "Trained on",
            "Gain (dB)",
            "Clean photos (dB)",
            f"Words read before, of {3 * COUNT}",
            "After",
        ],
        [
            (*ROWS[row], f"{one['gain']:+.1f}", f"{one['clean']:.1f}", one["before"], one["after"])
            for row, one in found.items()
        ],
    )
    read = {row: one["after"] / one["before"] for row, one in found.items()}
    plain_read, most_read = read["names", "photos"], max(read.values())
    plain, jpeg = found["names", "photos"]["gain"], found["jpeg", "jpegs"]["gain"]
    page.targets(
        ("Any colour: gain at least 10 dB", f"{plain:.1f}", plain >= 10),
        ("The same, as JPEG", f"{jpeg:.1f}", jpeg >= 10),
        ("Any colour: at most 2% as many words read as before", f"{plain_read:.1%}", plain_read <= 0.02),
        ("The same, in the worst row", f"{most_read:.1%}", most_read <= 0.02),
    )
    page.text(f"Training: {' or '.join(sorted({remover(mix, 'mask')[1] for _, mix in ROWS}))}.")
    page.files[DOCS / "pictures/censoring-photos.jpg"] = draw_sheet(found)
