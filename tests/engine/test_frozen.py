import pickle
from dataclasses import field, replace

from engine.frozen import frozen


@frozen
class Place:
    name: str
    note: str = field(default="", compare=False)
    secrets: dict = field(default_factory=dict, repr=False, hash=False)


@frozen(kw_only=True)
class Town(Place):
    size: int = 0


def test_values_are_equal_by_their_class_and_compared_fields():
    place = Place("a", "one", {"key": 1})
    same = pickle.loads(pickle.dumps(replace(place, note="other")))
    assert (place, hash(place)) == (same, hash(same))
    assert place not in (Place("b"), Place("a"), Town("a", "one", {"key": 1}), ("a",))
    assert Town("a", size=1) != Town("a", size=2)


def test_a_hidden_field_is_not_shown():
    assert repr(Town("a", secrets={"key": 1}, size=2)) == "Town(name='a', note='', size=2)"
