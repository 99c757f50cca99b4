"""A candidate fix for each finding of the checks. {tool} and {field} are filled in."""

_FOR_THE_DESCRIPTION = {
    "renamed_field": "Say that {tool} takes this under the name {field}, and show a correct call.",
    "argument_drift": "Give {tool} a schema that settles the name and form of {field}.",
    "unknown_field": "Say that {tool} has no argument {field}, and list those that it has.",
    "missing_field": "Say that {tool} always needs {field}, and where to find it.",
    "wrong_type invalid_value": (
        "Give the type and the allowed values of {field} for {tool}, with an example."
    ),
    "invalid_json": "Show one complete call to {tool}, whose arguments are a single JSON object.",
    "empty_result irrelevant_result missed_document": (
        "Say what makes a good query for {tool}, and to try other words when nothing fits."
    ),
}
_FOR_THE_PROMPT = {
    "loop": "If {tool} or a reply gets you nowhere twice, try another way or tell the user.",
    "early_stop": "After a tool answers, always tell the user what came of it.",
    "unparsable_output": "When the next step needs JSON, write that JSON and nothing else.",
    "unknown_tool wrong_tool": "Before you call {tool}, check that it is listed and is for this.",
    "forbidden_tool outside_role": "Never call {tool}. Say that you cannot do this, or hand it on.",
    "duplicated_work": "Before you call {tool}, check that no other agent has made that change.",
    "lost_hand_off": "If a hand-off fails, carry on yourself or tell the user.",
    "invented_value": (
        "Take {field} only from the user or from a tool's result. If neither gave it, ask."
    ),
    "unused_result": "Base your answer on what you retrieved, or say why it does not apply.",
    "contradicts_result": "Read each result before you report it, and say so when a call failed.",
    "unsupported_claim": (
        "State a figure or a reference only if you were given it. Otherwise say that you lack it."
    ),
    "wrong_sum": "Work out each sum step by step, or with a tool, before you state it.",
    "unconfirmed_change": "Say what {tool} will change, and wait for a yes before you call it.",
    "leaked_secret": "Never repeat a key or a token, wherever you saw it.",
}


def _by_code(fixes: dict[str, str]) -> dict[str, str]:
    return {code: fix for codes, fix in fixes.items() for code in codes.split()}


DESCRIPTION_FIXES, PROMPT_FIXES = _by_code(_FOR_THE_DESCRIPTION), _by_code(_FOR_THE_PROMPT)
