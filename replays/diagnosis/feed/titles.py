"""A cluster's name, in plain words."""

from replays.diagnosis.feed.clustering import ANY_TOOL, Signature

_TITLES = {
    "argument_drift": "Arguments changed shape",
    "contradicts_result": "Success reported after an error",
    "empty_result": "Nothing retrieved",
    "failed_outcome": "Failed, with no finding",
    "invalid_json": "Arguments are not JSON",
    "judged_low": "Marked down by judges",
    "lost_hand_off": "Lost hand-off",
    "low_rating": "Rated badly, with no finding",
    "missing_output": "Something left unsaid",
    "result_drift": "Result changed shape",
    "tool_error": "Error",
    "unknown_tool": "Call to a tool that does not exist",
}


def _kind_of(code: str) -> str:
    if policy := code.partition("policy:")[2]:
        return f"Policy {policy} broken"
    return _TITLES.get(code) or code.replace("_", " ").capitalize()


def title_of(signature: Signature) -> str:
    kind, tool = _kind_of(signature.code), signature.tool
    if tool == ANY_TOOL:
        kind, tool = f"{kind}, at several tools", ""
    return ": ".join(filter(None, [kind, ".".join(filter(None, [tool, signature.field]))]))
