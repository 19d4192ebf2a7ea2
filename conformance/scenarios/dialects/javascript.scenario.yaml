name: JavaScript runs on the engine's clock with Spin, and a script that names a Java class is a job
models: [javascript.bpmn]
steps:
  - start: { variables: { order: '{"lines": [1, 2.5]}', tags: [a, b], id: 9007199254740993, amount: 1234567890123456.78, scratch: 1 } }
  - expect:
      waiting: { java: 1 }
      absent: [scratch, node]
      variables:
        total: 14
        seen: true
        checked: { lines: [1, 2.5], checked: true }
        at: "2030-01-01T00:00:00.000Z"
        copy: 9007199254740993
        passed: { amount: 1234567890123456.78 }
        outside: undefined,undefined,undefined,undefined
