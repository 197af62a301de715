kind: rest
id: kampong/slack
version: 1.0.0
permissions: { egress: [slack.com] }
auth:
  slots:
    token:
      env: SLACK_BOT_TOKEN
      inject: { header: authorization, template: "Bearer {{ secret }}" }
      probe:
        op: auth_test
        refused_when: [invalid_auth, not_authed, account_inactive, token_revoked, token_expired]
ops:
  auth_test:
    title: Who the token belongs to.
    effect: read
    request: { method: POST, url: "https://slack.com/api/auth.test" }
    failure_when: &failures
      - { path: ok, equals: false, message_path: error }
      - { path: ok, exists: false }
  post_message:
    title: Posts a message to a channel.
    effect: write
    input:
      type: object
      required: [channel, text]
      properties:
        channel: { type: string }
        text: { type: string, format: slack }
    request:
      method: POST
      url: https://slack.com/api/chat.postMessage
      headers: { content-type: application/json; charset=utf-8 }
      body: { json: { channel: "{{ input.channel }}", text: "{{ input.text }}" } }
    failure_when: *failures
