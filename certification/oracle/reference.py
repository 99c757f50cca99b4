"""The API's reference page, drawn from its OpenAPI schema. It needs no script."""

from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator


@require_safe
def reference(request: HttpRequest) -> HttpResponse:
    return render(request, "oracle/api.html", _outline())


@cache
def _outline() -> dict[str, Any]:
    schema = SchemaGenerator().get_schema(request=None, public=True)  # type: ignore[no-untyped-call]
    operations = [
        {
            "method": method.upper(),
            "path": path,
            "is_public": {} in operation.get("security", [{}]),
            "description": operation.get("description", ""),
            "parameters": [
                _field(item["name"], item["schema"] | item, item.get("required", False))
                for item in operation.get("parameters", [])
                if item["in"] == "query"
            ],
            "takes": _body(operation.get("requestBody", {})),
            "gives": {status: _body(reply) for status, reply in operation["responses"].items()},
        }
        for path, methods in schema["paths"].items()
        for method, operation in methods.items()
    ]
    shapes = {
        name: {
            "values": shape.get("enum", []),
            "fields": [_field(*named) for named in shape.get("properties", {}).items()],
        }
        for name, shape in schema["components"]["schemas"].items()
    }
    return {"operations": sorted(operations, key=lambda o: not o["is_public"]), "shapes": shapes}


def _body(message: dict[str, Any]) -> dict[str, Any] | None:
    content = next(iter(message.get("content", {}).values()), None)
    return content and _field("", content.get("schema", {}))


def _field(name: str, schema: dict[str, Any], required: bool = False) -> dict[str, Any]:
    inner = schema.get("items") or schema.get("allOf", [schema])[0]
    return {
        "name": name,
        "required": required,
        "is_list": "items" in schema,
        "shape": inner.get("$ref", "").rpartition("/")[2],
        "type": inner.get("format") or inner.get("type", "any"),
        "nullable": schema.get("nullable", False),
        "description": schema.get("description", ""),
    }
