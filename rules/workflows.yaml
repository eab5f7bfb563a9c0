# What answers a finding. A workflows.yaml in your rules folder adds workflows, or replaces keys of these by name.
# docs/reference/workflows.md describes every key.
workflows:
  ticket:
    description: Keep one built-in ticket for each finding.
    steps:
      - do: ticket

  announce:
    description: Tell every tracker, chat, mailbox and webhook whose `where` allows it.
    steps:
      - do: send

  rebalance:
    description: Freeze an over-used tool's weight, and try a lower one on a few users.
    detectors: [preference_skew]
    steps:
      - do: freeze
      - do: experiment
        share: 0.1
        factor: 0.5
        days: 14
