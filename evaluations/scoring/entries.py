"""The shape of a rubric, suite, judge or panel as a person writes it, in a file or a form."""

from collections import Counter
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    field_validator,
    model_validator,
)

from evaluations.errors import Refused, plain_text
from evaluations.names import slug_for
from evaluations.scoring import catalogue, checks, prompts
from evaluations.scoring.layers import Rules, patterns, schemas
from evaluations.scoring.specs import (
    BUILT_IN,
    DEFAULT_TRIM,
    Dimension,
    JudgeSpec,
    RubricSpec,
    plain_url,
)

LONGEST_TEXT = 20_000
_ENDPOINT = {"api_base", "api_version", "aws_region_name", "vertex_location"}
_SAMPLING = {"temperature", "top_p", "seed", "max_tokens", "reasoning_effort"}


def _as_value_error(check: Any) -> AfterValidator:
    def validate(value: Any) -> Any:
        try:
            return check(value)
        except Refused as error:
            raise ValueError(str(error)) from error

    return AfterValidator(validate)


def _name(given: str) -> str:
    name = slug_for(given)
    if not name[:1].isalnum() or not all(c.isalnum() or c in "._-" for c in name):
        raise ValueError("use letters, digits, dots, hyphens and underscores.")
    return name


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must be one line of printable text.")
    return text


def _variable(name: str) -> str:
    if not (name.isascii() and name.isidentifier() and name == name.upper()):
        raise ValueError("give the NAME of an environment variable, in capitals, never the key.")
    return name


def _model(model: str) -> str:
    provider, _, name = model.partition("/")
    if provider == BUILT_IN:
        return f"{BUILT_IN}/{checks.pinned(name)}"
    qualified = catalogue.qualified(model)
    if not qualified or not all(qualified.split("/")):
        raise Refused(f'name the provider too, as in "openai/{model}".')
    return qualified


def _not_yes_or_no(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number.")
    return value


Name = Annotated[str, StringConstraints(max_length=100), AfterValidator(_name)]
Line = Annotated[str, StringConstraints(min_length=1, max_length=200), AfterValidator(_one_line)]
Prose = Annotated[str, _as_value_error(lambda text: plain_text(text, "this"))]
LongProse = Annotated[str, _as_value_error(lambda text: plain_text(text, "this", LONGEST_TEXT))]
Number = Annotated[float, BeforeValidator(_not_yes_or_no), Field(ge=-1e6, le=1e6)]
Count = Annotated[int, BeforeValidator(_not_yes_or_no), Field(ge=1, le=10**8)]
Price = Annotated[Decimal, Field(ge=0, lt=10**6, decimal_places=6)]


class Entry(BaseModel):
    model_config = ConfigDict(
        extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        folded = {str(key).lower(): value for key, value in given.items()}
        # A setting with nothing after it was left out. Any other bare key must be refused:
        # YAML reads {description: Right, and short} as "Right" and a key, "and short".
        return {k: v for k, v in folded.items() if v is not None or k not in cls.model_fields}


Pattern = Annotated[str, _as_value_error(patterns.checked)]
Schema = Annotated[dict[str, Any], _as_value_error(schemas.checked)]


class ToolEntry(Entry):
    name: Line
    description: str = Field("", max_length=LONGEST_TEXT)
    parameters: Schema | None = None
    returns: Schema | None = None
    changes_state: bool | None = None


class PolicyEntry(Entry):
    name: Annotated[Name, StringConstraints(max_length=80)]
    tool: Line | None = None
    requires: Line | None = None
    followed_by: Line | None = None
    max_calls: Count | None = None
    field: Line | None = None
    at_least: Annotated[float, BeforeValidator(_not_yes_or_no)] | None = None
    at_most: Annotated[float, BeforeValidator(_not_yes_or_no)] | None = None
    one_of: list[JsonValue] | None = None
    matches: Pattern | None = None
    never_say: Pattern | None = None
    judge: Prose | None = None

    @model_validator(mode="after")
    def _can_be_broken(self) -> Self:
        given = self.model_fields_set - {"name"}
        limits = given & {"at_least", "at_most", "one_of", "matches"}
        about_calls = limits | (given & {"requires", "followed_by", "max_calls"})
        if bool(limits) != bool(self.field):
            raise ValueError("give a field together with at_least, at_most, one_of or matches.")
        if bool(about_calls) != bool(self.tool):
            raise ValueError("give a tool together with requires, followed_by, max_calls or field.")
        if not given:
            raise ValueError("give a tool, never_say or judge.")
        return self


class RulesEntry(Entry):
    tools: list[ToolEntry] = Field([], max_length=1000)
    no_other_tools: bool = False
    forbidden_tools: list[Line] = Field([], max_length=200)
    retrieval_tools: list[Line] = Field([], max_length=200)
    roles: dict[Line, list[Line]] = Field({}, max_length=200)
    policies: list[PolicyEntry] = Field([], max_length=200)
    confirm_changes: bool | None = None
    require_lookups: bool | None = None
    max_repeats: Count = 2

    @field_validator("tools", "policies")
    @classmethod
    def _has_distinct_names(cls, entries: list[Any]) -> list[Any]:
        for name, times in Counter(entry.name for entry in entries).items():
            if times > 1:
                raise ValueError(f"{name} is given twice.")
        return entries

    def rules(self) -> Rules:
        return Rules.from_document(self.model_dump())


class DimensionEntry(Entry):
    name: Line
    weight: Number = Field(1, gt=0)
    description: LongProse = ""
    check: Annotated[str, _as_value_error(checks.pinned)] = ""


class RubricEntry(Entry):
    name: Name
    scale: tuple[Number, Number] = (0, 10)
    dimensions: list[DimensionEntry] = Field(min_length=1, max_length=50)
    rules: RulesEntry | None = None

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.scale[0] >= self.scale[1]:
            raise ValueError("the scale must run from low to high.")
        if len({dimension.name for dimension in self.dimensions}) < len(self.dimensions):
            raise ValueError("two dimensions have the same name.")
        return self

    def spec(self) -> RubricSpec:
        dimensions = tuple(Dimension(**d.model_dump()) for d in self.dimensions)
        rules = self.rules.rules().document() if self.rules else {}
        return RubricSpec(*self.scale, dimensions, rules)


class SuiteEntry(Entry):
    name: Name
    rubric: Name
    cases: Annotated[str, AfterValidator(_one_line)]
    description: Prose | None = None
    certifying: bool = True
    allows_uploads: bool | None = None


class JudgeEntry(Entry):
    name: Name
    model: Annotated[Line, _as_value_error(_model)]
    prompt: str = Field(prompts.DEFAULT_PROMPT, min_length=1, max_length=LONGEST_TEXT)
    reply_format: Literal["schema", "json", "text"] = "schema"

    api_base: Annotated[str, _as_value_error(plain_url)] | None = None
    api_version: Line | None = None
    aws_region_name: Line | None = None
    vertex_location: Line | None = None

    temperature: Number | None = Field(None, ge=0, le=2)
    top_p: Number | None = Field(None, gt=0, le=1)
    seed: Annotated[int, BeforeValidator(_not_yes_or_no)] | None = Field(None, ge=0, lt=2**31)
    max_tokens: Count = 8192  # room for a model that reasons before it answers
    reasoning_effort: Line | None = None

    api_key_env: Annotated[str, Field(max_length=100), AfterValidator(_variable)] | None = None
    concurrency: Count | None = None
    per_minute: Count | None = None
    timeout: Count | None = Field(None, le=3600)
    input_price: Price | None = None
    output_price: Price | None = None
    context_tokens: Count | None = None
    retires_on: date | None = None

    @model_validator(mode="after")
    def _has_both_prices_or_neither(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price, or neither.")
        return self

    def spec(self) -> JudgeSpec:
        if self.model.startswith(f"{BUILT_IN}/"):
            return JudgeSpec(self.model)
        return JudgeSpec(
            self.model,
            self.prompt,
            reply_format=self.reply_format,
            endpoint=self.model_dump(include=_ENDPOINT, exclude_none=True),
            sampling=self.model_dump(include=_SAMPLING, exclude_none=True),
        )

    def settings(self) -> dict[str, Any]:
        """Everything that is not part of the instrument."""
        instrument = {"name", "model", "prompt", "reply_format", *_ENDPOINT, *_SAMPLING}
        return self.model_dump(exclude=instrument)


class PanelEntry(Entry):
    name: Name
    judges: list[Name] = Field([], max_length=25)
    trim: Number = Field(DEFAULT_TRIM, ge=0, lt=0.5)
    quorum: Count | None = None


class ProviderEntry(Entry):
    name: Line
    concurrency: Count | None = None
    per_minute: Count | None = None


class ProgrammeEntry(Entry):
    rubrics: list[RubricEntry] = []
    suites: list[SuiteEntry] = []
    judges: list[JudgeEntry] = []
    panels: list[PanelEntry] = []
    providers: list[ProviderEntry] = []
