name: data moves in a Camunda 7 file as it does there
note: Parallel tasks share what they create, a sequence always has one active instance, and an unset source gives null.
rules: [N6, D4, A4]
models: [camunda-7-data.bpmn]
steps:
  - start: {}
  - complete: { element: weigh, ordinal: 0, variables: { tare: 4 } }
  - expect: { sees: [{ element: weigh, ordinal: 1, variables: { tare: 4 } }] }
  - complete: { element: weigh }
  - complete: { element: sign }
  - expect: { waiting: { sign: 1 } }
  - complete: { element: sign }
  - expect: { sees: [{ element: shelve, variables: { place: null } }] }
  - complete: { element: shelve }
  - expect: { state: completed, variables: { tare: null } }
