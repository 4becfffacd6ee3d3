"""The form's fields, which follow from `RunOptions`, and messages in their words."""

import re
from collections.abc import Mapping
from typing import Any

import dagster as dg

from mmd3_assets.pipeline.options import RunOptions

FORM_JOB = "mmd3_evaluate"

_TEXTS = {"type": "array", "items": {"type": "string"}}
# As JSON schemas. The first nine are flags of `mmd3 run` that are no run options.
_OPTIONS: dict[str, dict[str, Any]] = {
    "model": _TEXTS,
    "corpus": {"type": "string"},
    "suite": {"type": "string"},
    "column": _TEXTS,
    "encoding": {"type": "string"},
    "rewrites": _TEXTS,
    "pairs": _TEXTS,
    "judge": {"type": "string"},
    "criterion": {"type": "string"},
    **{
        name: schema.get("anyOf", [schema])[0] | {"description": schema.get("description")}
        for name, schema in RunOptions.model_json_schema()["properties"].items()
    },
}
_RENAMED = {"subset": "subsets", "task": "tasks"}
_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool}
# What the Launchpad starts with. Its panel lists the other fields.
_BLANKS: dict[str, Any] = {
    **dict.fromkeys(("model", "corpus", "name", "family"), ""),
    **dict.fromkeys(("tune", "dry_run"), False),
}
_HELP = {
    "model": "openai:NAME, hf:ID, hf:./FOLDER, embed:ID, or a model of this home. Or a list.",
    "corpus": "A file in the project's folder, such as tickets.csv, or a corpus's name. "
    "Empty: the last one.",
    "suite": "In place of a corpus, such as english.",
    "column": "Your file's own names for its columns, such as [text=body, variety=locale].",
    "encoding": "That of your file, such as cp1252.",
    "rewrites": "Synthetic rewrites of labelled data, such as [indian, nigerian], or none.",
    "pairs": "Filled sheets in the project's folder, or none.",
    "judge": "For the task respond: the model that grades the replies, or none.",
    "criterion": "What the judge asks of a reply, in words.",
    "subset": "Such as [en-US, en-IN]. Empty: all.",
    "task": "Those of the corpus, or [respond] for free replies to your own file. Empty: all.",
    "split": "The items that are asked. Default: test.",
    "limit": "The same few items of each subset, as a trial.",
    "until_settled": "Stop asking once the verdict is settled.",
    "dry_run": "Show requests, tokens and cost, and ask nothing.",
    "name": "A name of your own for a new model.",
    "family": "Versions of one family are compared with each other.",
    "prompt": "Default: primed for hf: models and zero-shot for openai: models.",
    "protocol": "Zero-shot, each subset's own candidates, and the paper's tuning recipe.",
    "quantisation": "nf4 loads an hf: model in 4 bits.",
    "adapter": "The folder of your own PEFT adapter for an hf: model.",
    "endpoint": "The NAME of an [endpoints.NAME] in mmd3.toml.",
    "tune": "Also train adapters on the train split, and judge the tuned model.",
    "tune_on": "Train on these subsets, or pools such as en-US+en-IN, and test on all.",
    "transfer": "Train on each subset, and test each adapter on all.",
    "preset": "The tuning recipe; parity trains one adapter for all varieties.",
    "seed": "Training seeds. Each makes a model of its own.",
}
_COMMAND = re.compile(r"(`mmd3 [^`]*`(?: or the UI's form)?|mmd3 run(?: --[\w-]+(?: [^\s-]\S*)?)+)")
_FLAG = re.compile(r"(?<![^\s(])--([a-z][a-z-]*)(?: (?!--)(\S*[^\s.,;:)]))?")
_VALUE = re.compile(r"[=:/\d]|^[A-Z]+$")  # What no word of a sentence has.
_REPEATED = re.compile(r"`(\w+): \[([^`]*)\]` `\1: \[")


def form_schema() -> dict[str, dg.Field]:
    return {
        field_name(option): dg.Field(
            _config_type(option, schema),
            is_required=False,
            description=_description(option, schema),
            **({"default_value": _BLANKS[option]} if option in _BLANKS else {}),
        )
        for option, schema in _OPTIONS.items()
    }


def field_name(option: str) -> str:
    return _RENAMED.get(option, option)


def filled_in(form: Mapping[str, Any]) -> dict[str, Any]:
    """What a form gives, by option. A blank field gives nothing, and a list is always a list."""
    given = {}
    for option, schema in _OPTIONS.items():
        value = form.get(field_name(option))
        if isinstance(value, str):
            value = value.strip()
        if value not in (None, "", []):
            is_lone = schema.get("type") == "array" and not isinstance(value, list)
            given[option] = [value] if is_lone else value
    return given


def takes_paths(option: str) -> bool:
    schema = _OPTIONS[option]
    return schema.get("items", schema).get("format", "").endswith("path")


def in_form_words(message: str) -> str:
    """The message with the form's fields in place of the flags of `mmd3 run`."""
    pieces = _COMMAND.split(message)
    pieces[::2] = map(_with_fields, pieces[::2])
    pieces[1::2] = map(_as_form, pieces[1::2])
    return "".join(pieces)


def _as_form(command: str) -> str:
    words = command.removesuffix(" or the UI's form").strip("`")
    if words.split()[1:2] != ["run"]:  # Only a terminal can do it.
        return command
    fields = _with_fields(words.removeprefix("mmd3 run"), is_command=True).strip()
    return f"the form with {fields}" if fields else "the form"


def _with_fields(text: str, *, is_command: bool = False) -> str:
    def as_field(flag: re.Match[str]) -> str:
        option, word = flag[1].replace("-", "_"), flag[2] or ""
        option = option if option in _OPTIONS else f"{option}s"  # As --rewrite fills `rewrites`.
        if option not in _OPTIONS:
            return flag[0]
        schema, name = _OPTIONS[option], field_name(option)
        if schema.get("type") == "boolean":
            return f"`{name}: true` {word}".strip()
        if not (word and (is_command or word in _choices(schema) or _VALUE.search(word))):
            return f"`{name}` {word}".strip()
        is_list = schema.get("type") == "array" and option != "model"
        return f"`{name}: [{word}]`" if is_list else f"`{name}: {word}`"

    text = _FLAG.sub(as_field, text)
    while _REPEATED.search(text):
        text = _REPEATED.sub(r"`\1: [\2, ", text)
    return text


def _choices(schema: Mapping[str, Any]) -> list[str]:
    return schema.get("enum") or ([schema["const"]] if "const" in schema else [])


def _description(option: str, schema: Mapping[str, Any]) -> str:
    """With an enum's values, which the Launchpad's panel does not show."""
    choices = f"[{' | '.join(_choices(schema))}]" if _choices(schema) else ""
    return f"{choices} {_HELP.get(option) or schema.get('description') or ''}".strip()


def _config_type(option: str, schema: Mapping[str, Any]) -> Any:
    if _choices(schema):
        return dg.Enum(f"mmd3_{option}", list(map(dg.EnumValue, _choices(schema))))
    if schema.get("type") != "array":
        return _SCALARS.get(schema.get("type", ""), dg.Any)
    scalar = _SCALARS.get(schema["items"].get("type"), str)
    return dg.ScalarUnion(scalar, [scalar])
