import pytest

from rca.training.corpus.differences import Contrast, find_reason
from rca.training.quality import reason_problem
from rca.training.records import RejectedTool
from tests.training.samples import tool

TASK = "Find a hotel in Oslo with a sauna"
CORRECT = tool("find_hotels", "Find hotels in a city.", ["city"], city="The city", amenity="A facility it must have")


def reason(distractor, task=TASK, together=False):
    return find_reason(Contrast(task, {"city": "Oslo", "amenity": "sauna"}, CORRECT, distractor, together))


@pytest.mark.parametrize(
    ("distractor", "category", "cited"),
    [
        (tool("find_hotels_v1", "Deprecated: finds hotels."), "version", "Deprecated"),
        (tool("find_all_hotels", "Find unlisted hotels. Admins only."), "permission", "Admins only"),
        (tool("find_campsites", "Find campsites in a city.", city="The city"), "resource", "campsites"),
        (tool("get_hotel", "Get a hotel.", ["hotel_id"], hotel_id="Its id"), "precondition", "`hotel_id`"),
        (tool("book_hotel", "Books a hotel room.", city="The city"), "semantic", "Books a hotel room"),
        (tool("list_hotels", "List hotels in a town.", location="The town"), "parameter", "`amenity`"),
    ],
)
def test_each_category_cites_the_definition(distractor, category, cited):
    found, text = reason(distractor)
    assert (found, cited in text) == (category, True)
    name, description, parameters = distractor.name, distractor.description, distractor.parameters
    assert not reason_problem(
        RejectedTool(name, description, parameters, rejection_reason=text, rejection_category=found)
    )


@pytest.mark.parametrize(
    "equivalent",
    [
        tool("search_hotels", "Search hotels.", ["location"], location="Where", feature="A facility on site"),
        tool("hotel_lookup", "Look up hotels.", ["query"], query="What to look for"),
        tool("search_stays", "Search hotels and other stays.", town="A city", amenities="Wanted extras"),
        tool("search_hotels", "Search hotels.", city="The city", extra="One of: pool, sauna, gym"),
        tool("hotels", ""),
    ],
)
def test_a_tool_that_could_do_the_task_gets_no_reason(equivalent):
    assert reason(equivalent) is None
    assert reason(equivalent, together=True) is None


@pytest.mark.parametrize("task", [f"{TASK} for tomorrow", f"{TASK} on 3 May", "明天在奥斯陆找酒店 sauna"])
def test_an_input_that_the_task_may_give_is_not_called_missing(task):
    dated = tool("search_hotels", "Search hotels.", ["date"], date="The night", city="The city", amenity="An extra")
    assert reason(dated)[0] == "precondition"
    assert reason(dated, task) is None
