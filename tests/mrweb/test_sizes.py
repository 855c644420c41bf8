import pytest

from mrweb.sizes import size


@pytest.mark.parametrize(
    ("count", "text"),
    [(None, ""), (1, "1 byte"), (999, "999 bytes"), (1000, "1.0 KB"), (2_360_000, "2.4 MB")],
)
def test_sizes_are_in_powers_of_a_thousand(count, text):
    assert size(count) == text
