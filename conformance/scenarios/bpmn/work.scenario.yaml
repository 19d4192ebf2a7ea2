name: a foreign script and a bean call are jobs, and the rest is done in place
rules: [E2, E3, Q3]
models: [work.bpmn]
tasks:
  anywhere: {}
steps:
  - start: { variables: { net: 10 } }
  - expect: { waiting: { legacy: 1 }, variables: { gross: 12, label: "costs 12.0" } }
  - complete: { element: legacy }
  - fail: { element: bean, message: down }
  - expect: { waiting: {}, incidents: [{ element: bean, mentions: down }] }
  - retry: { element: bean }
  - complete: { element: bean }
  - expect: { state: completed, completed: { elsewhere: 1 } }
