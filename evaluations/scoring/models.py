import re
from datetime import datetime
from typing import Any, Self

from django.core.validators import MinValueValidator, RegexValidator
from django.db import models
from django.utils import timezone
from django.utils.functional import cached_property
from simple_history.models import HistoricalRecords

from evaluations.agents.models import validate_slug
from evaluations.errors import Refused, listed
from evaluations.evidence.cases import Case
from evaluations.ledger import canonical
from evaluations.ledger.models import AppendOnly, Blob
from evaluations.names import slug_for
from evaluations.scoring.catalogue import Prices
from evaluations.scoring.specs import JudgeSpec, PanelSpec, RubricSpec
from evaluations.work.models import Lane

IMPORTED = "imported"
_VERSIONED = re.compile(r"(?P<name>[^@]+)(?:@v?(?P<version>[0-9]{1,9}))?")


def _none_named(model: type[models.Model], name: str) -> Refused:
    names = model._default_manager.order_by("name").values_list("name", flat=True).distinct()
    known = f"There are: {listed(names)}." if names else "Add one with `rejudge load` or `init`."
    return Refused(f"There is no {model._meta.verbose_name} {name!r}. {known}")


class Definition(AppendOnly):
    """One version of something named. Compare two by `digest`: their names are not hashed."""

    name = models.CharField(max_length=100, validators=[validate_slug])
    version = models.PositiveIntegerField()
    digest = models.CharField(max_length=64, db_index=True)
    body = models.BinaryField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True
        constraints = [
            models.UniqueConstraint(fields=["name", "version"], name="%(class)s_is_versioned")
        ]

    def __str__(self) -> str:
        return f"{self.name} v{self.version}"

    @classmethod
    def newest(cls, name: str) -> Self | None:
        return cls._default_manager.filter(name=name).order_by("-version").first()

    @classmethod
    def named(cls, name: str) -> Self:
        """The newest version of "spring", or the first of "spring@1"."""
        if parts := name.isprintable() and _VERSIONED.fullmatch(slug_for(name)):
            wanted = {field: value for field, value in parts.groupdict().items() if value}
            if found := cls._default_manager.filter(**wanted).order_by("version").last():
                return found
        raise _none_named(cls, name)

    @property
    def document(self) -> Any:
        return canonical.decode(bytes(self.body))


class Rubric(Definition):
    @cached_property
    def spec(self) -> RubricSpec:
        return RubricSpec.from_document(self.document)


class Judge(Definition):
    @cached_property
    def spec(self) -> JudgeSpec:
        return JudgeSpec.from_document(self.document)

    @property
    def is_imported(self) -> bool:
        """It is known only by the past scores that name it, and cannot be called."""
        return self.spec.provider == IMPORTED


class JudgeProfile(models.Model):
    """What may change about a judge without making it another instrument.

    Each version has its own, so a key meant for a new endpoint is never sent to the old one.
    """

    judge = models.OneToOneField(Judge, models.PROTECT, primary_key=True, related_name="profile")
    lane = models.OneToOneField(Lane, models.PROTECT, related_name="+")
    api_key_env = models.CharField(
        "key variable",
        max_length=100,
        blank=True,
        validators=[RegexValidator(r"^[A-Za-z_]\w*\Z", "Give a variable's name, never the key.")],
        help_text="The environment variable that holds its key.",
    )
    timeout = models.PositiveSmallIntegerField(
        default=180, validators=[MinValueValidator(1)], help_text="Seconds to wait for one reply."
    )
    input_price = models.DecimalField(
        max_digits=12,
        decimal_places=6,
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
        help_text="US dollars per million tokens. Empty if unknown.",
    )
    output_price = models.DecimalField(
        max_digits=12, decimal_places=6, null=True, blank=True, validators=[MinValueValidator(0)]
    )
    context_tokens = models.PositiveIntegerField(
        null=True, blank=True, help_text="The longest prompt that it can read."
    )
    retires_on = models.DateField(null=True, blank=True)
    substitute = models.ForeignKey(
        Judge,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="Takes this judge's seat on every adopted panel on the day that it retires.",
    )

    history = HistoricalRecords()

    def __str__(self) -> str:
        return str(self.judge)

    @property
    def prices(self) -> Prices | None:
        if self.input_price is None or self.output_price is None:
            return None
        return Prices(self.input_price, self.output_price)


class Panel(Definition):
    judges: models.ManyToManyField[Judge, Seat] = models.ManyToManyField(
        Judge, through="Seat", related_name="panels"
    )

    @cached_property
    def spec(self) -> PanelSpec:
        return PanelSpec.from_document(self.document)

    @cached_property
    def seated(self) -> list[Judge]:
        return list(_judges_to_seat().filter(panels=self))

    @property
    def is_imported(self) -> bool:
        return any(judge.is_imported for judge in self.seated)


def prefetch_seated(path_to_panel: str) -> models.Prefetch:
    return models.Prefetch(f"{path_to_panel}__judges", _judges_to_seat(), to_attr="seated")


def _judges_to_seat() -> models.QuerySet[Judge]:
    return Judge.objects.select_related("profile__lane__parent", "profile__substitute").order_by(
        "name"
    )


class Seat(AppendOnly):
    panel = models.ForeignKey(Panel, models.PROTECT, related_name="seats")
    judge = models.ForeignKey(Judge, models.PROTECT, related_name="seats")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["panel", "judge"], name="one_seat_a_judge")]

    def __str__(self) -> str:
        return f"{self.judge} on {self.panel}"


class Suite(models.Model):
    name = models.CharField(max_length=100, unique=True, validators=[validate_slug])
    description = models.TextField("scope", blank=True, max_length=2000)
    certifying = models.BooleanField(
        default=True, help_text="Its results are public. A practice suite's are private."
    )
    allows_uploads = models.BooleanField(
        default=True, help_text="Operators may download the inputs and upload their own evidence."
    )

    history = HistoricalRecords()

    def __str__(self) -> str:
        return self.name

    @classmethod
    def named(cls, name: str) -> Self:
        if name.isprintable() and (found := cls.objects.filter(name=slug_for(name)).first()):
            return found
        raise _none_named(cls, name)

    def adoption(self, at: datetime | None = None) -> Adoption:
        """The version and panel in force."""
        adoptions = self.adoptions.select_related("version__rubric", "version__suite", "panel")
        return (adoptions.filter(adopted_at__lte=at) if at else adoptions).latest("pk")

    def panel_used(self, name: str) -> Panel | None:
        """The newest version of a panel to have scored this suite."""
        used = Panel.objects.filter(name=name, pk__in=self.events.values("panel"))
        return used.order_by("version").last()

    def has_left(self, panel: Panel) -> bool:
        adopted = self.adoptions.exclude(panel=None).order_by("pk")
        digests = list(adopted.values_list("panel__digest", flat=True))
        return panel.digest in digests and panel.digest != digests[-1]


class SuiteVersion(AppendOnly):
    suite = models.ForeignKey(Suite, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    rubric = models.ForeignKey(Rubric, models.PROTECT, related_name="+")
    digest = models.CharField(max_length=64)
    case_count = models.PositiveIntegerField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["suite", "number"], name="suite_versions_are_numbered"),
            models.UniqueConstraint(fields=["suite", "digest"], name="suite_versions_differ"),
        ]

    def __str__(self) -> str:
        return f"{self.suite} v{self.number}"


class SuiteCase(AppendOnly):
    version = models.ForeignKey(SuiteVersion, models.PROTECT, related_name="cases", db_index=False)
    key = models.CharField("id", max_length=200)
    content = models.ForeignKey(Blob, models.PROTECT, related_name="+")

    class Meta:
        verbose_name = "case"
        constraints = [models.UniqueConstraint(fields=["version", "key"], name="case_ids_differ")]

    def __str__(self) -> str:
        return self.key

    @cached_property
    def case(self) -> Case:
        return Case.from_document(self.content.value)


class Adoption(AppendOnly):
    """From this moment, operators and buyers get this version of the suite and this panel."""

    suite = models.ForeignKey(Suite, models.PROTECT, related_name="adoptions")
    version = models.ForeignKey(SuiteVersion, models.PROTECT, related_name="+")
    panel = models.ForeignKey(
        Panel, models.PROTECT, null=True, related_name="+", help_text="Empty until one is used."
    )
    adopted_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.version} under {self.panel or 'no panel yet'}"
