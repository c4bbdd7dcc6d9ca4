"""Text on CIFAR-10 pictures: what the censors restore, what they spoil, and what a fresh detector sees."""

import json

import numpy as np

from benchmarks.censoring.jobs import kept
from benchmarks.censoring.removers import CIFAR, cifar, remover
from benchmarks.censoring.scenes import psnr
from benchmarks.harness import Page
from oblivia.censoring.pictures import detector
from oblivia.core.records import to_json
from oblivia.networks.runtime import resolve_device, seeded

COUNT = 1000
SCENES = {
    "white": "White",
    "coloured": "8 colours",
    "smooth": "8 colours, anti-aliased",
    "stickers": "Stickers",
}
MODELS = {
    "untreated": "none",
    "patch": "`patch`, the paper's",
    "mask": "**`mask`**",
    "no_adversary": "`mask` without the adversary",
    "scribbles": "`mask` with scribbles only",
}
ABLATIONS = ("no_adversary", "scribbles")
ROWS = [
    *(("white", variant) for variant in ("untreated", "patch", "mask")),
    ("coloured", "mask"),
    *((scene, variant) for scene in ("smooth", "stickers") for variant in ("mask", *ABLATIONS)),
]


def censor(scene: str, variant: str, pictures: np.ndarray) -> np.ndarray:
    if variant == "untreated":
        return pictures
    model = remover(scene, variant)[0]
    return np.concatenate(
        [model.stack(part).pixels for part in np.array_split(pictures, -(-len(pictures) // 50))]
    )


@kept
def measured(scene: str, variant: str) -> bytes:
    """The detector trains on the first half of each set. The second half gives every figure."""
    text, plain = CIFAR[scene](cifar().x_test[: 2 * COUNT], 1), cifar().x_test[2 * COUNT : 4 * COUNT]
    marked, clean = censor(scene, variant, text.marked), censor(scene, variant, plain)
    rng, device = np.random.default_rng(0), resolve_device("auto")
    with seeded(0):
        known = marked[:COUNT], text.ink[:COUNT], clean[:COUNT]
        fresh = detector.train(*known, steps=detector.STEPS, rng=rng, device=device)
    return to_json(
        {
            "before": psnr(text.marked[COUNT:], text.original[COUNT:]),
            "after": psnr(marked[COUNT:], text.original[COUNT:]),
            "clean": psnr(clean[COUNT:], plain[COUNT:], pooled=True),
            "auc": detector.detection(fresh, marked[COUNT:], clean[COUNT:]),
        }
    )


def run(page: Page) -> None:
    found = {row: json.loads(measured(*row)) for row in ROWS}
    gain = {row: one["after"] - one["before"] for row, one in found.items()}
    header = ["Marks", "Censor", "PSNR (dB)", "Gain (dB)", "Clean pictures (dB)", "Fresh detector (AUC)"]
    lines = {
        (scene, variant): (
            SCENES[scene],
            MODELS[variant],
            f"{one['after']:.1f}",
            f"{gain[scene, variant]:+.1f}",
            "unchanged" if variant == "untreated" else f"{one['clean']:.1f}",
            f"{one['auc']['value']:.2f} ± {one['auc']['standard_error']:.2f}",
        )
        for (scene, variant), one in found.items()
    }
    page.table(header, [line for (_, variant), line in lines.items() if variant not in ABLATIONS])
    page.detail.table(header, [line for (_, variant), line in lines.items() if variant in ABLATIONS])
    white, control = found["white", "mask"], found["white", "untreated"]["auc"]["value"]
    page.targets(
        *(
            (
                f"{SCENES[scene]}: gain at least {least} dB",
                f"{gain[scene, 'mask']:.1f}",
                gain[scene, "mask"] >= least,
            )
            for scene, least in (("white", 14), ("coloured", 10), ("smooth", 10))
        ),
        ("White: clean pictures at least 33 dB", f"{white['clean']:.1f}", white["clean"] >= 33),
        ("White: detector at most 0.65", f"{white['auc']['value']:.2f}", white["auc"]["value"] <= 0.65),
        ("Control: detector at least 0.99 on untreated text", f"{control:.3f}", control >= 0.99),
    )
    trainings = {remover(*row)[1] for row in ROWS if row[1] not in ("untreated", "patch")}
    page.text(f"`mask`: {' or '.join(sorted(trainings))}. `patch`: twice {remover('white', 'patch')[1]}.")
