"""Sentence embedders, with the modules that the files of sentence-transformers list."""

from typing import Any

import safetensors.torch
import torch
import transformers
from torch import Tensor, nn

from tallow._errors import pytorch_step
from tallow._pretrained import calibration, weights
from tallow._pretrained.decoder import FIX, fix_rotations
from tallow._pretrained.job import Job, refuse

BATCH = 64
# In the order in which their results are joined.
POOLINGS = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}


def _pool(mode: str, states: Tensor, mask: Tensor) -> Tensor:
    """The padding comes last."""
    if mode == "cls":
        return states[:, 0]
    if mode == "max":
        return states.masked_fill(mask == 0, -torch.inf).amax(1)
    if mode in ("weightedmean", "lasttoken"):
        places = mask.cumsum(1) * mask
        mask = places if mode == "weightedmean" else (places == mask.sum(1, keepdim=True)).float()
    total = mask.sum(1)
    return (states * mask).sum(1) / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)


class Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors, dim=1)


class Embed(nn.Module):
    def __init__(self, model: Any, poolings: list[str], after: list[nn.Module]) -> None:
        super().__init__()
        self.model, self.poolings, self.after = model, poolings, nn.Sequential(*after)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        states = self.model(input_ids=tokens, attention_mask=mask)[0]
        pooled = [_pool(mode, states, mask[..., None].float()) for mode in self.poolings]
        return self.after(torch.cat(pooled, 1))


def _poolings_of(config: dict[str, Any]) -> list[str]:
    named = config.get("pooling_mode")
    flagged = [
        mode
        for mode, flag in POOLINGS.items()
        if config.get(f"pooling_mode_{flag}", mode == "mean")
    ]
    modes = flagged if named is None else [named] if isinstance(named, str) else list(named)
    if not modes or not set(modes) <= set(POOLINGS):
        raise refuse(f"its pooling {modes} is not supported")
    return modes


def _dense(job: Job, folder: str) -> nn.Module:
    config = job.json(f"{folder}/config.json")
    name = config.get("activation_function", "torch.nn.Tanh")
    if name.rpartition(".")[2] not in (
        "Identity",
        "Tanh",
        "ReLU",
        "GELU",
        "Sigmoid",
        "SiLU",
    ) or config.get("use_residual"):
        raise refuse(f"its dense layer with {name} is not supported")
    layer = nn.Linear(config["in_features"], config["out_features"], config.get("bias", True))
    path = job.file(f"{folder}/model.safetensors")
    state = (
        safetensors.torch.load_file(path)
        if path
        else torch.load(job.file(f"{folder}/pytorch_model.bin"), "cpu", weights_only=True)
    )
    layer.load_state_dict({key.removeprefix("linear."): x for key, x in state.items()})
    return nn.Sequential(layer, getattr(nn, name.rpartition(".")[2])())


def _read_modules(job: Job, has_prompt: bool) -> tuple[list[str], list[nn.Module]]:
    """A model without such files gets the mean of its tokens, as in sentence-transformers."""
    poolings, after = ["mean"], []
    for module in job.json("modules.json") or ():
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            config = job.json(f"{module['path']}/config.json")
            if has_prompt and not config.get("include_prompt", True):
                raise refuse("it leaves its prompt out of its pooling")
            poolings = _poolings_of(config)
        elif kind in ("Dense", "Normalize"):
            after.append(_dense(job, module["path"]) if kind == "Dense" else Normalize())
        elif kind != "Transformer" or module["path"]:
            raise refuse(f"its module {module['type']} is not supported")
    return poolings, after


def prepare(job: Job, config: Any, tokenizer: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Gives the methods and the settings."""
    with job.loading("the pooling"):
        stated = job.json("sentence_bert_config.json") or {}
        prompts = job.json("config_sentence_transformers.json") or {}
        prompt = (prompts.get("prompts") or {}).get(prompts.get("default_prompt_name"), "")
        poolings, after = _read_modules(job, bool(prompt))
    kind = (
        transformers.AutoModelForTextEncoding
        if config.is_encoder_decoder
        else transformers.AutoModel
    )
    # Checkpoints for other tasks lack the pooler, which is not used.
    model = weights.load(job, kind, job.mode == "int4", may_lack="pooler.")
    model.config.use_cache = False
    most = fix_rotations(model) or getattr(config, "max_position_embeddings", None)
    for part in model.modules():
        # RoBERTa's positions begin after that of its padding.
        if (
            isinstance(table := getattr(part, "position_embeddings", None), nn.Embedding)
            and table.padding_idx is not None
        ):
            most = table.num_embeddings - table.padding_idx - 1
    context = job.context_within(most)
    if job.context is None:
        context = min(
            most or 2**20, stated.get("max_seq_length") or min(context, tokenizer.model_max_length)
        )
    embed = Embed(model, poolings, after).eval().requires_grad_(False)
    if job.mode == "int4":
        calibration.round_embedder(job, embed, tokenizer, context)
        weights.round_rest(model)
    job.say("exporting")
    sizes = {
        0: torch.export.Dim("texts", min=1, max=BATCH),
        1: torch.export.Dim("tokens", min=1, max=context),
    }
    example = tuple(torch.ones(2, 3, dtype=torch.int64) for _ in range(2))
    with pytorch_step("export", FIX), torch.no_grad():
        method = torch.export.export(embed, example, dynamic_shapes=(sizes, sizes))
    return {"embed": method}, {
        "task": "embed",
        "context": context,
        "batch": BATCH,
        "padding_token": tokenizer.pad_token_id or 0,
        "prompt": prompt,
        "lowercases": bool(stated.get("do_lower_case")),
        "keeps_end": tokenizer.truncation_side == "left",
    }
