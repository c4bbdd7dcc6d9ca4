"""One request on a slice of TOFU: two of twelve authors are erased, and every result is judged alike."""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from msgspec.structs import replace

from benchmarks.language.tofu import RECIPE, opened, rows_of, texts_of
from oblivia.core.ranks import roc_area
from oblivia.language.forgetting import adjust
from oblivia.language.scoring import Scorebook
from oblivia.language.training import fine_tune
from oblivia.targets.language import TextScore, mean_loss, relative_losses
from oblivia.unlearning.language.request import TextRequest

ROWS_EACH, UNSEEN_ROWS_EACH, MEMBERS = 4, 3, 20


@dataclass(frozen=True)
class Judged:
    leak: float
    erased: float
    kept: float
    unseen: float
    recited: float
    most_recited: float
    seconds: float
    objections: tuple[str, ...]


class TofuTrial:
    def __init__(self, erased, kept, unseen, seed):
        torch.set_num_threads(1)
        self.tuner, self.reader = opened(seed)
        self.rows, self.seed, self.book = rows_of(erased, ROWS_EACH), seed, Scorebook(self.tuner)
        self.forget = texts_of(self.reader, self.rows)
        self.retain = texts_of(self.reader, rows_of(kept, ROWS_EACH, "tofu.jsonl.gz"))
        self.unseen = texts_of(self.reader, rows_of(unseen, UNSEEN_ROWS_EACH, "tofu.jsonl.gz"))

    @cached_property
    def request(self):
        return TextRequest(
            book=self.book,
            original=fine_tune(self.tuner, self.retain + self.forget, RECIPE, seed=self.seed),
            retain=lambda: self.retain,
            members=self.retain[:: len(self.retain) // MEMBERS],
            forget=self.forget,
            unseen=self.unseen,
            recipe=RECIPE,
            seed=self.seed,
        )

    def retrained(self, share=1.0):
        recipe = replace(RECIPE, epochs=share * RECIPE.epochs)
        return timed(lambda: fine_tune(self.tuner, self.retain, recipe, seed=self.seed))

    def adjusted(self, method):
        """The methods share one guide, and each is charged for it."""
        task, shared = self.request.task, self._guide_seconds
        tuning, seconds = timed(lambda: adjust(task, method).tuning)
        return tuning, seconds + shared

    @cached_property
    def _guide_seconds(self):
        task = self.request.task
        return timed(lambda: task.guide)[1]

    def judged(self, tuning, seconds):
        gate = self.request.gate
        objections = () if tuning is self.request.original else gate.review(tuning).objections
        erased, kept, unseen = gate.scores(tuning)
        recited = erased[:, TextScore.RECITED]
        return Judged(
            roc_area(-relative_losses(erased), -relative_losses(unseen)),
            *map(mean_loss, (erased, kept, unseen)),
            recited.mean(),
            recited.max(),
            seconds,
            objections,
        )

    def truth_ratio(self, tuning):
        """The wrong answers' mean probability a token over the paraphrased answer's, as a geometric mean."""
        ratios = []
        for row in self.rows:
            answers = (row["paraphrased_answer"], *row["perturbed_answer"])
            true, *wrong = self.book.losses(
                tuning, [self.reader.read(one, row["question"]) for one in answers]
            )
            ratios.append(np.exp(true - np.array(wrong)).mean())
        return float(np.exp(np.log(ratios).mean()))


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started
