# Stands in for the real service, so that the walk-through runs offline.
source: Synthetic answers.
secrets: [ACME_TOKEN]
routes:
  - request: { method: GET, url: "https://api.acme.test/signups" }
    response: { json: { users: [{ name: Ada }, { name: Lin }] } }
  - request: { method: POST, url: "https://api.acme.test/messages" }
    response: { status: 201, json: {} }
