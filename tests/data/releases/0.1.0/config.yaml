public_url: https://rca.example.test
training: {review_share: 1}
destinations:
  chat: &webhook {type: webhook, url: "${WEBHOOKS_URL}/chat", secret: b25seS1mb3ItdGVzdHMtMDAw}
  tracker: {<<: *webhook, url: "${WEBHOOKS_URL}/tracker", automatic: false}
  pager: {<<: *webhook, url: "${WEBHOOKS_URL}/pager", automatic: false}
  flaky: {<<: *webhook, url: "${WEBHOOKS_URL}/flaky", automatic: false}
  gone: {<<: *webhook, url: "${WEBHOOKS_URL}/gone", automatic: false}
