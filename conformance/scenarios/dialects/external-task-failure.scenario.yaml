name: an external task's error definition reads its failure
models: [external-task-failure.bpmn]
steps:
  - start: { variables: { rank: 3 } }
  - fail: { element: pay, message: timed out }
  - expect: { incidents: [{ element: pay }] }
  - retry: { element: pay }
  - fail: { element: pay, message: card declined }
  - expect: { state: completed, variables: { why: card declined } }
