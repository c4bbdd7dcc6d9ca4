"""One pass over many texts, against the model's own loss and its own generation, a text at a time."""

import random

import pytest
import torch

from oblivia.language import tuner as tuners
from oblivia.language.scoring import measure
from oblivia.language.texts import TokenText
from oblivia.language.training import add_mean_loss
from oblivia.language.tuner import Tuner
from oblivia.targets.language import TextScore
from tests.models.huggingface.tiny import seeded

pytestmark = pytest.mark.slow
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 6}
WIDE = {"intermediate_size": 16, "num_key_value_heads": 1, "initializer_range": 1.0}


@pytest.fixture(params=["gpt2", "llama", "gemma2"])
def model(request):
    """Gemma 2 caps its logits after the head."""
    from transformers import AutoConfig, AutoModelForCausalLM

    extra = {"gpt2": {}, "llama": WIDE, "gemma2": WIDE | {"head_dim": 8, "final_logit_softcapping": 2.0}}
    with seeded():
        config = AutoConfig.for_model(request.param, **SIZES, **extra[request.param])
        return AutoModelForCausalLM.from_config(config).eval()


@pytest.fixture
def texts(monkeypatch):
    monkeypatch.setattr(tuners, "PASS_TOKENS", 100)
    draw = random.Random(0)
    return [
        TokenText.of(draw.choices(range(3), k=draw.randint(2, 30)), draw.randint(0, 8)) for _ in range(20)
    ]


def alone(model, text):
    ids = torch.tensor(text.tokens[None], dtype=torch.int64)
    return model(input_ids=ids, labels=ids.where(torch.arange(len(text)) >= text.start, -100))


def test_losses_and_passages_are_those_of_each_text_alone(model, texts):
    def goes_on(text, place):
        """How many true tokens the model writes from there."""
        ids, count = text.tokens[:place].tolist(), 0
        for token in text.tokens[place:]:
            if int(model(input_ids=torch.tensor([ids])).logits[0, -1].argmax()) != token:
                break
            ids, count = [*ids, int(token)], count + 1
        return count

    with torch.no_grad():
        for text, scores in zip(texts, measure(Tuner(model), texts), strict=True):
            assert scores[TextScore.LOSS] == pytest.approx(float(alone(model, text).loss), rel=1e-4, abs=1e-5)
            assert scores[TextScore.RECITED] == pytest.approx(
                goes_on(text, text.cue) / (len(text) - text.cue)
            )
            longest = max(goes_on(text, place) for place in range(text.start, len(text)))
            assert (
                scores[TextScore.PASSAGE]
                == longest
                == goes_on(text, int(scores[TextScore.PASSAGE_END]) - longest)
            )


def test_the_gradient_is_that_of_the_mean_over_tokens(model, texts):
    count = sum(text.predicted for text in texts)
    sum(alone(model, text).loss * text.predicted / count for text in texts).backward()
    expected = [weight.grad.clone() for weight in model.parameters()]
    model.zero_grad()
    add_mean_loss(Tuner(model), texts)
    for weight, gradient in zip(model.parameters(), expected, strict=True):
        torch.testing.assert_close(weight.grad, gradient, atol=1e-4, rtol=1e-3)
