"""The JSON Schema of a whole document, with which an editor completes and marks it."""

from typing import Any

from engine.design.catalog import catalog
from engine.inputs.spec import InputSpec
from engine.workflow.chains import ChainSpec
from engine.workflow.spec import JobSpec, WorkflowSpec

_SCALAR = {"type": ["string", "number", "boolean", "null"]}
_PARAMETER = {"type": "string", "pattern": r"\$"}


def document_schema() -> dict[str, Any]:
    root, job, chain = (model.model_json_schema() for model in (WorkflowSpec, JobSpec, ChainSpec))
    loop, input_ = job.pop("$defs")["LoopSpec"], InputSpec.model_json_schema()
    for part in (root, job, loop, input_):
        part["properties"] = {key: _lenient(own) for key, own in part["properties"].items()}
    for key, name in (("inputs", "input"), ("jobs", "job"), ("chains", "chain")):
        root["properties"][key] = _mapping_of(name)
    loop["properties"]["jobs"] = _mapping_of("job")
    for holder in (job, chain):
        holder["properties"]["steps"] = {"type": ["array", "null"], "items": _ref("step")}
    parts = {
        "input": {"anyOf": [{"type": "string"}, input_]},
        "job": job,
        "LoopSpec": loop,
        "chain": chain,
        "step": _step(),
    }
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return head | root | {"title": "An mrweb workflow", "$defs": parts}


def _ref(name: str) -> dict[str, str]:
    return {"$ref": f"#/$defs/{name}"}


def _mapping_of(name: str) -> dict[str, Any]:
    return {"type": ["object", "null"], "additionalProperties": _ref(name)}


def _step() -> dict[str, Any]:
    kinds, alone = {}, []
    for step in catalog()["steps"]:
        settings = {key: _lenient(own) for key, own in step["schema"]["properties"].items()}
        forms = [] if step["bare"] else [step["schema"] | {"properties": settings}]
        forms += [settings[step["shorthand"]]] if step["shorthand"] else []
        if not step["schema"].get("required"):
            forms.append({"type": "null"})
            alone.append(step["kind"])
        kinds[step["kind"]] = {"description": step["help"], "anyOf": forms}
    one_key = {"minProperties": 1, "maxProperties": 1, "additionalProperties": False}
    return {"anyOf": [{"enum": alone}, {"type": "object", "properties": kinds, **one_key}]}


def _lenient(schema: Any) -> Any:
    """Adds the short forms: a number as SQL, one item as a list, a list of names as a mapping."""
    if not isinstance(schema, dict):
        return schema
    about = {key: schema[key] for key in ("description", "default") if key in schema}
    own, kind = dict(schema), schema.get("type")
    if "anyOf" in own:
        own["anyOf"] = [_lenient(option) for option in own["anyOf"]]
    if "properties" in own:
        own["properties"] = {key: _lenient(inner) for key, inner in own["properties"].items()}
    for key in {"items", "additionalProperties"} & own.keys():
        own[key] = _lenient(own[key])
    forms = [own | _SCALAR if kind == "string" else own, _PARAMETER]
    if kind == "array" or "field" in own.get("properties", ()):
        forms.append(_SCALAR)
    if kind == "object" and "properties" not in own:
        forms.append({"type": ["string", "array"], "items": {"type": "string"}})
    return about | {"anyOf": forms}
