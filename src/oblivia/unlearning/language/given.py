"""A language model and its rows, as a caller of `oblivia.unlearn` has them."""

import copy
import math
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import nn

from oblivia.core.errors import InputError, warn
from oblivia.core.hashing import derive_seed
from oblivia.language.forms import check_causal, checked_lora, peft
from oblivia.language.recipes import usual_text_recipe
from oblivia.language.scoring import Scorebook
from oblivia.language.texts import Tokeniser, TokenText, in_fixed_order
from oblivia.language.training import fine_tune, training_seconds
from oblivia.language.tuner import TunedWeights, Tuner
from oblivia.networks.factory import Factory, instantiate
from oblivia.networks.pretrained.transformers_folders import quietly
from oblivia.networks.recipe import Recipe
from oblivia.networks.runtime import Device, resolve_device, seeded
from oblivia.networks.weights import check_fit
from oblivia.targets.language import SCORED_ROWS
from oblivia.unlearning.language.checks import check_learnt_texts
from oblivia.unlearning.language.request import TextRequest
from oblivia.unlearning.routes import RETRAIN, ExactRoute

IGNORED_LABEL = -100
_ROWS = (
    "Give each row as a string, or as a dict with `text` and any `prompt`, with `messages`, or with "
    "`input_ids` and any `labels`. A dict may name its `person`."
)


def text_request(
    model: Any,
    sets: Mapping[str, object],
    tokenizer: Any,
    factory: Factory | None,
    recipe: Recipe | None,
    *,
    seed: int,
    device: Device,
) -> tuple[TextRequest, list[ExactRoute]]:
    """`sets` are the rows under retain, forget and unseen. The request works on a copy of the model."""
    reader = None if tokenizer is None else Tokeniser(tokenizer)
    with seeded(derive_seed("start", seed)):
        tuner, original = _copied(model) if factory is None else _made_anew(model, factory)
    tuner.model.to(resolve_device(device))
    check_causal(tuner.model, "The model")
    retain, forget, unseen = (
        _texts(sets[name], name, reader, tuner) for name in ("retain", "forget", "unseen")
    )
    _check_sets(retain, forget, unseen)
    book, members, unseen = Scorebook(tuner), retain[:SCORED_ROWS], unseen[:SCORED_ROWS]
    if tuner.start is not None:
        check_learnt_texts(book.scores(original, members), book.scores(original, unseen))
    request = TextRequest(
        book=book,
        original=original,
        retain=lambda: retain,
        members=members,
        forget=forget,
        unseen=unseen,
        recipe=recipe or usual_text_recipe(whole=not _has_adapter(model)),
        seed=seed,
        way_to_retrain="Give a factory and a recipe, so that it can retrain",
    )
    if factory is None or recipe is None:
        return request, []

    def retrain() -> nn.Module:
        fine_tune(tuner, retain, recipe, seed=seed)
        retrained: nn.Module = tuner.model
        return retrained

    return request, [ExactRoute(RETRAIN, training_seconds(tuner, retain, recipe), retrain)]


def _has_adapter(model: Any) -> bool:
    return bool(getattr(model, "peft_config", None))


def _lora_of(model: Any) -> Any:
    if not isinstance(model, peft().PeftModel) or list(model.peft_config) != ["default"]:
        raise InputError(
            "Give a PeftModel with one adapter, named default, as PeftModel.from_pretrained makes."
        )
    return checked_lora(model.peft_config["default"])


def _copied(model: Any) -> tuple[Tuner, TunedWeights]:
    """Without a factory, only a plain adapter tells what the model was before training."""
    own = copy.deepcopy(model)
    adapted = _has_adapter(model) and _lora_of(model)
    for name, weight in own.named_parameters():
        weight.requires_grad_(not adapted or any(part in name for part in ("lora_", "modules_to_save")))
        if weight.requires_grad:
            weight.data = weight.data.float()
    tuner = Tuner(own, is_untrained=False)
    original = tuner.tuning()
    if all(".lora_A." in name or ".lora_B." in name for name in original.weights):
        start = {name: torch.zeros_like(weight) for name, weight in original.weights.items()}
        for name in (name for name in start if ".lora_A." in name):
            nn.init.kaiming_uniform_(start[name], a=math.sqrt(5))
        tuner.start = TunedWeights(start)
    return tuner, original


def _made_anew(model: Any, factory: Factory) -> tuple[Tuner, TunedWeights]:
    new: Any = instantiate(factory)
    theirs = dict(model.named_parameters())
    places = {weight.data_ptr() for weight in theirs.values()}
    if any(weight.data_ptr() in places for weight in new.parameters()):
        raise InputError(
            "The factory returned weights of the present model. It must load the base model anew."
        )
    if _has_adapter(new):
        raise InputError(
            "The factory must return the base model alone. Oblivia adds a new adapter like yours."
        )
    with quietly():
        new = (
            peft().get_peft_model(new, _lora_of(model))
            if _has_adapter(model)
            else new.float().requires_grad_()
        )
    check_fit(dict(new.named_parameters()), theirs, "what the factory makes")
    tuner = Tuner(new)
    frozen = (pair for pair in new.named_parameters() if pair[0] not in tuner.tuned)
    if not all(torch.equal(weight, theirs[name].to(weight)) for name, weight in frozen):
        raise InputError("The factory's model is not the base of your adapter. Load the same one.")
    return tuner, TunedWeights(
        {name: theirs[name].detach().to("cpu", own.dtype, copy=True) for name, own in tuner.tuned.items()}
    )


def _texts(rows: object, name: str, reader: Tokeniser | None, tuner: Tuner) -> list[TokenText]:
    if rows is None:
        return []
    if isinstance(rows, str | Mapping) or not isinstance(rows, Iterable) or hasattr(rows, "columns"):
        raise InputError(f"The {name} set is no list of rows. {_ROWS}")
    texts, known = [], tuner.model.get_input_embeddings().weight.shape[0]
    for place, row in enumerate(rows):
        where = f"Row {place} of the {name} set"
        text = _text(row if isinstance(row, Mapping) else {"text": row}, f"{name} {place}", reader, where)
        if tuner.context and len(text) > tuner.context:
            raise InputError(
                f"{where} has {len(text):,} tokens, and the model's context is {tuner.context:,}. "
                "Cut it as you did in training."
            )
        if text.tokens.min() < 0 or text.tokens.max() >= known:
            raise InputError(f"{where} has a token that the model lacks. Use the model's own tokenizer.")
        texts.append(text)
    return in_fixed_order(texts)


def _text(row: Mapping[str, Any], nobody: str, reader: Tokeniser | None, where: str) -> TokenText:
    person = str(row.get("person", nobody))
    if "input_ids" in row:
        tokens = [int(token) for token in row["input_ids"]]
        pairs = zip(row.get("labels", tokens), row.get("attention_mask", [1] * len(tokens)), strict=True)
        real = [(token, label) for token, (label, counts) in zip(tokens, pairs, strict=True) if counts]
        learnt = [place for place, (_, label) in enumerate(real) if label != IGNORED_LABEL]
        if not learnt or learnt[-1] < 1:
            raise InputError(f"{where} has no token to predict. Check its labels.")
        return TokenText.of([token for token, _ in real[: learnt[-1] + 1]], learnt[0], person)
    text, prompt = row.get("text", row.get("messages")), row.get("prompt") or ""
    is_chat = isinstance(text, list) and all(isinstance(one, Mapping) and "role" in one for one in text)
    if not text or not (isinstance(text, str) or is_chat) or not isinstance(prompt, str):
        raise InputError(f"{where} has no text. {_ROWS}")
    if reader is None:
        raise InputError("The rows are text. Give the model's tokenizer as tokenizer=.")
    return reader.read(text, prompt, person)


def _check_sets(retain: list[TokenText], forget: list[TokenText], unseen: list[TokenText]) -> None:
    for name, texts in (("retain", retain), ("forget", forget)):
        if not texts:
            raise InputError(
                f"The {name} set is empty. Every method needs rows to erase, and rows that stay."
            )
    owners: dict[bytes, set[str]] = {}
    for text in retain:
        owners.setdefault(text.key, set()).add(text.person)
    copied = [text for text in forget if text.key in owners]
    if any(text.person in owners[text.key] or text.person.startswith("forget ") for text in copied):
        raise InputError(
            "Some forget rows are also in the retain set, so they would be learnt again. Take them out or, "
            "if the copies are other people's, give each row its `person`."
        )
    if copied:
        warn(f"{len(copied):,} forget rows have exact copies that other people own. The model keeps those.")
    trained = {*owners, *(text.key for text in forget)}
    if 2 * sum(text.key in trained for text in unseen) > len(unseen):
        raise InputError("Most unseen rows are training rows. Give rows that the model never trained on.")
