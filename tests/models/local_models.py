"""Tiny models with random weights, saved as users' folders are, and invented games."""

import json

from benchmarks.race_reference import first_line, plain_answer
from mmd3_assets.models.local.loading import load_encoding, load_network
from mmd3_assets.models.revisions import resolve_revision
from mmd3_assets.models.version import ModelProtocol, ModelVersion
from mmd3_assets.settings.models import Hardware
from mmd3_assets.tasks.taboo import TWP, TWS

CPU = Hardware(device="cpu")
CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}"
    "{% endfor %}assistant:"
)
THINKING_TEMPLATE = CHAT_TEMPLATE + "{{ '<think>\n' }}"
CLUES = {
    "Kite": "Describer: You fly it on a string when it is windy.",
    "Kettle": "Describer: It boils water.\nGuesser: Pot?\nDescriber: No, it whistles, for tea.",
    "Penguin": "Describer: A black and white bird in Antarctica that swims and cannot fly.",
    "Ice Cream": "Describer: Cold dessert.",
    "Ice Hockey": "Describer: Um, a sport on skates.\nGuesser: Okay.\nDescriber: With a puck.",
    "C++": "Describer: A programming language with classes, templates and pointers.",
}
GAMES = [f"{clues}\nGuesser: [MASK]" for clues in CLUES.values()]
CANDIDATES = (*CLUES, "C", "Ice", "Café")

_SIZES = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 2048,
}
_OWN_SIZES = {
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4},
    "t5": {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "decoder_start_token_id": 0},
    "distilbert": {"dim": 32, "hidden_dim": 64, "n_layers": 2, "n_heads": 4},
    "xlnet": {"d_model": 32, "d_inner": 64, "n_layer": 2, "n_head": 4, "d_head": 8},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 1, "state_size": 4},
    "falcon": {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 4},
    "qwen2_5_vl": _SIZES | {"rope_parameters": {"rope_theta": 1e4, "mrope_section": [1, 1, 2]}},
    "llama4_text": _SIZES | {"intermediate_size_mlp": 64, "num_local_experts": 2},
    "qwen3_5_text": _SIZES
    | {"layer_types": ["linear_attention", "full_attention"]}
    | {f"linear_num_{part}_heads": 2 for part in ("key", "value")}
    | {f"linear_{part}_head_dim": 8 for part in ("key", "value")},
}
_EYES = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
_VISION = {
    "mistral3": _EYES | {"num_attention_heads": 2},
    "qwen2_5_vl": {"hidden_size": 32, "intermediate_size": 32, "depth": 1, "out_hidden_size": 32},
    "paligemma": _EYES | {"num_attention_heads": 2},
    "blip": _EYES | {"num_attention_heads": 2},
}


def save_tiny_model(folder, architecture="llama", *, chat=True, special=(), **settings):
    """`chat` may be a template, and `special` lists further special tokens."""
    import torch
    import transformers

    tokenizer = _tokenizer("$A </s>" if architecture == "t5" else "<s> $A")
    tokenizer.chat_template = CHAT_TEMPLATE if chat is True else chat or None
    tokenizer.add_tokens([transformers.AddedToken(token, special=True) for token in special])
    tokenizer.save_pretrained(folder)
    tokens = {"vocab_size": len(tokenizer), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    # Large weights, so that an answer depends on the whole prompt and a wrong mask shows.
    shape = _OWN_SIZES.get(architecture, _SIZES) | {"initializer_range": 0.4} | tokens | settings
    maker = transformers.AutoModelForCausalLM
    if architecture in _VISION:
        shape = {"text_config": shape, "vision_config": _VISION[architecture]}
        maker = transformers.AutoModelForImageTextToText
    elif architecture == "t5gemma":
        shape = {"encoder": shape, "decoder": shape, "vocab_size": len(tokenizer)}
    config = transformers.AutoConfig.for_model(architecture, **shape)
    torch.manual_seed(0)
    maker = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else maker
    maker.from_config(config).save_pretrained(folder)
    return folder


def with_config(**changes):
    def change(folder):
        path = folder / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return change


def save_tiny_classifier(folder, classes, architecture="bert", **settings):
    import torch
    from transformers import AutoConfig, AutoModelForSequenceClassification

    tokenizer = _tokenizer("<s> $A </s>")
    tokenizer.save_pretrained(folder)
    shape = _OWN_SIZES.get(architecture, _SIZES) | {"initializer_range": 0.4, "pad_token_id": 0}
    shape |= {"vocab_size": len(tokenizer), "id2label": dict(enumerate(classes))}
    torch.manual_seed(0)
    config = AutoConfig.for_model(architecture, **(shape | settings))
    AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    return folder


def _tokenizer(frame):
    from tokenizers import ByteLevelBPETokenizer
    from tokenizers.processors import TemplateProcessing
    from transformers import PreTrainedTokenizerFast

    special = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"}
    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator(GAMES, 400, 1, False, list(special.values()))
    trained.post_processor = TemplateProcessing(frame, special_tokens=[("<s>", 1), ("</s>", 2)])
    return PreTrainedTokenizerFast(tokenizer_object=trained._tokenizer, **special)


def version_of(source, prompt="primed", *, kind="hf", **protocol):
    return ModelVersion(
        name="model",
        family="model",
        kind=kind,
        source=str(source),
        revision=resolve_revision(str(source)),
        protocol=ModelProtocol(prompt=prompt, **protocol),
    )


def requests_for(version, games=GAMES):
    tasks = [task for task in (TWP, TWS) if task.suits(version)]
    return [t.request(version, game, CANDIDATES) for t in tasks for game in games]


def replies_of(model, requests):
    arrivals = [arrival for batch in model.answer(requests) for arrival in batch]
    assert sorted(position for position, _ in arrivals) == list(range(len(requests)))
    return [reply for _, reply in sorted(arrivals, key=lambda arrival: arrival[0])]


def answers_of(model, requests):
    return [first_line(reply.raw) for reply in replies_of(model, requests)]


def plain_answers(version, requests, adapter=None):
    network, encoding = load_network(version, CPU), load_encoding(version)
    if adapter:
        from peft import PeftModel

        network = PeftModel.from_pretrained(network, adapter)
    return [plain_answer(network, encoding, request) for request in requests]


def use_hub_at(url, folder, monkeypatch):
    """A scripted hub on loopback, with a cache of its own."""
    from huggingface_hub import constants

    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
