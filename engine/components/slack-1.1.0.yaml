kind: rest
id: kampong/slack
version: 1.1.0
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
    failure_when:
      - &not_ok { path: ok, equals: false, message_path: error }
      - &no_ok { path: ok, exists: false }

  post_message:
    title: Posts a message to a channel.
    <<: &write
      effect: write
      failure_when:
        - { path: error, matches: "^rate_?limited$", message_path: error, retryable: true }
        - *not_ok
        - *no_ok
      retry: { max: 2, base_ms: 1000, max_delay_ms: 20000 }
    input:
      type: object
      required: [channel, text]
      properties:
        channel: &string { type: string }
        text: &text { type: string, format: slack }
        thread_ts: *string
    request:
      <<: &post
        method: POST
        url: https://slack.com/api/chat.postMessage
        headers: { content-type: application/json; charset=utf-8 }
      body:
        json:
          channel: "{{ input.channel }}"
          text: "{{ input.text }}"
          thread_ts: "{{ input.thread_ts }}"

  reply_in_thread:
    title: Replies in a thread.
    <<: *write
    input:
      type: object
      required: [channel, thread_ts, text]
      properties: { channel: *string, thread_ts: *string, text: *text, broadcast: { type: boolean } }
    request:
      <<: *post
      body:
        json:
          channel: "{{ input.channel }}"
          thread_ts: "{{ input.thread_ts }}"
          text: "{{ input.text }}"
          reply_broadcast: "{{ input.broadcast }}"

  post_blocks:
    title: Posts Block Kit blocks, with text for notifications.
    <<: *write
    input:
      type: object
      required: [channel, text, blocks]
      properties:
        channel: *string
        text: *text
        blocks: &blocks { type: array, items: { type: object }, format: slack }
        thread_ts: *string
    request:
      <<: *post
      body:
        json:
          channel: "{{ input.channel }}"
          text: "{{ input.text }}"
          blocks: "{{ input.blocks }}"
          thread_ts: "{{ input.thread_ts }}"

  update_message:
    title: Replaces the text of a message.
    <<: *write
    input:
      type: object
      required: [channel, ts, text]
      properties: { channel: *string, ts: *string, text: *text }
    request:
      <<: *post
      url: https://slack.com/api/chat.update
      body:
        json: { channel: "{{ input.channel }}", ts: "{{ input.ts }}", text: "{{ input.text }}" }

  update_blocks:
    title: Replaces the blocks of a message.
    <<: *write
    input:
      type: object
      required: [channel, ts, blocks]
      properties: { channel: *string, ts: *string, text: *text, blocks: *blocks }
    request:
      <<: *post
      url: https://slack.com/api/chat.update
      body:
        json:
          channel: "{{ input.channel }}"
          ts: "{{ input.ts }}"
          text: "{{ input.text }}"
          blocks: "{{ input.blocks }}"

  add_reaction:
    title: Adds an emoji reaction to a message.
    <<: *write
    input:
      type: object
      required: [channel, timestamp, name]
      properties: { channel: *string, timestamp: *string, name: *string }
    request:
      <<: *post
      url: https://slack.com/api/reactions.add
      body:
        json:
          channel: "{{ input.channel }}"
          timestamp: "{{ input.timestamp }}"
          name: "{{ input.name }}"
