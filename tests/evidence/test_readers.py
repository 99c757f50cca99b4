import csv
import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluations.errors import BadFile
from evaluations.evidence import files
from evaluations.evidence.cases import Case, read_cases
from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from evaluations.evidence.trajectory import Kind, Step, Trajectory, clean_text

ANSWERS = {"1": "Yes, café;\nand more", "b": "No"}
CLEAN = 'case,output\n1,"Yes, café;\nand more"\nb,No\n'
LINES = [{"case": 1, "output": ANSWERS["1"]}, {"case": "b", "output": "No"}]


def source(content, name="file"):
    return Source(name, content if isinstance(content, bytes) else content.encode())


def answers(content):
    return {r.case: r.trajectory.answer for r in read_recordings(source(content))}


def conversation(*messages):
    [recording] = read_recordings(source(json.dumps({"case": "a", "messages": messages})))
    return recording.trajectory


def call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        'Case ; OUTPUT\n1;"Yes, café;\nand more"\nb;No\n',
        'output\tcase\n"Yes, café;\nand more"\t1\nNo\tb',
        'My "results, March\n\n' + CLEAN + ",\n\n",
        'sep=;\n;case;output;;\n0;1;"Yes, café;\nand more";;\n;;;;\n1;b;No;;\n',
        gzip.compress(CLEAN.encode()),
        "".join(f"\ufeff{json.dumps(line)}\r\n" for line in LINES) + "\x1a",
        "\n\n".join(map(json.dumps, LINES)),
        json.dumps(LINES, indent=2),
        json.dumps(LINES).replace("case", "Case").replace(r"\n", r"\r\n"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    assert answers(saved) == ANSWERS


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "file: holds no records"),
        ("case,output\n", "holds no records"),
        ("id,answer\n1,x\n", "line 1: is neither JSON nor a table with the columns case, output"),
        ('case,output\n1,fine\n2,"open\n3,lost\n', "line 3: has a quote that is not closed"),
        ("case,output\n1,one, two\n", "line 2: has more cells than the header"),
        ("case,output\n1,a\n2\n", "line 3: has fewer cells than the header"),
        ("case,output,Output\n1,a,b\n", 'gives a field twice: "output"'),
        ("case,output\n,x\n", 'line 2: "case" is missing or empty'),
        (CLEAN.encode("utf-16"), "line 1: is not UTF-8 text. Save it as UTF-8"),
        (b"case,output\n1,caf\xe9\n", "line 2: is not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged gzip"),
        ('{"case": 1, "output": "a"}\n{"case": 2, "output": }\n', "line 2: is not valid JSON"),
        ('{"case": 1, "output": "a"\n{"case": 2, "output": "b"}\n', "line 1: .* cut short"),
        ('{"case": 1, "output": "a", "output": "b"}', 'gives a field twice: "output"'),
        ('{"case": "a\\u0000", "output": "a"}', "printable"),
        ('{"case": 1}', 'needs "case" and either'),
        ('{"case": 1, "output": ' + "[" * 150 + "]" * 150 + "}", "nested more than 100"),
        ('{"case": 1, "output": ' + "[" * 100_000, "nested more than 100"),
        ('[{"case": 1, "output": "a"},\n 7]', "line 2, item 2: each record must be a JSON object"),
        ('{"case": 1, "messages": "hello"}', "must be a list"),
        ('{"case": 1, "messages": [{"role": "robot"}]}', 'message 1 has the unknown role "robot"'),
        ('{"case": 1, "messages": [{"role": "assistant", "text": "a"}]}', 'neither "content"'),
        ('{"case": 1, "messages": [{"role": "tool", "content": "a"}]}', "answers no open tool"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else None,
)
def test_a_broken_file_is_refused_with_its_place_and_cause(content, complaint):
    with pytest.raises(BadFile, match=complaint):
        read_recordings(source(content))


def test_the_size_limit_applies_after_unpacking(monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(BadFile, match="over the limit of 1 MiB"):
        read_recordings(source(gzip.compress(b" " * 2**21)))


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r")), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_text_comes_back_from_a_table_and_from_json_lines(outputs, delimiter):
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter).writerows([("case", "output"), *enumerate(outputs)])
    lines = (
        json.dumps({"case": n, "output": t}, ensure_ascii=False) for n, t in enumerate(outputs)
    )
    expected = {str(number): clean_text(text) for number, text in enumerate(outputs)}
    assert answers(table.getvalue()) == answers("\n".join(lines)) == expected


@given(st.sampled_from([b"", b"case,output\n", b'{"case":1,"messages":']), st.binary())
def test_any_bytes_are_read_or_refused(start, rest):
    try:
        recordings = read_recordings(source(start + rest))
    except BadFile as refusal:
        recordings, place = [], refusal.place
    assert recordings or place.file == "file"


def test_calls_are_paired_with_their_results_even_where_ids_repeat():
    trajectory = conversation(
        {"role": "assistant", "tool_calls": [call("x", "a", '{"n": 1}'), call("y", "b", "")]},
        {"role": "tool", "tool_call_id": "y", "content": "from b"},
        {"role": "tool", "tool_call_id": "x", "content": [{"type": "text", "text": "from a"}]},
        {"role": "assistant", "tool_calls": [call("x", "c", json.dumps('{"n": 2}'))]},
        {"role": "tool", "tool_call_id": "x", "content": {"ok": True}},
        {"role": "assistant", "tool_calls": [call("z", "d", '{"n": ')]},
    )
    assert [(s.name, s.arguments, s.result) for s in trajectory.steps] == [
        ("a", {"n": 1}, "from a"),
        ("b", {}, "from b"),
        ("c", {"n": 2}, '{"ok":true}'),
        ("d", '{"n": ', None),
    ]
    assert not trajectory.is_silent
    assert Trajectory.from_document(trajectory.document()) == trajectory


def test_an_answer_alone_is_the_same_conversation_as_its_messages():
    [table] = read_recordings(source("case,output\na,Paris\n"))
    chat = conversation(
        {"role": "user", "content": "Capital?"},
        {"role": "assistant", "content": [{"type": "text", "text": "Paris\n"}]},
    )
    assert table.trajectory.asked("Capital?") == chat.asked("Capital?")


def test_thinking_without_answering_is_silence():
    trajectory = conversation({"role": "assistant", "content": " ", "reasoning_content": "Hm"})
    assert trajectory.steps == (Step(Kind.REASONING, "Hm"),)
    assert trajectory.is_silent


def test_cases_read_the_same_from_a_table_and_from_json():
    expected = [Case("1", "Sum?", "42", ("a", "b"), ({"name": "add"},)), Case("2", "Hi")]
    table = 'ID;Input;Reference;Tags;Expected calls\n2;Hi;;;\n1;Sum?;42;b, a;[{"name": "add"}]\n'
    first = {"id": 1, "input": "Sum?", "reference": 42, "tags": ["a", "b"]}
    listed = [first | {"expected_calls": [{"name": "add"}]}, {"id": "2", "input": "Hi"}]
    assert read_cases(source(table)) == read_cases(source(json.dumps(listed))) == expected
    assert [Case.from_document(case.document()) for case in expected] == expected


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("id,input\n1,a\n1,b\n", r'line 3: repeats case "1" \(file, line 2\)'),
        ("id,input\n1, \n", 'line 2: "input" is missing'),
        ("id,input,expected_calls\n1,a,add\n", 'line 2: "expected_calls" must be a JSON list'),
        ("id,input,refrence\n1,a,b\n", 'line 2: has "refrence". Is it "reference"'),
    ],
)
def test_broken_cases_are_refused(content, complaint):
    with pytest.raises(BadFile, match=complaint):
        read_cases(source(content))
