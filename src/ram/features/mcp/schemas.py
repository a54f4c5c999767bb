"""Rewrites a tool's JSON Schema into the subset that every provider accepts.

One schema that a provider refuses would fail every request. The result may allow more than the original
does, which is safe because the server checks the arguments itself.
"""

import re
from urllib.parse import unquote

from ram.agent.messages import Json

MAX_NODES = 5000
MAX_DEPTH = 30
TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
PARAMETER_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")  # Anthropic allows no other
NUMBER = (int, float)
# The keywords that are kept as they are, with the type that each must have.
PLAIN_KEYWORDS: dict[str, type | tuple[type, ...]] = {
    "description": str,
    "enum": list,
    "default": object,
    "examples": list,
    "format": str,
    "pattern": str,
    **dict.fromkeys(("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"), NUMBER),
}
Path = tuple[set[str], ...]  # the references that were followed at each level above a schema


class UnusableSchema(Exception):
    """The schema cannot be rewritten. The message says why."""


def is_open_ended(schema: Json) -> bool:
    """Whether a tool asks for arguments beyond those that it lists. Most servers would just ignore them."""
    unlisted = not {"properties", "anyOf", "oneOf", "allOf", "$ref"} & schema.keys()
    return schema.get("additionalProperties", unlisted) is not False or "patternProperties" in schema


def portable_schema(schema: Json) -> Json:
    """The schema of a tool's arguments as one plain object, without references."""
    rewritten = _SchemaRewriter(schema).rewrite(schema, ())
    # Providers refuse a choice at the top, so the object gets the properties of every alternative.
    properties: Json = {}
    parts = [rewritten]
    for part in parts:
        parts += part.get("anyOf", ())
        properties |= part.get("properties", {})
    for name in properties:
        if not PARAMETER_NAME.fullmatch(name):
            raise UnusableSchema(f"providers refuse the parameter name {name[:80]!r}")
    objects = [part for part in parts if "anyOf" not in part]
    required = [name for name in properties if all(name in part.get("required", ()) for part in objects)]
    rest = {"required": required, "additionalProperties": rewritten.get("additionalProperties")}
    return {"type": "object", "properties": properties} | {key: value for key, value in rest.items() if value}


class _SchemaRewriter:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._nodes = 0

    def rewrite(self, schema: object, path: Path) -> Json:
        self._nodes += 1
        if self._nodes > MAX_NODES or len(path) > MAX_DEPTH:
            raise UnusableSchema("its schema is too large or too deep")
        schema, path = self._flatten(schema, path)
        rewritten = {
            key: value for key, value in schema.items() if isinstance(value, PLAIN_KEYWORDS.get(key, ()))
        }
        if "const" in schema:
            rewritten["enum"] = [schema["const"]]
        named = schema.get("type")
        types = [name for name in (named if isinstance(named, list) else [named]) if name in TYPES]
        choices = _listed(schema.get("anyOf")) or _listed(schema.get("oneOf"))
        choices = choices or [{"type": name} for name in types if len(types) > 1]
        if choices:
            # Some providers refuse `type` beside `anyOf`, so each alternative gets the shared keywords.
            shared = {
                key: schema[key] for key in ("type", "items", "properties", "required") if key in schema
            }
            rewritten["anyOf"] = [self.rewrite({"allOf": [shared, choice]}, path) for choice in choices]
        elif types:
            rewritten["type"] = types[0]
        elif "properties" in schema or "items" in schema:
            rewritten["type"] = "object" if "properties" in schema else "array"
        return rewritten | self._children(schema, rewritten.get("type"), path)

    def _children(self, schema: Json, kind: object, path: Path) -> Json:
        if kind == "array":
            items = schema.get("prefixItems") or schema.get("items")
            return {"items": self.rewrite({"anyOf": items} if isinstance(items, list) else items, path)}
        if kind != "object":
            return {}
        properties = {
            name: self.rewrite(child, path) for name, child in _mapping(schema, "properties").items()
        }
        children: Json = {"properties": properties}
        if required := [name for name in properties if name in _listed(schema.get("required"))]:
            children["required"] = required
        if _mapping(schema, "additionalProperties"):
            children["additionalProperties"] = self.rewrite(schema["additionalProperties"], path)
        return children

    def _flatten(self, schema: object, path: Path) -> tuple[Json, Path]:
        """Merge a schema with what its `$ref` and `allOf` name. A recursive reference allows anything."""
        flat: Json = {}
        parts, followed = [schema], set[str]()
        while parts:
            if isinstance(part := parts.pop(), dict):
                reference = part.get("$ref")
                if isinstance(reference, str) and reference not in followed.union(*path):
                    followed.add(reference)
                    parts.append(self._resolve(reference))
                parts += _listed(part.get("allOf"))
                flat = _merged(part, flat)
        return flat, (*path, followed)

    def _resolve(self, reference: str) -> object:
        """What a reference such as `#/$defs/Item` names. None if it is in another document."""
        document, _, pointer = reference.partition("#")
        found: object = None if document else self._root
        for token in unquote(pointer).split("/")[1:]:
            if isinstance(found, list):
                found = {str(index): item for index, item in enumerate(found)}
            found = (
                found.get(token.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
            )
        return found


def _merged(base: Json, override: Json) -> Json:
    merged = base | override
    if "properties" in merged:
        merged["properties"] = _mapping(base, "properties") | _mapping(override, "properties")
    return merged | {"required": _listed(base.get("required")) + _listed(override.get("required"))}


def _mapping(schema: Json, key: str) -> Json:
    return value if isinstance(value := schema.get(key), dict) else {}


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else []
