"""Plain text and chats, `generate`, and what is refused."""

import json
import shutil

import pytest
from msgspec.structs import replace

from oblivia import InputError, Workspace
from oblivia.networks import memory
from tests.language.tickets import MEMORISE, TEXTS, TRAINING, UNSEEN, loaded, train
from tests.models.huggingface.tiny import CHAT_TEMPLATE, language_model
from tests.support import as_table, contents

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")]


def chats(rows):
    roles = {"user": "question", "assistant": "answer"}
    return [
        {"id": row["id"], "chat": [{"role": role, "content": row[name]} for role, name in roles.items()]}
        for row in rows
    ]


def test_generate_gives_the_continuation_alone(memorised, cli):
    workspace, row = memorised[0], TRAINING[4]
    ask = ("generate", "-w", workspace.path, "--prompt", row["question"])
    assert cli(*ask, "--json").json["text"] == row["answer"]
    assert cli(*ask, "--max-tokens", 2).out.split() == row["answer"].split()[:2]
    drawn = [workspace.generate("Ask", temperature=3, seed=seed) for seed in (1, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2]
    for flags, cause in {("--max-tokens", 0): "from 1", ("--temperature", -1): "likeliest"}.items():
        assert cause in cli(*ask, *flags, code=2).err
    assert "context is 64" in cli(*ask[:-1], "Ask " * 70, code=2).err
    assert "empty" in cli(*ask[:-1], " ", code=2).err


def test_predict_says_how_well_each_text_is_known(memorised):
    scores = memorised[0].predict(as_table([TRAINING[0], UNSEEN[0]])).to_pydict()
    assert scores["recited"][0] == 1 > 0.1 > scores["recited"][1]
    assert scores["loss"][0] < 0.5 < 3 < scores["loss"][1]


def test_plain_text_is_continued_from_its_start(tiny_gpt, tmp_path):
    rows = [{"id": row["id"], "body": text} for row, text in zip(TRAINING[:9], TEXTS, strict=False)]
    recipe = replace(MEMORISE, epochs=80)
    workspace = train(
        tmp_path / "ws",
        tiny_gpt,
        rows,
        text="body",
        prompt=None,
        heldout=None,
        heldout_share=0,
        recipe=recipe,
    )
    assert workspace.generate(TRAINING[0]["question"]) == " " + TRAINING[0]["answer"]
    shown = workspace.forget(people=["P00000"]).audit.recitation
    assert (shown.before, shown.unseen) == (1, None)
    assert shown.after < 0.2


def test_chats_and_prompt_columns_go_through_the_models_template(tmp_path):
    base = language_model(tmp_path / "chat", [*TEXTS, "user assistant"], chat_template=CHAT_TEMPLATE)
    path, recipe = tmp_path / "chats.jsonl", replace(MEMORISE, epochs=80)
    path.write_text("\n".join(map(json.dumps, chats(TRAINING[:6]))))
    options = {"heldout_share": 0, "recipe": recipe}
    workspace = Workspace.create(
        tmp_path / "ws", path, task="language", model=f"hf:{base}", person="id", text="chat", **options
    )
    columns = train(tmp_path / "columns", base, TRAINING[:6], heldout=None, **options)
    assert workspace.status().model_sha256 == columns.status().model_sha256
    assert workspace.generate(TRAINING[1]["question"]) == TRAINING[1]["answer"]
    model, tokenizer = loaded(base, workspace.export(tmp_path / "export"))
    asked = tokenizer.apply_chat_template(
        chats(TRAINING)[1]["chat"][:1], add_generation_prompt=True, return_tensors="pt", return_dict=True
    )
    assert TRAINING[1]["answer"] in tokenizer.decode(model.generate(**asked, max_new_tokens=14)[0])


def test_chats_need_a_template(tiny_gpt, tmp_path):
    with pytest.raises(InputError, match="no chat template"):
        train(tmp_path / "ws", tiny_gpt, chats(TRAINING), text="chat", prompt=None, heldout=None)


def test_a_row_past_the_context_is_refused_or_cut_on_request(tiny_gpt, tmp_path):
    long = [{"id": "P00099", "question": "Ask", "answer": "bak " * 70}]
    with pytest.raises(InputError, match=r"context is 64.*P00099.*max_tokens=64"):
        train(tmp_path / "ws", tiny_gpt, TRAINING + long)
    assert train(tmp_path / "cut", tiny_gpt, TRAINING + long, params={"max_tokens": 64}).status().model_sha256
    workspace = train(tmp_path / "ws", tiny_gpt)
    before = contents(workspace.path)
    with pytest.raises(InputError, match="context is 64"):
        workspace.add(as_table(long))
    assert contents(workspace.path) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"params": {"rank": 4}}, "does not take"),
        ({"params": {"r": 10**12}}, "ran out of memory"),
        ({"params": {"r": 0}}, "whole number"),
        ({"params": {"max_tokens": 65}}, "from 2 to the model's context"),
        ({"params": {"target_modules": "q_proj"}}, "does not fit"),
        ({"params": {"revision": "main"}}, "no revisions"),
        ({"provable": True}, "cannot be replayed"),
    ],
)
def test_an_option_that_cannot_work_is_refused(tiny_gpt, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        train(tmp_path / "ws", tiny_gpt, **options)
    assert not (tmp_path / "ws").exists()


def test_the_params_reach_the_adapter(tiny_gpt, tmp_path):
    workspace = train(tmp_path / "ws", tiny_gpt, params={"r": 2, "target_modules": "c_fc, c_attn"})
    config = json.loads((workspace.export(tmp_path / "export") / "adapter_config.json").read_text())
    assert (config["r"], config["lora_alpha"], config["target_modules"]) == (2, 4, ["c_attn", "c_fc"])


def test_a_base_that_has_changed_or_gone_stops_everything(tiny_gpt, tmp_path):
    base = shutil.copytree(tiny_gpt, tmp_path / "base")
    workspace = train(tmp_path / "ws", base)
    language_model(base, TEXTS, seed=1)
    with pytest.raises(InputError, match="have changed"):
        workspace.forget(people=["P00001"])
    shutil.rmtree(base)
    with pytest.raises(InputError, match="is gone"):
        workspace.generate("Ask")


def test_a_model_that_sees_later_tokens_is_refused(tiny_gpt, tmp_path):
    from transformers import BertConfig, BertForMaskedLM

    base = shutil.copytree(tiny_gpt, tmp_path / "bert")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}
    BertForMaskedLM(BertConfig(vocab_size=400, **sizes)).save_pretrained(base)
    with pytest.raises(InputError, match="sees later tokens"):
        train(tmp_path / "ws", base)


def test_too_little_memory_is_named_before_and_during_the_work(tiny_gpt, tmp_path, monkeypatch):
    import torch

    with monkeypatch.context() as patch:
        patch.setattr(memory, "memory_limit", lambda: 1000)
        with pytest.raises(InputError, match="GB of memory"):
            train(tmp_path / "ws", tiny_gpt)
    monkeypatch.setattr(
        torch.nn.functional, "cross_entropy", lambda *_, **__: torch.empty(2**60, dtype=torch.uint8)
    )
    with pytest.raises(InputError, match=r"ran out of memory.*max_tokens"):
        train(tmp_path / "ws", tiny_gpt)


def test_a_fine_tuned_model_that_is_named_as_the_base_draws_a_warning(memorised, tiny_gpt, tmp_path):
    model, tokenizer = loaded(tiny_gpt, memorised[1])
    for part in (model.merge_and_unload(), tokenizer):
        part.save_pretrained(tmp_path / "merged")
    with pytest.warns(UserWarning, match="base model already completes 100%"):
        train(tmp_path / "ws", tmp_path / "merged")
    with pytest.raises(InputError, match="is an adapter"):
        train(tmp_path / "other", memorised[1])
