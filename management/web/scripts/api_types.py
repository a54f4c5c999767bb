"""Prints the API's response types as TypeScript. A test fails when src/api/types.ts differs."""

import json
import re
from typing import Any

from ram.config.settings import Settings
from ram_management.app import create_app

PLAIN = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}


def name_of(model: str) -> str:
    """Two models with one name get their module's name too, as in `StepsCall`."""
    return "".join(part[0].upper() + part[1:] for part in model.split("__")[-2:])


def type_of(schema: dict[str, Any]) -> str:
    match schema:
        case {"$ref": reference}:
            return name_of(reference.rpartition("/")[2])
        case {"const": value}:
            return json.dumps(value)
        case {"enum": values}:
            return " | ".join(map(json.dumps, values))
        case {"anyOf": choices}:
            return " | ".join(map(type_of, choices))
        case {"items": items}:
            return f"{type_of(items)}[]"
        case {"additionalProperties": values}:
            return f"Record<string, {'unknown' if values is True else type_of(values)}>"
    return PLAIN[schema["type"]]


print("// Written by `npm run types`, from the API's own schema.")
app = create_app(Settings(ram_management_token="unused"))  # or it would make one in RAM_HOME
for name, schema in app.openapi()["components"]["schemas"].items():
    if not re.search("^Page_|ValidationError$", name):
        fields = "".join(f"  {key}: {type_of(value)};\n" for key, value in schema["properties"].items())
        print(f"\nexport interface {name_of(name)} {{\n{fields}}}")
