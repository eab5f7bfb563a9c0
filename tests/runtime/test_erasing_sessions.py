from tests.pipeline.test_sessions import asking, resuming
from tests.runtime.test_erasing import files_holding

REASON = "words of the approver"


def test_erasing_the_approver_takes_their_words_out_of_the_call(service):
    def calls():
        service.settle()
        return service.http.get(f"/api/v1/traces/{1:032x}").json()["calls"]

    service.send(asking(1, extra={"user.id": "asker"}))
    service.send(resuming(2, f"User rejected the tool call: {REASON}", extra={"user.id": "approver"}))
    assert [(call["approval"], REASON in call["result"]) for call in calls()] == [("denied", True)]
    assert service.http.delete("/api/v1/users/approver").json() == {"traces": 1}
    assert not files_holding(service.data, REASON)
    assert [(call["approval"], call["result"]) for call in calls()] == [("pending", None)]
