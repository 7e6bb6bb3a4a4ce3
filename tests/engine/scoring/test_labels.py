import numpy as np
import pytest

from segmill.engine.errors import SegmillError
from segmill.engine.scoring.labels import read_table
from segmill.engine.scoring.settings import assess


@pytest.mark.parametrize(
    "text",
    [
        "key,integrity,mask_quality\né#1,1,0\nb,,1\n",
        "\ufeffMy labels\r\n\r\nSegment;Integrity;Mask Quality;note\r\né#1;1,0;0;x\r\n;;;\r\nb;;1\r\n",
        "mask-quality\tkey\tintegrity\nFALSE\te\u0301#1\tyes\n1.0\t b \t\n",
        'key, integrity, mask_quality\n"é#1", 1,\nb, , 1\né#1, 1, 0,,\nc,,\n',
    ],
)
def test_labels_are_read_as_people_save_them(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    assert read_table(tmp_path / "labels.csv") == {"é#1": {"integrity": 1, "mask_quality": 0}, "b": {"mask_quality": 1}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,1\n", "needs a header"),
        ("key,integrity\n", "has no labels"),
        ("key,integrity\na,0.5\n", "line 2: integrity is '0.5'"),
        ("key,integrity\na,1\na,0\n", "line 3: an earlier line gives a the opposite"),
        ("key,integrity\n,1\n", "no key"),
        ("key,integrity\na,1,0\n", "more cells than the header"),
        ("key,integrity,Integrity\n", "a column twice"),
    ],
)
def test_doubtful_labels_are_refused(tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(SegmillError, match=message):
        read_table(tmp_path / "labels.csv")


def test_auc_counts_pairs_and_half_of_ties():
    result = assess(np.array([0.9, 0.4, 0.4, 0.1, 0.6]), np.array([1, 1, 0, 0, 0]), 7)
    assert (result.good, result.bad, result.accuracy, result.auc) == (2, 3, 0.6, 4.5 / 6)
