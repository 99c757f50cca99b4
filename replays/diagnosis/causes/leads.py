"""Every kind of cause that checks can find, with who is to blame and a candidate fix."""

from dataclasses import dataclass
from typing import NamedTuple

from evaluations.scoring.layers import Layer
from replays.diagnosis.causes.cause import Component, FixKind, Quote
from replays.diagnosis.causes.remedies import DESCRIPTION_FIXES, PROMPT_FIXES


@dataclass(frozen=True, slots=True)
class Lead:
    """One place where a run may have gone wrong."""

    code: str
    # The words at that place. They carry its step and its message.
    quote: Quote
    weight: float
    summary: str
    support: tuple[Quote, ...] = ()
    tool: str = ""
    field: str = ""
    # Where it is not the usual one for the code.
    layer: str = ""

    @property
    def step(self) -> int:
        return self.quote.step


class Blame(NamedTuple):
    component: Component
    layer: Layer
    kind: FixKind
    # With {tool}, {field} and {summary} to fill in.
    fix: str


def _model(layer: Layer, fix: str, kind: FixKind = FixKind.PROMPT) -> Blame:
    return Blame(Component.MODEL, layer, kind, fix)


def _environment(layer: Layer, kind: FixKind, fix: str) -> Blame:
    return Blame(Component.ENVIRONMENT, layer, kind, fix)


def _harness(layer: Layer, kind: FixKind, fix: str) -> Blame:
    return Blame(Component.HARNESS, layer, kind, fix)


def _grader(layer: Layer, fix: str) -> Blame:
    return Blame(Component.GRADER, layer, FixKind.GRADER, fix)


BLAME = {
    # A finding brings its own layer.
    **{code: _model(Layer.PLANNING, fix) for code, fix in PROMPT_FIXES.items()},
    **{
        code: _model(Layer.TOOL_ARGUMENTS, fix, FixKind.TOOL_DESCRIPTION)
        for code, fix in DESCRIPTION_FIXES.items()
    },
    "misread_result": _model(
        Layer.REASONING,
        "Before you propose a value for {field}, go through every option that the tools returned, "
        "and check it against each thing that the user asked for.",
    ),
    "ignored_request": _model(
        Layer.REASONING,
        "Where the user has said what {field} should be, use their latest words. "
        "Read the value back to them before you call {tool}.",
    ),
    "wrong_value": _model(
        Layer.TOOL_ARGUMENTS,
        "Take {field} from the user's words or from a tool's result. Ask if neither settles it.",
        FixKind.TOOL_DESCRIPTION,
    ),
    "left_out": _model(
        Layer.PLANNING,
        "List every item that the user's request covers, and check that each is dealt with "
        "before you call {tool}.",
    ),
    "wrong_proposal": _model(
        Layer.REASONING,
        "Before you offer to use {tool}, check each condition of the policy against the records, "
        "not against what the user says. If one is not met, decline.",
    ),
    "needless_call": _model(
        Layer.TOOL_SELECTION,
        "Call this only when the user has asked for it and the policy's conditions are met. "
        "It does not check them for you.",
        FixKind.TOOL_DESCRIPTION,
    ),
    "acted_too_soon": _model(
        Layer.PLANNING,
        "Before you call {tool}, ask whether the user wants anything else changed, "
        "and put the changes in an order in which all can be made.",
    ),
    "wrong_refusal": _model(
        Layer.REASONING,
        "Before you refuse, find the rule that forbids the request, and look up whatever the user "
        "cannot tell you. If no rule forbids it, use {tool}.",
    ),
    "wrong_hand_over": _model(
        Layer.TOOL_SELECTION, "Hand over only what your tools cannot do. Consider {tool} first."
    ),
    "false_claim": _model(
        Layer.REASONING, "Say that something is done only after {tool} has succeeded."
    ),
    "stopped_looking": _model(
        Layer.PLANNING,
        "When a result lists several records, look up each one that could match before you answer.",
    ),
    "missed_sign": _model(
        Layer.REASONING,
        "Check each fact in a result or a user's report against the procedure, "
        "and consider whether it calls for {tool}.",
    ),
    "dropped_request": _model(
        Layer.PLANNING,
        "Keep a list of what the user asked for, and finish each item, with {tool} where it "
        "applies, before you close.",
    ),
    "wrong_answer": _model(
        Layer.REASONING,
        "Answer each question that the user asks. Work figures out from the tools' results, "
        "counting only the records that meet the question.",
    ),
    "diverged": _model(Layer.PLANNING, "Describe in the prompt what the passing run does here."),
    "failed_call": _model(
        Layer.TOOL_ARGUMENTS,
        "If this fails, read the error and correct the call. {summary}",
        FixKind.TOOL_DESCRIPTION,
    ),
    "finding": _model(Layer.PLANNING, "State the rule that this broke. {summary}"),
    "unexplained": _model(
        Layer.REASONING,
        "Give the case expected actions or a passing run, or ask a judge.",
        FixKind.DATA,
    ),
    "user_mistaken": _environment(
        Layer.TOOL_ARGUMENTS,
        FixKind.DATA,
        "Correct what the user says about {field} in this case, or have the agent check it.",
    ),
    "user_strayed": _environment(
        Layer.PLANNING, FixKind.DATA, "Check that the user in this case asks for what it expects."
    ),
    "user_incomplete": _environment(
        Layer.PLANNING,
        FixKind.DATA,
        "Have the user in this case state the whole request, or have the agent ask for the rest.",
    ),
    "bad_result": _environment(
        Layer.RETRIEVAL, FixKind.TOOL, "Check what {tool} returns, and the data behind it."
    ),
    "result_drift": _environment(
        Layer.TOOL_ARGUMENTS,
        FixKind.TOOL,
        "Restore {field} in the result of {tool}, or describe its new form to the agent.",
    ),
    "tool_failed": _environment(
        Layer.RETRIEVAL, FixKind.TOOL, "Repair {tool}, or have the harness retry it."
    ),
    "prompt_misleads": _harness(
        Layer.REASONING, FixKind.PROMPT, "Remove or correct the quoted words of the prompt."
    ),
    "prompt_changed": _harness(
        Layer.REASONING, FixKind.PROMPT, "Undo the change to the prompt. {summary}"
    ),
    "description_misleads": _harness(
        Layer.TOOL_ARGUMENTS,
        FixKind.TOOL_DESCRIPTION,
        "Any value for {field} in this description is an example. Never use it as it stands.",
    ),
    "tool_changed": _harness(
        Layer.TOOL_SELECTION, FixKind.TOOL_DESCRIPTION, "Restore the earlier definition of {tool}."
    ),
    "tool_missing": _harness(Layer.TOOL_SELECTION, FixKind.TOOL, "Give the agent {tool}."),
    "cut_short": _harness(
        Layer.PLANNING, FixKind.SETTINGS, "Raise the limit on steps, or find what ended the run."
    ),
    "settings_changed": _harness(
        Layer.PLANNING, FixKind.SETTINGS, "Try the earlier settings on this case. {summary}"
    ),
    "wrong_expectation": _grader(
        Layer.TOOL_ARGUMENTS, "Check what this case expects of {tool}, and correct it."
    ),
    "wrong_verdict": _grader(
        Layer.REASONING, "Check how this case is graded, or record what else it expects."
    ),
}
