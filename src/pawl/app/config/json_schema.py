"""The JSON Schema of pawl.json. `python -m pawl.app.config.json_schema` writes the shipped copy again."""

from pathlib import Path

import msgspec

from pawl.app.config.schema import Settings

SHIPPED = Path(__file__).with_name("pawl.schema.json")


def json_schema() -> bytes:
    schema = msgspec.json.schema(Settings)
    sections = schema["$defs"]
    del sections["AgentConfig"]["properties"]["rules"], sections["Rule"]
    settings = sections["Settings"]["properties"]
    settings["sandbox"] = {"anyOf": [{"type": "boolean"}, settings["sandbox"]]}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return msgspec.json.format(msgspec.json.encode(dialect | schema)) + b"\n"


if __name__ == "__main__":
    SHIPPED.write_bytes(json_schema())
