"""NDCG@100 on Online Retail's held-out customers, each model tuned on others; and one exact erasure."""

import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.harness import UnavailableError
from benchmarks.recommenders import retail
from benchmarks.recommenders.retail import ITEM, PERSON
from oblivia import ObliviaWarning

DEPTH, LEAST_GAIN = 100, 0.001
MOST = {"factors": 256}
"""The cost of ALS grows with their square."""


def hide(pairs):
    """The items that are shown, and the hidden fifth, of everyone who has two or more."""
    pairs = pairs[pairs.groupby(PERSON)[ITEM].transform("size") > 1].sample(frac=1, random_state=0)
    groups = pairs.groupby(PERSON)[ITEM]
    hidden = groups.cumcount() < np.maximum(1, groups.transform("size") // 5)
    return pairs[~hidden], pairs[hidden]


def figures(lists, hidden):
    """Each customer's NDCG@100 and recall@20, worked out apart from the product's own."""
    discounts, found = 1 / np.log2(np.arange(DEPTH) + 2), []
    for person, wanted in hidden.groupby(PERSON)[ITEM].agg(set).items():
        hits = np.array([item in wanted for item in lists.get(person, ())], float)
        ndcg = hits @ discounts[: len(hits)] / discounts[: len(wanted)].sum()
        found.append((ndcg, hits[:20].sum() / min(20, len(wanted))))
    return np.array(found)


def by_oblivia(model, training, shown, **params):
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore", category=ObliviaWarning),
    ):
        best = retail.train(Path(folder, "ws"), training, model, params=params).predict(shown, k=DEPTH)
    return best.to_pandas().groupby(PERSON)["item"].agg(list).to_dict()


def matrix(pairs, items):
    owners, people = pd.factorize(pairs[PERSON])
    known = (codes := items.get_indexer(pairs[ITEM])) >= 0
    ones = np.ones(known.sum(), np.float32)
    return people, csr_matrix((ones, (owners[known], codes[known])), (len(people), len(items)))


def by_scores(score, training, shown, **params):
    items = pd.Index(training[ITEM].unique())
    people, baskets = matrix(shown, items)
    scores = np.where(baskets.toarray() > 0, -np.inf, score(matrix(training, items)[1], baskets, **params))
    best = np.argsort(-scores, axis=1, kind="stable")[:, :DEPTH]
    return dict(zip(people, items.to_numpy()[best], strict=True))


def popular(x, baskets):
    return np.asarray(x.sum(axis=0))


def als_class():
    try:
        from implicit.cpu.als import AlternatingLeastSquares
    except ImportError:
        raise UnavailableError("install implicit") from None
    return AlternatingLeastSquares


def als(x, baskets, **params):
    """A held-out customer's factors are solved for, from the items that are shown."""
    with threadpool_limits(1, "blas"):
        model = als_class()(random_state=0, **params)
        model.fit(x, show_progress=False)
        return model.recalculate_user(np.arange(baskets.shape[0]), baskets) @ model.item_factors.T


def tune(measure, start):
    """Double or halve one setting at a time, until no such step helps. Returns them, and the trials."""

    @cache
    def tried(values):
        return measure(**dict(zip(start, values, strict=True)))

    best, last = tuple(start.values()), None
    while best != last:
        last = best
        for at, name in enumerate(start):
            for step in (max(1, best[at] // 2), min(best[at] * 2, MOST.get(name, np.inf))):
                if tried(other := (*best[:at], step, *best[at + 1 :])) > tried(best) + LEAST_GAIN:
                    best = other
                    break
    return dict(zip(start, best, strict=True)), tried.cache_info().currsize


CONTENDERS = {
    "`ease`": (partial(by_oblivia, "ease"), {"penalty": 200}),
    "`itemknn`": (partial(by_oblivia, "itemknn"), {"neighbours": 20, "shrink": 10}),
    "`implicit`'s ALS": (partial(by_scores, als), {"factors": 256, "regularization": 16, "alpha": 4}),
    "Most popular": (partial(by_scores, popular), {}),
}


def tuned_and_tested(recommend, start, training, test):
    inner, validation = retail.split(training)
    shown, hidden = hide(validation)
    params, trials = tune(lambda **own: figures(recommend(inner, shown, **own), hidden)[:, 0].mean(), start)
    shown, hidden = hide(test)
    settings = ", ".join(f"{name} {value}" for name, value in params.items())
    return settings or "–", trials, figures(recommend(training, shown, **params), hidden)


def run(page):
    als_class()
    training, test = retail.split(retail.lines()[[PERSON, ITEM]].drop_duplicates())
    results = {name: tuned_and_tested(*one, training, test) for name, one in CONTENDERS.items()}
    page.table(
        ["Model", "Tuned settings", "Trials", "NDCG@100", "Recall@20"],
        [
            (name, settings, trials, *(f"{mean:.3f}" for mean in found.mean(axis=0)))
            for name, (settings, trials, found) in results.items()
        ],
    )
    gaps = results["`ease`"][2][:, 0] - results["`implicit`'s ALS"][2][:, 0]
    error = gaps.std(ddof=1) / len(gaps) ** 0.5
    lead = f"{gaps.mean():+.3f}, standard error {error:.3f}, on {len(gaps)} customers"
    targets = [("`ease` has a higher NDCG@100 than ALS", lead, gaps.mean() > 0)]
    for model in retail.MODELS:
        one = retail.erase_largest(model)
        exact = one.before != one.after == one.fresh
        wanted = f"`{model}`: erasing the customer with {one.rows:,} lines gives a fresh training's export"
        targets.append((wanted, "the same hashes" if exact else "other hashes", exact))
    page.targets(*targets)
