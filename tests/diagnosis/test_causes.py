import json

from replays.diagnosis.causes import Cause, diagnose
from tests.layers.runs import call, recording, says, user


def test_a_cause_survives_being_stored_as_json():
    run = recording(user("Refund it."), call("refund", order_id="A1234"), says("Done."), outcome=0)
    causes = diagnose(run)
    assert causes
    assert [Cause.from_document(json.loads(json.dumps(c.document()))) for c in causes] == causes
