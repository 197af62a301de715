# state/ holds what a run of this spec left when it paused, in format 1. Never write either again.
version: "1.1"
agent:
  id: stored
  name: Stored
  role: Clerk
  goal: Pause.
  workflow:
    - { step: once, type: dedupe, once: { key: trigger.id, ttl: 1d } }
    - { step: each, foreach: { items: "[1, 2]", as: n, on_error: continue, steps: [{ step: odd, type: validate, assert: n = 1 }] } }
    - { step: keep, type: remember, set: { cursor: trigger.id } }
    - { step: sure, type: approval, message: "Keep {{ trigger.id }}?" }
