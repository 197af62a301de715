# Stands in for the real service, so that the walk-through runs offline.
source: Synthetic answers.
secrets: [ACME_TOKEN]
routes:
  - request: { method: GET, url: "https://api.acme.test/signups", query: { after: 0 } }
    response: { json: { users: [{ id: 7 }, { id: 8 }] } }
  - request: { method: GET, url: "https://api.acme.test/signups", query: { after: 8 } }
    response: { json: { users: [] } }
  - request: { method: POST, url: "https://api.acme.test/messages" }
    response: { status: 201, json: {} }
