name: a mended input of a sub-process or of a step is not mapped again
rules: [G1]
models: [quote.bpmn]
steps:
  - start: { variables: { order: { net: many } } }
  - expect: { incidents: [{ element: tax }] }
  - setLocal: { element: tax, variables: { amount: 4 } }
  - retry: { element: tax }
  - expect: { sees: [{ element: tax, variables: { base: 8 } }], absent: [amount] }
  - fail: { element: tax }
  - setLocal: { element: tax, variables: { base: 1 } }
  - retry: { element: tax }
  - expect: { sees: [{ element: tax, variables: { amount: 4, base: 1 } }] }
