from rca.metrics import labels
from rca.metrics.labels import MADE_UP, OTHER, OTHER_STAGING, LabelBook
from rca.model.deployment import Deployment

SHOP = Deployment("shop", "prod")


def test_a_name_is_made_up_until_it_is_known_to_be_real():
    book = LabelBook()
    assert [book.label(SHOP, "pay", real)[1] for real in (False, True, False)] == [MADE_UP, "pay", "pay"]


def test_test_environments_cannot_use_up_the_room_of_production():
    book = LabelBook()
    given = {book.label(Deployment("shop", f"preview-{n}"), f"tool{m}") for n in range(80) for m in range(30)}
    assert len({place for place, _ in given}) == labels.MOST_DEPLOYMENTS + 1
    assert len([name for _, name in given if name != OTHER]) == labels.MOST_NAMES
    assert (Deployment(OTHER, OTHER_STAGING), OTHER) in given
    assert not any(place.is_production for place, _ in given)
    assert book.label(SHOP, "pay") == (SHOP, "pay")


def test_one_service_cannot_use_up_the_room_of_the_others():
    book = LabelBook()
    given = {book.label(SHOP, f"tool{number}") for number in range(2000)}
    assert len(given) == labels.MOST_NAMES_A_DEPLOYMENT + 1
    reopened = LabelBook(given)
    assert [reopened.label(SHOP, name)[1] for name in ("tool1999", "tool0")] == [OTHER, "tool0"]
    assert reopened.label(Deployment("billing"), "pay")[1] == "pay"


def test_long_names_share_a_label():
    assert LabelBook().label(SHOP, "x" * 200) == (SHOP, OTHER)
    assert LabelBook().label(Deployment("x" * 200), "pay") == (Deployment(OTHER, OTHER), OTHER)
