kind: rest
id: kampong/alpha-vantage
version: 1.0.0
permissions: { egress: [www.alphavantage.co] }
auth:
  slots:
    key:
      env: ALPHAVANTAGE_API_KEY
      inject: { query: apikey, template: "{{ secret }}" }
      probe: { op: time_series_daily, with: { symbol: IBM }, refused_when: [apikey is invalid, invalid or missing] }
ops:
  time_series_daily:
    title: One symbol's daily prices.
    effect: read
    input:
      type: object
      required: [symbol]
      properties:
        symbol: { type: string, minLength: 1 }
        outputsize: { type: string, enum: [compact, full], default: compact }
    request:
      method: GET
      url: https://www.alphavantage.co/query
      query:
        function: TIME_SERIES_DAILY
        symbol: "{{ input.symbol }}"
        outputsize: "{{ input.outputsize }}"
        datatype: json
    # Every failure has status 200. The key that carries it has changed over the years, so the last
    # rule looks for the data itself.
    failure_when:
      - { path: Information, matches: "[Bb]urst|per second", message_path: Information, retryable: true }
      - { path: Information, exists: true, message_path: Information }
      - { path: Note, exists: true, message_path: Note }
      - { path: '["Error Message"]', exists: true, message_path: '["Error Message"]' }
      - { path: '["Time Series (Daily)"]', exists: false }
    pace: { rps: 1 }
    retry: { max: 2, base_ms: 2000 }
