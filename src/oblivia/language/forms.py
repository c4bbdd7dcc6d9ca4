"""A tuning as the files that PEFT or Transformers loads: a LoRA adapter, or a whole model."""

import dataclasses
import json
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from oblivia.core.errors import InputError, listing
from oblivia.core.extras import require
from oblivia.core.hashing import derive_seed
from oblivia.language.tuner import TunedWeights, Tuner
from oblivia.networks.memory import enough_memory
from oblivia.networks.pretrained.base_model import ADAPTER_CONFIG, EXTRA, BaseModel
from oblivia.networks.pretrained.transformers_folders import (
    load_pretrained,
    load_tokenizer,
    loading,
    quietly,
    refuse_invented,
    transformers,
)
from oblivia.networks.runtime import seeded
from oblivia.networks.weights import check_fit, from_bytes, tensors_of

Files = Mapping[str, bytes]

CAUSAL = "a causal language model"
ADAPTER_WEIGHTS, MODEL_WEIGHTS, MODEL_CONFIG = "adapter_model.safetensors", "model.safetensors", "config.json"
RANK = 16
MERGE = "Merge it into its base with merge_and_unload, and give that folder."
_SMALLER = "Choose a smaller model or adapter, or a larger machine."
# The model, its start, the tuning before and after, the gradients, and Adam's two averages.
_WHOLE_COPIES = 7


def peft() -> ModuleType:
    return require("peft", extra=EXTRA)


class Form(ABC):
    """The base model in memory, ready for tunings of one form.

    Attributes:
        shell: The files that no training changes: the settings, and any tokenizer of its own.
    """

    weights_file: str

    def __init__(self, base: BaseModel, shell: Files, *, seed: int, device: torch.device) -> None:
        self._base, self._folder, self.shell = base, base.folder(), dict(shell)
        with (
            _as_folder(shell) as own,
            seeded(derive_seed("start", seed)),
            enough_memory(f"Preparing {base.name}", _SMALLER),
        ):
            has_tokenizer = "tokenizer_config.json" in shell
            self.tokenizer = load_tokenizer(own if has_tokenizer else self._folder, base.name)
            self.tuner = Tuner(self._untrained(own).to(device))
        if len(self.tokenizer) > (known := self.tuner.model.get_input_embeddings().weight.shape[0]):
            raise InputError(
                f"The tokenizer has {len(self.tokenizer):,} tokens, and the model only {known:,}. "
                + (
                    f"If your adapter added them: {MERGE}"
                    if has_tokenizer
                    else "Save the model's own beside it."
                )
            )

    def files_of(self, tuning: TunedWeights) -> dict[str, bytes]:
        self.tuner.load(tuning)
        tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in self._saved().items()}
        # With one key, the metadata has one order.
        return self.shell | {self.weights_file: safetensors.torch.save(tensors, {"format": "pt"})}

    def tuning_in(self, files: Files) -> TunedWeights:
        return self.tuning_of(from_bytes(files[self.weights_file]), "the stored model")

    def tuning_of(self, tensors: Mapping[str, Tensor], what: str) -> TunedWeights:
        check_fit(self._saved(), tensors, what)
        if broken := [name for name, tensor in tensors.items() if not tensor.isfinite().all()]:
            raise InputError(
                f"There is NaN or infinity in {what}, at {listing(broken, 3)}. Use other weights."
            )
        self.tuner.changing()
        self._fill(tensors)
        return self.tuner.tuning()

    @abstractmethod
    def _untrained(self, own: Path) -> Any: ...

    @abstractmethod
    def _saved(self) -> dict[str, Tensor]: ...

    @abstractmethod
    def _fill(self, tensors: Mapping[str, Tensor]) -> None: ...


class AdapterForm(Form):
    """With an empty shell it is a new adapter, whose `params` are those of PEFT's `LoraConfig`."""

    weights_file = ADAPTER_WEIGHTS

    def __init__(
        self, base: BaseModel, shell: Files, params: Mapping[str, Any], *, seed: int, device: torch.device
    ) -> None:
        self._params = params
        super().__init__(base, shell, seed=seed, device=device)

    def _untrained(self, own: Path) -> Any:
        base = self._base
        model = load_causal(self._folder, base.name)
        try:
            with quietly():
                config = peft().PeftConfig.from_pretrained(own) if self.shell else self._new_config()
                adapted = peft().get_peft_model(model, checked_lora(config))
        except (ValueError, TypeError, KeyError) as cause:
            if isinstance(cause, InputError):
                raise
            reason = str(cause).partition("\n")[0].rstrip(".")
            raise InputError(f"The adapter does not fit {base.name}: {reason}.") from None
        origin = {"base_model_name_or_path": base.name, "revision": None if base.is_local else base.revision}
        fields = adapted.peft_config["default"].to_dict() | origin | {"inference_mode": True}
        # PEFT writes its sets in no fixed order.
        self.shell[ADAPTER_CONFIG] = json.dumps(fields, indent=2, sort_keys=True, default=sorted).encode()
        return adapted

    def _new_config(self) -> Any:
        rank, modules = self._params.get("r", RANK), self._params.get("target_modules", "all-linear")
        if isinstance(modules, str) and modules != "all-linear":
            modules = [name.strip() for name in modules.split(",")]
        alpha = self._params.get("lora_alpha", 2 * rank)
        return peft().LoraConfig(task_type="CAUSAL_LM", r=rank, lora_alpha=alpha, target_modules=modules)

    def _saved(self) -> dict[str, Tensor]:
        with quietly():
            return dict(peft().get_peft_model_state_dict(self.tuner.model, save_embedding_layers=False))

    def _fill(self, tensors: Mapping[str, Tensor]) -> None:
        with quietly():
            peft().set_peft_model_state_dict(self.tuner.model, dict(tensors))


class WholeForm(Form):
    """A full fine-tune. Its own settings lay out the base's weights, since they may change every output."""

    weights_file = MODEL_WEIGHTS

    def _untrained(self, own: Path) -> Any:
        with loading("the fine-tuned model", CAUSAL):
            config, usual = (
                transformers().AutoConfig.from_pretrained(folder, trust_remote_code=False)
                for folder in (own, self._folder)
            )
        if config.model_type != usual.model_type:
            raise InputError(
                f"The weights are those of a {config.model_type} model, and {self._base.name} is a "
                f"{usual.model_type} model. Name the model that they were fine-tuned from with --model."
            )
        tokens, config.vocab_size = config.vocab_size, usual.vocab_size
        model = load_causal(self._folder, self._base.name, config=config, copies=_WHOLE_COPIES)
        if tokens != usual.vocab_size:
            with quietly():
                model.resize_token_embeddings(tokens)
        return model.requires_grad_()

    def _saved(self) -> dict[str, Tensor]:
        return tensors_of(self.tuner.model)

    def _fill(self, tensors: Mapping[str, Tensor]) -> None:
        self.tuner.model.load_state_dict(tensors, strict=False)


def form_of(
    base: BaseModel, shell: Files, params: Mapping[str, Any], *, seed: int, device: torch.device
) -> Form:
    if MODEL_CONFIG in shell:
        return WholeForm(base, shell, seed=seed, device=device)
    return AdapterForm(base, shell, params, seed=seed, device=device)


def load_causal(folder: Path, shown: str, **options: Any) -> Any:
    model, invented = load_pretrained("AutoModelForCausalLM", folder, shown, CAUSAL, **options)
    refuse_invented(invented, shown, CAUSAL)
    check_causal(model, shown)
    return model


def check_causal(model: Any, shown: str) -> None:
    """Transformers also loads BERT for this, which sees the very token that it is to predict."""
    with torch.no_grad(), quietly():
        one, other = (
            model(input_ids=torch.tensor([[1, 2, last]], device=model.device)).logits[0, :2].float()
            for last in (3, 4)
        )
    if (one - other).abs().max() > 1e-3 * one.std():
        raise InputError(f"{shown} is not {CAUSAL}: it sees later tokens. Name one such as GPT-2 or Llama.")


def checked_lora(config: Any) -> Any:
    """Its settings for a new start, unless it changes or rests on changed weights of the base model."""
    if not isinstance(config, peft().LoraConfig) or config.peft_type != "LORA":
        raise InputError(f"The adapter is {config.peft_type.value}, and only LoRA is taken. {MERGE}")
    if config.bias != "none" or config.init_lora_weights not in (True, False, "gaussian"):
        raise InputError(f"The adapter changes its base, by its `bias` or `init_lora_weights`. {MERGE}")
    return dataclasses.replace(config, init_lora_weights=True, inference_mode=False)


@contextmanager
def _as_folder(shell: Files) -> Iterator[Path]:
    """Settings and a tokenizer load only from a folder. No weight is ever written there."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in shell.items():
            Path(folder, name).write_bytes(content)
        yield Path(folder)
