name: a migrated fan-out keeps its results, and begins the rest in the new model
rules: [G3]
models: [press.bpmn]
tasks:
  print: { set: { proof: "page * 10" } }
steps:
  - start: { variables: { pages: [1, 2, 3, 4] } }
  - complete: { element: typeset, ordinal: 1 }
  - migrate: { to: press-sequential.bpmn }
    refused: true
  - migrate: { to: press-checked.bpmn }
  - expect: { waiting: { typeset: 2 }, iterations: { produce: { total: 4, completed: 1 } } }
  - complete: { element: typeset, ordinal: 0 }
  - expect: { waiting: { typeset: 1, check: 1 }, sees: [{ element: check, ordinal: 3, variables: { page: 4 } }] }
  - complete: { element: check }
  - complete: { element: typeset }
  - complete: { element: typeset }
  - expect: { state: completed, variables: { proofs: [10, 20, 30, 40] } }
