name: an interrupted task runs its delete and end listeners, and the instance waits for their jobs
models: [listeners-on-termination.bpmn]
tasks: { com.example.Release: wait }
steps:
  - start: { variables: { log: ">" } }
  - advance: PT1H
  - expect: { state: active, variables: { log: "> delete end" }, completed: { late: 1 } }
  - complete: { element: wait, variables: { released: true } }
  - expect: { state: completed, variables: { released: true } }
