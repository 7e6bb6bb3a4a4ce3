import json

from segmill.engine.categories import Category
from segmill.engine.generation.descriptions import Description
from segmill.engine.generation.writing import PATIENCE, write_descriptions
from segmill.engine.llm.client import connect
from segmill.engine.llm.replies import Journal
from tests.mock_llm import in_turn, mock_llm


def reply(*entries):
    return json.dumps(
        [{"description": text, "short_phrase": phrase, "features": ["glossy", "..."]} for text, phrase in entries]
    )


def write(llm, tmp_path, count):
    with connect(llm.settings()) as client:
        journal = Journal(tmp_path / "replies.jsonl", list[Description])
        return write_descriptions(client, journal, [Category(1, "mug")], count)[0]


def test_repeats_and_false_labels_are_dropped_and_replies_are_reused(tmp_path):
    first = reply(("A tall red mug", "red mug"), ("A red, tall mug.", "mug"), ("A green bowl", "green bowl"))
    second = reply(("A tin mug with a fox on it", "fox"), ("A squat blue mug", "blue mug"))
    with mock_llm(in_turn("I can't.", f"<think>[hm]</think>{first}", second)) as llm:
        kept = write(llm, tmp_path, 2).kept
        assert kept == [
            Description("A tall red mug", "red mug", ("glossy",)),
            Description("A tin mug with a fox on it", "", ("glossy",)),
        ]
        assert "unlike these: red mug" in llm.requests[-1].prompt
        assert write(llm, tmp_path, 3).kept == [*kept, Description("A squat blue mug", "blue mug", ("glossy",))]
        assert len(llm.requests) == 3


def test_a_model_that_repeats_itself_is_not_asked_for_ever(tmp_path):
    with mock_llm(lambda _: reply(("A red mug", "red mug"))) as llm:
        subject = write(llm, tmp_path, 5)
        assert (len(subject.kept), len(llm.requests)) == (1, 1 + PATIENCE) and "repeats" in subject.fault


def test_an_unusable_reply_is_not_stored(tmp_path):
    with mock_llm(lambda _: reply(("A bowl", "bowl"))) as llm:
        assert "nothing of the category" in write(llm, tmp_path, 5).fault
    assert not (tmp_path / "replies.jsonl").exists()
