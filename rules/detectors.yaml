# Each detector has default thresholds, which docs/reference/detectors.md lists. To change some, put only those in
# detectors.yaml in your own rules folder: in general, for one tool, or for one routing rule. For example:
#
# failure_spike: {min_calls: 50}
# tools:
#   web_search:
#     failure_spike: {min_increase: 0.15}
#     schema_drift: {ignore: [/debug]}
# routing_rules:
#   year-end-freeze:
#     dormant_rule: {enabled: false}
