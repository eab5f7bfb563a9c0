workflows:
  escalate:
    subjects: [pay_card]
    steps:
      - {do: send, to: tracker}
      - {do: send, to: pager, approval: true}
  tell_owner:
    subjects: [holiday-hours]
    steps:
      - {do: send, to: flaky}
  archive:
    subjects: [search_docs]
    steps:
      - {do: send, to: gone}
