import io

from django.core.management import call_command

from tests.support.server import completion


def test_evaluate_says_which_judges_gave_no_verdict(world, tmp_path):
    world.server.respond = lambda _: completion("Let me think", finish="length")
    rows = ["case,output", *(f"c{n:03},An answer" for n in range(10))]
    (answers := tmp_path / "answers.csv").write_text("\n".join(rows))
    remarks = io.StringIO()
    options = ["--agent=a", "--suite=basics", "--panel=spring"]
    call_command("evaluate", answers, *options, stdout=io.StringIO(), stderr=remarks)
    assert "Judge spring-0 gave no verdict on 10 cases: truncated." in remarks.getvalue()
