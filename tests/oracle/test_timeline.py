from django.template.loader import render_to_string

from benchmarks.population import populate
from certification.certificates.models import Certificate, Review, Tier
from certification.oracle.timeline import timeline
from evaluations.events.models import Event
from evaluations.ledger import merkle, tree
from evaluations.ledger.models import Leaf
from evaluations.scoring import definitions
from tests.support.world import cases


def root_of(hashes):
    if len(hashes) == 1:
        return hashes[0]
    half = 1 << (len(hashes) - 1).bit_length() - 1
    return merkle.node_hash(root_of(hashes[:half]), root_of(hashes[half:]))


def drawn():
    return timeline(Event.objects.with_lineage(), Tier.objects.all())


def test_the_line_follows_the_canonical_score_and_skips_a_replay_of_old_evidence(world):
    old, new = world.evaluate(9), world.evaluate(7)
    world.replay(old)
    chart = drawn()
    assert [(a.event, b.event) for a, b in chart.steps] == [(old, new)]
    assert chart.current.event == new
    svg = render_to_string("oracle/parts/timeline.html", {"timeline": chart})
    assert (svg.count('class="point'), svg.count("point hollow")) == (3, 1)
    assert [tier.name for tier, _ in chart.thresholds] == ["Gold", "Silver"]


def test_scores_on_two_versions_of_a_suite_are_not_drawn_together(world):
    world.evaluate(9)
    definitions.define_suite("basics", world.rubric, cases(11))
    new = world.evaluate(7)
    assert [point.event for point in drawn().points] == [new]


def test_the_benchmarks_population_has_replays_certificates_and_reviews(db):
    populate(agents=10, events=40, cases=3)
    assert (Event.objects.count(), Event.objects.exclude(replay_of=None).count()) == (40, 20)
    assert Certificate.objects.exists()
    bodies = Leaf.objects.order_by("index").values_list("body", flat=True)
    assert tree.root(tree.size()) == root_of([merkle.leaf_hash(bytes(body)) for body in bodies])
    assert Review.objects.open().exists()
