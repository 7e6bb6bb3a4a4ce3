import pytest

from segmill.engine.errors import SegmillError
from segmill.pipelines.generate.recipe import generate_settings


@pytest.mark.parametrize("field", ["{colour}", "{name[a]}", "{name.a}", "{"])
def test_a_prompt_with_other_braces_is_refused_in_plain_words(field: str) -> None:
    with pytest.raises(SegmillError, match="no other braces"):
        generate_settings(None, {"prompt": "{description} " + field})
